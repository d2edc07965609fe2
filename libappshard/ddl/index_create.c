/* Several processes may create one index at once, and one that fails must not take it from one that
 * succeeds. The first removes the index from the record, and then drops it only if some collection
 * still lacks it. The second builds it on every collection, and then starts again if the record
 * lacks it. So where the two race, at least one of them sees the other's work. */
#include "ddl/index_create.h"

#include "base/clock.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/record_update.h"
#include "catalog/restart.h"
#include "ddl/index_drop.h"
#include "ddl/index_list.h"
#include "ddl/physical.h"
#include "plan/schema.h"
#include "plan/unique.h"
#include "server/retry.h"
#include "server/time_limit.h"
#include "write/recovery.h"

typedef struct {
    const bson_t *command;
    const bson_t *requested; /* All of the command's specifications. */
    const bson_t *added;     /* Those of them that the log does not have yet. */
    tables_t tables;         /* The tables that get one of them. */
    bool may_have_built;     /* Some collection may have an index from this call. */
} index_creation_t;

static status_t check_not_spread(call_t *call, const table_t *table, const bson_t *requested)
{
    if (!cluster_placement_is_on(call) || cluster_placement_obstacle(call, table)) {
        return STATUS_OK;
    }
    DOC_EACH (element, indexes_for_table(call, table, requested)) {
        const bson_t *index = iter_doc(&call->arena, &element);
        if (doc_flag(index, "unique") && index_is_callers(index)) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "a unique index cannot be enforced once the %s is spread over "
                                  "shards; create it before \"appshard init\"",
                                  table_is_log(table) ? "log" : "query table");
        }
    }
    return STATUS_OK;
}

static status_t check_specifications(call_t *call, const bson_t *requested)
{
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (t, layout->tables) {
        TRY(check_not_spread(call, &layout->tables.items[t], requested));
    }
    DOC_EACH (element, requested) {
        TRY(preflight_check_index(call, layout, catalog_record(call)->options,
                                  iter_doc(&call->arena, &element)));
    }
    return STATUS_OK;
}

static const bson_t *requested_indexes(arena_t *arena, const bson_t *command)
{
    return doc_child(arena, command, "indexes");
}

static index_creation_t plan_creation(call_t *call, const bson_t *command, const bson_t *present)
{
    arena_t *arena = &call->arena;
    const bson_t *requested = requested_indexes(arena, command);
    return (index_creation_t){.command = command,
                              .requested = requested,
                              .added = indexes_except(arena, requested, present),
                              .tables = indexes_tables(call, requested)};
}

static status_t create_on(call_t *call, const index_creation_t *creation, const table_t *table,
                          const char *collection, const bson_t **reply)
{
    TRY(indexes_drop_where_present(call, collection,
                                   indexes_replaced_names(call, table, creation->requested)));
    bson_t *command = command_on(&call->arena, creation->command, collection);
    if (!table_is_log(table)) {
        command = doc_except(&call->arena, command, NAMES("indexes"));
        BSON_APPEND_ARRAY(command, "indexes", indexes_for_table(call, table, creation->requested));
    }
    return run_write_command(call, command, reply);
}

/* Returns those of the indexes that belong in the record, and that the call's catalog lacks. */
static const bson_t *unrecorded_indexes(call_t *call, const bson_t *indexes)
{
    arena_t *arena = &call->arena;
    list_t unrecorded = list_new(arena);
    DOC_EACH (element, indexes_except(arena, indexes, catalog_record(call)->indexes)) {
        if (index_is_callers(iter_doc(arena, &element))) {
            list_add_iter(&unrecorded, &element);
        }
    }
    return unrecorded.doc;
}

static status_t record_new_indexes(call_t *call, const bson_t *indexes)
{
    const bson_t *unrecorded = unrecorded_indexes(call, indexes);
    if (bson_empty(unrecorded)) {
        return STATUS_OK;
    }
    return record_add_indexes(call, unrecorded);
}

/* A row constraint holds only if the rows equal the log when it is built, and if no writer goes log
 * first afterwards. Such a writer learns of the constraint within the lease, or when it makes a
 * collection. So this waits for the lease, and then finishes the rows that those writers owe. */
static status_t settle_rows(call_t *call, const index_creation_t *creation, const table_t *table)
{
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    if (existing.names.count == 0) {
        return STATUS_OK;
    }
    const bson_t *present;
    TRY(server_list_indexes(call, existing.names.items[0], &present));
    const bson_t *constraints =
        row_constraints_of(&call->arena, catalog_layout(call), table, creation->requested);
    if (bson_empty(indexes_except(&call->arena, constraints, present))) {
        return STATUS_OK;
    }
    clock_sleep_milliseconds(CATALOG_LEASE_END_MILLISECONDS);
    return recovery_run(call);
}

/* Skips the collection that is named `done`. */
static status_t create_on_table(call_t *call, const index_creation_t *creation,
                                const table_t *table, const char *done)
{
    if (!table_is_log(table)) {
        TRY(settle_rows(call, creation, table));
    }
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    VEC_EACH (i, existing.names) {
        if (strcmp(existing.names.items[i], done) == 0) {
            continue;
        }
        const arena_t mark = call->arena;
        TRY(create_on(call, creation, table, existing.names.items[i], NULL));
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

/* The server validates the specifications on the first collection before they are recorded. The
 * other collections are listed only after that, since any later one is made from the record. */
static status_t create_everywhere(call_t *call, index_creation_t *creation, const char *first,
                                  const bson_t **reply)
{
    const status_t on_first = create_on(call, creation, catalog_log(call), first, reply);
    if (!status_is_rejection(on_first)) {
        creation->may_have_built = true;
    }
    TRY(on_first);
    TRY(record_new_indexes(call, creation->requested));
    VEC_EACH (t, creation->tables) {
        TRY(create_on_table(call, creation, creation->tables.items[t], first));
    }
    return STATUS_OK;
}

/* Another process's rollback shows as an aborted build, or as an index that has left the record. */
static status_t create_despite_rollbacks(call_t *call, index_creation_t *creation,
                                         const char *first, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    retry_t retry = {0};
    for (;;) {
        const status_t status = create_everywhere(call, creation, first, reply);
        TRY(status_tolerate(status, SERVER_INDEX_BUILD_ABORTED));
        TRY(catalog_refresh(call));
        const bson_t *lost = unrecorded_indexes(call, creation->requested);
        if (!record_exists(catalog_record(call)) || (!status && bson_empty(lost))) {
            return status;
        }
        /* An index that was there at the start, and is lost, is from now on this call's to add. */
        const bson_t *present = indexes_except(arena, creation->requested, creation->added);
        creation->added =
            indexes_except(arena, creation->requested, indexes_except(arena, present, lost));
        if (!retry_allowed(call, &retry, RETRY_IDEMPOTENT_STEP)) {
            TRY(status);
            return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                  "an index of %s was dropped while it was being built; call again",
                                  call_logical_namespace(call));
        }
    }
}

/* Sets `unfinished` to those of the indexes that one of the table's collections should have, and
 * lacks or is still building. */
static status_t find_unfinished_in(call_t *call, const table_t *table, const bson_t *indexes,
                                   const bson_t **unfinished)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    const bson_t *wanted = indexes_for_table(call, table, indexes);
    const bson_t *finished = wanted;
    for (size_t i = 0; i < existing.names.count && !bson_empty(finished); i++) {
        /* With this option, an index that is being built is listed without a `name`. */
        const bson_t *command = DOC(arena, "listIndexes", BCON_UTF8(existing.names.items[i]),
                                    "includeBuildUUIDs", BCON_BOOL(true));
        const bson_t *reply;
        const status_t status = run_internal_read(call, call->target.database, command, &reply);
        TRY(status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND));
        if (!status) {
            const bson_t *listed = doc_child(arena, reply, "cursor.firstBatch");
            finished = indexes_except(arena, finished, indexes_except(arena, finished, listed));
        }
    }
    *unfinished = indexes_except(arena, wanted, finished);
    return STATUS_OK;
}

static status_t find_unfinished(call_t *call, const bson_t *indexes, const bson_t **unfinished)
{
    const tables_t tables = indexes_tables(call, indexes);
    const bson_t *finished = indexes;
    VEC_EACH (t, tables) {
        const bson_t *lacking;
        TRY(find_unfinished_in(call, tables.items[t], finished, &lacking));
        finished = indexes_except(&call->arena, finished, lacking);
    }
    *unfinished = indexes_except(&call->arena, indexes, finished);
    return STATUS_OK;
}

/* Makes all collections alike again after a failure. An index that all of them have stays, because
 * another process may have reported it as made. */
static status_t roll_back(call_t *call, const index_creation_t *creation)
{
    arena_t *arena = &call->arena;
    if (!creation->may_have_built) {
        /* Only the indexes that were replaced must come back. */
        return indexes_drop_from_table(call, catalog_log(call), arena_doc(arena));
    }
    const bson_t *unfinished;
    TRY(find_unfinished(call, creation->added, &unfinished));
    TRY(record_remove_indexes(call, indexes_names(arena, unfinished)));
    /* Another process may have finished one just before it left the record. */
    TRY(find_unfinished(call, unfinished, &unfinished));
    TRY(record_new_indexes(call, indexes_except(arena, creation->added, unfinished)));
    return indexes_drop_from_tables(call, &creation->tables, indexes_names(arena, unfinished));
}

static status_t create_or_roll_back(call_t *call, index_creation_t *creation,
                                    const collection_set_t *existing, const bson_t **reply)
{
    const int64_t collections = (int64_t)existing->names.count;
    TRY(open_files_check(call, collections, collections * bson_count_keys(creation->added)));
    const catalog_t *planned = call->catalog;
    const status_t status =
        create_despite_rollbacks(call, creation, ddl_first(call, existing), reply);
    if (!status) {
        return STATUS_OK;
    }
    time_limit_suspend(call);
    status_ignore(roll_back(call, creation));
    time_limit_resume(call);
    /* The rollback may have read the record of a switch, which the caller could then not notice. */
    if (restart_is_due(call, status, planned, NULL)) {
        return status_with_kind(call, status, FAILURE_LAYOUT_CHANGED);
    }
    return status;
}

/* The server's counts include the layout's own indexes, so they are replaced. */
static const bson_t *creation_reply(arena_t *arena, const bson_t *server_reply,
                                    const bson_t *before, const bson_t *after,
                                    bool created_collection)
{
    /* mongos gives no counts of its own, only each shard's reply. */
    if (doc_has(server_reply, "raw")) {
        return server_reply;
    }
    bson_t *reply = DOC(arena, "numIndexesBefore", BCON_INT32((int32_t)bson_count_keys(before)),
                        "numIndexesAfter", BCON_INT32((int32_t)bson_count_keys(after)));
    const bool has_added = bson_count_keys(after) > bson_count_keys(before);
    if (created_collection || has_added ||
        doc_has(server_reply, "createdCollectionAutomatically")) {
        BSON_APPEND_BOOL(reply, "createdCollectionAutomatically", created_collection);
    }
    doc_append_except(
        reply, server_reply,
        NAMES("numIndexesBefore", "numIndexesAfter", "createdCollectionAutomatically"));
    /* After a restart the server finds the indexes that this very call has made. */
    if (has_added &&
        doc_int(server_reply, "numIndexesAfter") == doc_int(server_reply, "numIndexesBefore")) {
        return doc_except(arena, reply, NAMES("note"));
    }
    return reply;
}

status_t indexes_create(call_t *call, const bson_t *command, const bson_t **first_seen,
                        const bson_t **reply)
{
    TRY(ddl_begin(call, command));
    TRY(check_specifications(call, requested_indexes(&call->arena, command)));
    TRY(catalog_register(call));
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    const char *first = ddl_first(call, &existing);
    const bool creates_collection = existing.names.count == 0;
    if (creates_collection) {
        TRY(ddl_make_first_partition(call));
    }
    const bson_t *before = *first_seen;
    if (!before) {
        TRY(indexes_read_visible(call, first, &before));
    }
    /* A collection that a switch has just renamed looks as if it had no index at all. */
    if (!bson_empty(before)) {
        *first_seen = arena_copy(&call->call_arena, before);
    }
    index_creation_t creation = plan_creation(call, command, before);
    TRY(create_or_roll_back(call, &creation, &existing, reply));
    const bson_t *after;
    TRY(indexes_read_visible(call, first, &after));
    *reply = creation_reply(&call->arena, *reply, before, after, creates_collection);
    return STATUS_OK;
}
