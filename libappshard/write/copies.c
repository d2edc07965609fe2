#include "write/copies.h"

#include "base/path.h"
#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "layout/names.h"
#include "read/by_id.h"
#include "read/id_index.h"

const bson_t *copy_of(const table_t *table, const bson_t *doc, bson_t *buffer)
{
    if (table_is_log(table)) {
        return doc;
    }
    bson_reinit(buffer);
    row_append(buffer, &table->fields, doc);
    return buffer;
}

const bson_t *copies_projection(arena_t *arena, const table_t *log, const tables_t *copies)
{
    strings_t fields = {0};
    VEC_PUSH(arena, fields, "_id");
    const strings_t partition_key = table_partition_key(arena, log);
    VEC_EACH (i, partition_key) {
        strings_add_once(arena, &fields, path_root(arena, partition_key.items[i]));
    }
    VEC_EACH (t, *copies) {
        const table_t *copy = copies->items[t];
        if (table_is_log(copy)) {
            return NULL;
        }
        VEC_EACH (i, copy->fields) {
            strings_add_once(arena, &fields, copy->fields.items[i]);
        }
    }
    return projection_of(arena, &fields);
}

bool every_table_can_place(const tables_t *tables, const bson_t *doc)
{
    VEC_EACH (t, *tables) {
        partition_t partition;
        if (!place_stored(tables->items[t], doc, &partition, NULL)) {
            return false;
        }
    }
    return true;
}

bool copy_old_partition(const call_t *call, const table_t *table, const dirty_doc_t *dirty,
                        partition_t *partition)
{
    if (dirty->stray) {
        return name_is_partition(dirty->stray, call_logical(call), table, partition);
    }
    return dirty->before && id_is_storable(&dirty->id) &&
           place_stored(table, dirty->before, partition, NULL);
}

/* ---- Reading and comparing ---- */

status_t copies_read(call_t *call, const table_t *log, const tables_t *copies,
                     const dirty_docs_t *dirty)
{
    id_lookups_t lookups = {0};
    bool are_in_place = call_in_transaction(call);
    VEC_EACH (i, *dirty) {
        const id_lookup_t lookup = {dirty->items[i].id, dirty->items[i].log_collection, NULL};
        if (!dirty->items[i].is_read) {
            are_in_place = are_in_place && lookup.collection;
            VEC_PUSH(&call->arena, lookups, lookup);
        }
    }
    const lookup_query_t query = {.table = log,
                                  .projection = copies_projection(&call->arena, log, copies)};
    TRY((are_in_place ? lookup_in_place : lookup_anywhere)(call, &query, &lookups));
    const id_lookup_t *found = lookups.items;
    VEC_EACH (i, *dirty) {
        dirty_doc_t *doc = &dirty->items[i];
        if (!doc->is_read) {
            doc->is_read = true;
            doc->image = found->doc;
            doc->log_collection = found->doc ? found->collection : doc->log_collection;
            found++;
        }
    }
    return STATUS_OK;
}

/* Returns the collection in which a copy would be a fault, or whose copy must be right; or NULL. */
static const char *collection_to_compare(call_t *call, const table_t *table,
                                         const dirty_doc_t *dirty)
{
    partition_t right;
    partition_t stray;
    const bool has_place = dirty->image && place_stored(table, dirty->image, &right, NULL);
    if (!dirty->stray) {
        return has_place ? catalog_partition_name(call, table, right) : NULL;
    }
    const bool is_elsewhere = copy_old_partition(call, table, dirty, &stray) &&
                              (!has_place || partition_compare(&right, &stray) != 0);
    return is_elsewhere ? dirty->stray : NULL;
}

status_t copies_compare(call_t *call, const table_t *table, const dirty_docs_t *dirty,
                        copy_verdict_t **verdicts)
{
    id_lookups_t copies = {0};
    VEC_EACH (i, *dirty) {
        const id_lookup_t copy = {dirty->items[i].id,
                                  collection_to_compare(call, table, &dirty->items[i]), NULL};
        VEC_PUSH(&call->arena, copies, copy);
    }
    TRY(lookup_in_place(call, &(lookup_query_t){.table = table}, &copies));
    *verdicts = arena_alloc(&call->arena, dirty->count * sizeof **verdicts);
    bson_t *buffer = arena_doc(&call->arena);
    VEC_EACH (i, copies) {
        const dirty_doc_t *doc = &dirty->items[i];
        const bson_t *copy = copies.items[i].doc;
        copy_verdict_t *verdict = &(*verdicts)[i];
        verdict->collection = copies.items[i].collection;
        if (doc->stray && copy) {
            verdict->fault = doc->image ? COPY_MISPLACED : COPY_ORPHANED;
        } else if (!doc->stray && verdict->collection && !copy) {
            verdict->fault = COPY_MISSING;
        } else if (copy && !bson_equal(copy, copy_of(table, doc->image, buffer))) {
            verdict->fault = COPY_STALE;
        }
    }
    return STATUS_OK;
}

/* ---- Writing ---- */

/* A send, with the position of the dirty document that each statement is for. */
typedef struct {
    send_t send;
    VEC(uint32_t) owners;
} copy_send_t;

/* All that one copies_write() sends. */
typedef struct {
    copy_writer_t *writer;
    const dirty_docs_t *dirty;
    copy_send_t inserts;
    copy_send_t replacements;
    int64_t expected_upserts; /* So many of the replacements should find no copy. */
    /* Each has the positions of its dirty documents, and gets one statement for all of them. */
    destinations_t old_places;
    status_t first_failure;
} copy_work_t;

static const bson_t *replacement_statement(arena_t *arena, const bson_t *doc)
{
    return DOC(arena, "q", BCON_DOCUMENT(doc_only(arena, doc, NAMES("_id"))), "u",
               BCON_DOCUMENT(doc), "upsert", BCON_BOOL(true));
}

/* `routed` names dirty documents at first, and their statements afterwards. */
static status_t add_statements(call_t *call, const copy_work_t *work, const table_t *table,
                               routed_docs_t *routed, copy_send_t *target)
{
    arena_t *arena = &call->arena;
    send_t *send = &target->send;
    bson_t *buffer = arena_doc(arena);
    VEC_EACH (i, *routed) {
        const bson_t *image = work->dirty->items[routed->items[i].doc_index].image;
        const bson_t *statement = copy_of(table, image, buffer);
        if (send->kind == SEND_UPDATES) {
            statement = replacement_statement(arena, statement);
        } else if (statement == buffer) {
            statement = bson_equal(buffer, image) ? image : arena_copy(arena, buffer);
        }
        VEC_PUSH(arena, target->owners, routed->items[i].doc_index);
        routed->items[i].doc_index = (uint32_t)send->statements.count;
        VEC_PUSH(arena, send->statements, statement);
    }
    const size_t first = send->destinations.count;
    destinations_group(call, table, routed, &send->destinations);
    if (routed->count == 0) {
        return STATUS_OK;
    }
    return provision(call, send->destinations.items + first, send->destinations.count - first,
                     PROVISION_CACHED);
}

static status_t plan_table(call_t *call, copy_work_t *work, size_t position)
{
    const table_t *table = work->writer->tables.items[position];
    routed_docs_t inserts = {0};
    routed_docs_t replacements = {0};
    routed_docs_t deletes = {0};
    VEC_EACH (i, *work->dirty) {
        const dirty_doc_t *doc = &work->dirty->items[i];
        /* A layout's first table is its log, which is not among the copies. */
        if (HAS_FLAG(doc->unchanged_tables, UINT32_C(2) << position)) {
            continue;
        }
        routed_doc_t from = {.doc_index = (uint32_t)i};
        routed_doc_t to = {.doc_index = (uint32_t)i};
        const bool has_copy = doc->image && place_stored(table, doc->image, &to.partition,
                                                         &work->writer->unplaceable);
        if (has_copy && doc->state == COPIES_INSERTED) {
            VEC_PUSH(&call->arena, inserts, to);
            continue;
        }
        const bool leaves = copy_old_partition(call, table, doc, &from.partition) &&
                            (!has_copy || partition_compare(&from.partition, &to.partition) != 0);
        if (leaves) {
            VEC_PUSH(&call->arena, deletes, from);
        }
        if (has_copy) {
            VEC_PUSH(&call->arena, replacements, to);
            work->expected_upserts += (leaves && !doc->stray) || doc->state == COPIES_UPSERTED;
        }
    }
    /* A transaction can still undo the write to the log. Without one the other copies are written.
     */
    if (work->writer->unplaceable.domain != 0 && call_in_transaction(call)) {
        return status_from_error(call, &work->writer->unplaceable, NULL);
    }
    destinations_group(call, table, &deletes, &work->old_places);
    TRY(add_statements(call, work, table, &inserts, &work->inserts));
    return add_statements(call, work, table, &replacements, &work->replacements);
}

static send_t new_send(const copy_writer_t *writer, send_kind_t kind)
{
    return (send_t){.kind = kind,
                    .durability = writer->durability,
                    .check = writer->check,
                    .is_idempotent = true,
                    .is_of_stored = true};
}

/* Returns the failure if it must stop all writes. Otherwise it keeps the failure for the end. */
static status_t defer_failure(call_t *call, copy_work_t *work, status_t failure)
{
    if (!send_may_go_on(call, failure)) {
        return failure;
    }
    work->first_failure = work->first_failure ? work->first_failure : failure;
    return STATUS_OK;
}

static status_t send_copies(call_t *call, copy_work_t *work, copy_send_t *copies)
{
    send_t *send = &copies->send;
    const status_t status =
        call_in_transaction(call) ? send_all(call, send) : send_statements(call, send);
    VEC_EACH (i, send->statements) {
        dirty_doc_t *doc = &work->dirty->items[copies->owners.items[i]];
        doc->has_failed |= send->receipts[i].outcome != OUTCOME_APPLIED;
        if (send->receipts[i].outcome == OUTCOME_REJECTED) {
            doc->write_error = send->receipts[i].write_error;
        }
    }
    return defer_failure(call, work, status);
}

static send_t deletes_of(call_t *call, const copy_work_t *work, int64_t *ids_in_all)
{
    send_t send = new_send(work->writer, SEND_DELETES);
    *ids_in_all = 0;
    VEC_EACH (d, work->old_places) {
        const destination_t *place = &work->old_places.items[d];
        list_t ids = list_new(&call->arena);
        VEC_EACH (i, place->doc_indexes) {
            list_add_value(&ids, &work->dirty->items[place->doc_indexes.items[i]].id);
        }
        *ids_in_all += ids.count;
        send_add(call, &send, place,
                 DOC(&call->arena, "q", BCON_DOCUMENT(filter_by_ids(&call->arena, &ids)), "limit",
                     BCON_INT32(0)),
                 true);
    }
    return send;
}

/* Returns the stages that give a placeholder a value of its own in each unique index. */
static const bson_t *placeholder_update(call_t *call, const table_t *table)
{
    arena_t *arena = &call->arena;
    bson_oid_t unique;
    bson_oid_init(&unique, NULL);
    list_t stages = list_new(arena);
    list_add(&stages, DOC(arena, "$set", "{", "_id", "$_id", "}"));
    DOC_EACH (index, row_constraints_of(arena, catalog_layout(call), table,
                                        catalog_record(call)->schema.indexes)) {
        DOC_EACH (key, doc_child(arena, iter_doc(arena, &index), "key")) {
            if (!path_within(bson_iter_key(&key), "_id")) {
                list_add(&stages, DOC(arena, "$set", "{", BCON_UTF8(bson_iter_key(&key)),
                                      BCON_OID(&unique), "}"));
            }
        }
    }
    return stages.doc;
}

/* A row that a transaction finds absent may be on its way from a writer that goes log first.
 * Writing a placeholder and deleting it again makes that writer wait for the commit. It then reads
 * the log again, and finds the document changed. */
static status_t lock_absent_rows(call_t *call, copy_work_t *work)
{
    arena_t *arena = &call->arena;
    TRY(provision(call, work->old_places.items, work->old_places.count, PROVISION_CACHED));
    send_t placeholders = new_send(work->writer, SEND_UPDATES);
    VEC_EACH (d, work->old_places) {
        const destination_t *place = &work->old_places.items[d];
        VEC_EACH (i, place->doc_indexes) {
            bson_t *by_id = arena_doc(arena);
            BSON_APPEND_VALUE(by_id, "_id", &work->dirty->items[place->doc_indexes.items[i]].id);
            send_add(call, &placeholders, place,
                     DOC(arena, "q", BCON_DOCUMENT(by_id), "u",
                         BCON_ARRAY(placeholder_update(call, place->table)), "upsert",
                         BCON_BOOL(true)),
                     true);
        }
    }
    TRY(send_all(call, &placeholders));
    int64_t ids;
    send_t deletes = deletes_of(call, work, &ids);
    return send_all(call, &deletes);
}

static status_t delete_old_copies(call_t *call, copy_work_t *work)
{
    /* A run that was taken over must not reach a collection that has been made anew since. */
    if (work->old_places.count > 0 && work->old_places.items[0].table->state == TABLE_BUILDING) {
        TRY(provision(call, work->old_places.items, work->old_places.count, PROVISION_CACHED));
    }
    int64_t ids;
    send_t send = deletes_of(call, work, &ids);
    const status_t status = send_all(call, &send);
    VEC_EACH (d, work->old_places) {
        const destination_t *place = &work->old_places.items[d];
        VEC_EACH (i, place->doc_indexes) {
            work->dirty->items[place->doc_indexes.items[i]].has_failed |=
                send.receipts[d].outcome != OUTCOME_APPLIED;
        }
    }
    TRY(defer_failure(call, work, status));
    work->writer->missed_copy |= send.affected < ids;
    return send.affected < ids && call_in_transaction(call) ? lock_absent_rows(call, work)
                                                            : STATUS_OK;
}

/* In a transaction the old copies go last. A unique index then checks each new copy against the old
 * copies of all later documents, as it would if the documents were changed one after another. */
static status_t plan_and_send(call_t *call, copy_work_t *work)
{
    VEC_EACH (t, work->writer->tables) {
        TRY(plan_table(call, work, t));
    }
    if (!call_in_transaction(call)) {
        TRY(delete_old_copies(call, work));
    }
    TRY(send_copies(call, work, &work->inserts));
    TRY(send_copies(call, work, &work->replacements));
    work->writer->missed_copy |= work->replacements.send.upserted > work->expected_upserts;
    return call_in_transaction(call) ? delete_old_copies(call, work) : STATUS_OK;
}

status_t copies_write(call_t *call, copy_writer_t *writer, const dirty_docs_t *dirty)
{
    copy_work_t work = {.writer = writer,
                        .dirty = dirty,
                        .inserts.send = new_send(writer, SEND_INSERTS),
                        .replacements.send = new_send(writer, SEND_UPDATES)};
    if (writer->tables.count > 0 && table_is_log(writer->tables.items[0])) {
        work.inserts.send.command_opts = send_bypass_options(call);
        work.replacements.send.command_opts = send_bypass_options(call);
    }
    if (writer->log_inserts) {
        work.inserts.send = *writer->log_inserts;
    }
    VEC_EACH (i, *dirty) {
        dirty->items[i].has_failed = false;
        dirty->items[i].write_error = NULL;
        if (writer->log_inserts) {
            VEC_PUSH(&call->arena, work.inserts.owners, (uint32_t)i);
        }
    }
    const status_t status = plan_and_send(call, &work);
    writer->is_rejected_by_log =
        writer->log_inserts && send_first_rejected(&work.inserts.send) < dirty->count;
    for (size_t i = 0; status && i < dirty->count; i++) {
        dirty->items[i].has_failed = true;
    }
    /* A failed command may have been applied, and its count would then have shown a miss. */
    writer->missed_copy |= status || work.first_failure;
    return status ? status : work.first_failure;
}
