#include "ddl/schema_change.h"

#include "base/clock.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/record_update.h"
#include "catalog/restart.h"
#include "ddl/make_tables.h"
#include "ddl/physical.h"
#include "ddl/schema_checks.h"
#include "ddl/template.h"
#include "plan/ttl.h"
#include "server/time_limit.h"
#include "write/recovery.h"
#include "write/rows.h"

typedef struct {
    call_t *call;
    const bson_t *command;
    bson_oid_t id;          /* It marks this call's entries in the record's `building`. */
    const bson_t *building; /* The array of the indexes that the call builds. */
    const bson_t *reply;
    bool is_applied; /* The command has succeeded on a plain collection that is being adopted. */
} schema_change_t;

/* ---- Bringing the collections to the record ---- */

/* An unsplit leaves no change half done, but it does not wait for an index that is being built. */
static status_t conform_all(const schema_change_t *change, const record_t *earlier)
{
    call_t *call = change->call;
    retry_t retry = {0};
    while (!catalog_is_plain(call)) {
        const catalog_t *planned = call->catalog;
        table_work_t work = {.scope = CHECK_UNVOUCHED,
                             .conform = {.building = change->building,
                                         .build_fields = doc_only(&call->arena, change->command,
                                                                  NAMES("commitQuorum")),
                                         .earlier = earlier}};
        const status_t status = make_tables(call, &work);
        if (!status) {
            return STATUS_OK;
        }
        TRY(restart_after(call, &retry, status, planned));
    }
    DOC_EACH (name, indexes_names(&call->arena, change->building)) {
        const bson_t *drop = DOC(&call->arena, "dropIndexes", BCON_UTF8(call_logical(call)),
                                 "index", BCON_ITER(&name));
        TRY(status_tolerate(run_write_command(call, drop, NULL), SERVER_INDEX_NOT_FOUND));
    }
    return doc_is_empty(change->building) ? STATUS_OK : status_overtaken(call);
}

/* The server may have deleted a document and not yet its rows, or the other way round. Where a TTL
 * has ended or grown it now will not, so the rows of all that had expired are synced. */
static status_t sync_rows_of_ended_ttls(call_t *call, const bson_t *before, const bson_t *after)
{
    arena_t *arena = &call->arena;
    list_t ended = list_new(arena);
    DOC_EACH (element, ttl_indexes(arena, before)) {
        const bson_t *index = iter_doc(arena, &element);
        const bson_t *successor = index_namesake(arena, after, index);
        if (!successor ||
            doc_int(successor, "expireAfterSeconds") > doc_int(index, "expireAfterSeconds")) {
            list_add(&ended, index);
        }
    }
    const layout_t *layout = catalog_layout(call);
    if (ended.count == 0 || !layout_has_query_tables(layout)) {
        return STATUS_OK;
    }
    int64_t now;
    strings_t names = {0};
    TRY(server_now(call, &now));
    TRY(inventory_collection_names(call, &names));
    VEC_EACH (t, layout->tables) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], &names);
        VEC_EACH (i, existing.names) {
            TRY(rows_sync_matches(call, existing.names.items[i],
                                  ttl_expired_filter(arena, ended.doc, now)));
        }
    }
    return STATUS_OK;
}

/* ---- Building indexes ---- */

/* Records the schema, with those entries of `building` whose indexes it still has. */
static status_t store_schema(call_t *call, const schema_t *schema, const bson_t *building)
{
    arena_t *arena = &call->arena;
    const bson_t *kept =
        indexes_except(arena, building, indexes_except(arena, building, schema->indexes));
    return record_set_schema(call, schema, DOC(arena, "building", BCON_ARRAY(kept)));
}

/* A row constraint holds only if the rows equal the log when it is built, and if no writer goes log
 * first afterwards. Such a writer learns of the constraint within the lease, or when it makes a
 * collection. So this waits for the lease, and then finishes the rows that those writers owe. */
static status_t settle_rows(const schema_change_t *change)
{
    call_t *call = change->call;
    DOC_EACH (element, change->building) {
        const table_t *table = row_constraint_table(&call->arena, catalog_layout(call),
                                                    iter_doc(&call->arena, &element));
        collection_set_t existing = {0};
        TRY(table ? inventory_of_table(call, table, &existing) : STATUS_OK);
        if (existing.names.count > 0) {
            clock_sleep_milliseconds(CATALOG_LEASE_END_MILLISECONDS);
            return recovery_run(call);
        }
    }
    return STATUS_OK;
}

static status_t build(const schema_change_t *change, const schema_t *after)
{
    call_t *call = change->call;
    arena_t *arena = &call->arena;
    collection_set_t log;
    TRY(ddl_existing(call, &log));
    const int64_t collections = (int64_t)log.names.count;
    TRY(open_files_check(call, collections, collections * bson_count_keys(change->building)));
    const record_t *earlier = catalog_record(call);
    list_t entries = list_new(arena);
    list_add_all(&entries, earlier->building);
    DOC_EACH (name, indexes_names(arena, change->building)) {
        list_add(&entries, DOC(arena, "name", BCON_ITER(&name), "by", BCON_OID(&change->id)));
    }
    TRY(store_schema(call, after, entries.doc));
    TRY(settle_rows(change));
    return conform_all(change, earlier);
}

/* It fails with FAILURE_OVERTAKEN if another call has taken one of the indexes back. */
static status_t record_as_built(const schema_change_t *change)
{
    call_t *call = change->call;
    arena_t *arena = &call->arena;
    retry_t retry = {0};
    for (;;) {
        const record_t *record = catalog_record(call);
        DOC_EACH (element, change->building) {
            const bson_t *index = iter_doc(arena, &element);
            const bson_t *recorded = index_namesake(arena, record->schema.indexes, index);
            if (!recorded || !bson_equal(doc_except(arena, recorded, NAMES("hidden")),
                                         doc_except(arena, index, NAMES("hidden")))) {
                return status_overtaken(call);
            }
        }
        const catalog_t *planned = call->catalog;
        const status_t status = store_schema(
            call, &record->schema, indexes_except(arena, record->building, change->building));
        if (!status_is(status, FAILURE_OVERTAKEN) || !catalog_same_places(planned, call->catalog)) {
            return status;
        }
        TRY(record_retry_after_change(call, &retry));
    }
}

/* An index stays while another call builds it, or once one has finished it. But where the documents
 * are to blame, any other builder is dead or is about to fail too. */
static status_t take_back(schema_change_t *change, bool blames_documents)
{
    call_t *call = change->call;
    arena_t *arena = &call->arena;
    TRY(catalog_reopen(call));
    const record_t *record = catalog_record(call);
    list_t others = list_new(arena);
    DOC_EACH (element, record->building) {
        const bson_t *entry = iter_doc(arena, &element);
        const bson_value_t by = doc_value(entry, "by");
        if (!index_namesake(arena, change->building, entry) ||
            (!blames_documents && !bson_oid_equal(&by.value.v_oid, &change->id))) {
            list_add(&others, entry);
        }
    }
    if (doc_is_empty(record->building) || others.count == bson_count_keys(record->building)) {
        return STATUS_OK;
    }
    const bson_t *abandoned = indexes_except(arena, record->building, others.doc);
    const schema_t schema = {indexes_except(arena, record->schema.indexes, abandoned),
                             record->schema.options};
    TRY(store_schema(call, &schema, others.doc));
    change->building = NULL;
    return conform_all(change, record);
}

/* An index build takes long itself, so it alone runs under the call's time limit. */
static status_t build_or_take_back(schema_change_t *change, const schema_t *after)
{
    call_t *call = change->call;
    time_limit_resume(call);
    status_t status = build(change, after);
    time_limit_suspend(call);
    if (!status) {
        status = record_as_built(change);
    }
    if (!status) {
        change->building = NULL;
        return conform_all(change, NULL);
    }
    const bool blames_documents = status_has_code(status, SERVER_DUPLICATE_KEY) ||
                                  status_has_code(status, SERVER_CANNOT_INDEX_PARALLEL_ARRAYS);
    retry_t retry = {0};
    status_t undone;
    do {
        undone = status_is(status, FAILURE_UNREACHABLE) ? STATUS_OK
                                                        : take_back(change, blames_documents);
    } while ((status_is(undone, FAILURE_OVERTAKEN) || status_is(undone, FAILURE_LAYOUT_CHANGED)) &&
             retry_allowed(call, &retry, RETRY_LOST_RACE));
    return status;
}

/* ---- The command ---- */

static status_t apply(schema_change_t *change, const schema_t *before, const schema_t *after)
{
    call_t *call = change->call;
    arena_t *arena = &call->arena;
    const record_t *record = catalog_record(call);
    /* Without a record there is no document, and any writer makes its collection from the new one.
     */
    if (!record_exists(record)) {
        const status_t status = record_create(call, after);
        TRY(status_has_code(status, SERVER_DUPLICATE_KEY) ? status_overtaken(call) : status);
        TRY(catalog_refresh(call));
        return conform_all(change, NULL);
    }
    const bson_t *asked = doc_child(arena, change->command, "indexes");
    const bson_t *finished = indexes_except(arena, before->indexes, record->building);
    const bson_t *unasked = indexes_except(arena, after->indexes, asked);
    change->building =
        indexes_except(arena, indexes_except(arena, after->indexes, unasked), finished);
    if (!bson_empty(change->building)) {
        return build_or_take_back(change, after);
    }
    TRY(store_schema(call, after, record->building));
    /* The change is made, so what follows must not make the command start again. */
    const record_t earlier = {.schema = *before};
    TRY(conform_all(change, &earlier));
    retry_t retry = {0};
    for (;;) {
        const catalog_t *planned = call->catalog;
        const status_t status = sync_rows_of_ended_ttls(call, before->indexes, after->indexes);
        if (!status) {
            return STATUS_OK;
        }
        TRY(restart_after(call, &retry, status, planned));
    }
}

/* Programs ask for their indexes at every start. Where all are recorded, the command can only do
 * nothing or fail, and a collection of the log can tell which as well as a template. */
static bool asks_only_for_finished(call_t *call, const bson_t *command)
{
    arena_t *arena = &call->arena;
    const record_t *record = catalog_record(call);
    const bson_t *asked = doc_child(arena, command, "indexes");
    const bson_t *finished = indexes_except(arena, record->schema.indexes, record->building);
    return !doc_is_empty(asked) && bson_empty(indexes_except(arena, asked, finished));
}

static status_t ask_again(schema_change_t *change, const char *collection)
{
    call_t *call = change->call;
    arena_t *arena = &call->arena;
    TRY(conform_all(change, NULL));
    const catalog_t *planned = call->catalog;
    const bson_t *reply;
    const bson_t *listed;
    TRY(run_write_command(call, command_on(arena, change->command, collection), &reply));
    TRY(server_list_indexes(call, collection, &listed));
    TRY(catalog_refresh(call));
    /* Another call may have dropped an index just before, which the command has then built. */
    if (!catalog_same_revision(planned, call->catalog)) {
        TRY(conform_all(change, &planned->record));
        return status_overtaken(call);
    }
    /* The server's counts include the layout's own indexes. */
    const int32_t count = (int32_t)bson_count_keys(indexes_visible(arena, listed));
    bson_t *own_reply =
        DOC(arena, "numIndexesBefore", BCON_INT32(count), "numIndexesAfter", BCON_INT32(count));
    doc_append_except(own_reply, reply, NAMES("numIndexesBefore", "numIndexesAfter"));
    change->reply = doc_has(reply, "raw") ? reply : own_reply;
    return STATUS_OK;
}

static status_t run_under_layout(schema_change_t *change)
{
    call_t *call = change->call;
    TRY(ddl_begin(call, change->command));
    TRY(schema_check_command(call, change->command));
    collection_set_t log;
    TRY(ddl_existing(call, &log));
    if (log.names.count > 0 && asks_only_for_finished(call, change->command)) {
        return ask_again(change, log.names.items[0]);
    }
    schema_t before = {0};
    TRY(catalog_refresh_with_schema(call, &before));
    const bool has_record = record_exists(catalog_record(call));
    if (catalog_is_plain(call)) {
        return status_overtaken(call);
    }
    TRY(has_record ? ddl_present_schema(call, &before) : STATUS_OK);
    const bool exists = has_record || log.names.count > 0 || !bson_empty(before.indexes) ||
                        !bson_empty(before.options);
    schema_t after;
    TRY(template_run(call, exists ? &before : NULL, change->command, &after, &change->reply));
    TRY(schema_check_new_indexes(call, &before, &after));
    TRY(ddl_settle_time_limit(call));
    status_t status = apply(change, &before, &after);
    if (!status && log.names.count == 0) {
        status = status_tolerate_kind(ddl_make_first_partition(call), FAILURE_LAYOUT_CHANGED);
        status = status ? status : conform_all(change, NULL);
    }
    status = status ? status : await_durability(call, DURABILITY_CALLERS);
    time_limit_resume(call);
    return status;
}

/* An adoption reads the schema for the last time under its lock, so a command that may have come
 * later starts again under the new layout. */
static status_t run_on_plain(schema_change_t *change)
{
    call_t *call = change->call;
    TRY(catalog_refresh(call));
    TRY(run_write_command(call, change->command, &change->reply));
    change->is_applied = true;
    time_limit_suspend(call);
    return catalog_refresh(call);
}

status_t schema_change_run(call_t *call, const bson_t *command, const bson_t **reply)
{
    schema_change_t change = {.call = call, .command = command};
    bson_oid_init(&change.id, NULL);
    retry_t retry = {0};
    for (;;) {
        const bool was_applied = change.is_applied;
        change.building = NULL;
        status_t status = catalog_open(call);
        const catalog_t *planned = call->catalog;
        if (!status) {
            status = catalog_is_plain(call) ? run_on_plain(&change) : run_under_layout(&change);
        }
        if (was_applied) {
            status = status_tolerate(status_tolerate(status, SERVER_INDEX_NOT_FOUND),
                                     SERVER_NAMESPACE_EXISTS);
        } else {
            *reply = change.reply;
        }
        if (!status) {
            return STATUS_OK;
        }
        TRY(status_is(status, FAILURE_OVERTAKEN) ? record_retry_after_change(call, &retry)
                                                 : restart_after(call, &retry, status, planned));
    }
}
