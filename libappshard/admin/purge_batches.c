#include "admin/purge_batches.h"

#include "base/clock.h"
#include "catalog/catalog.h"
#include "read/collect.h"
#include "server/driver_quirks.h"
#include "write/unit.h"

enum {
    PURGE_BATCH_SIZE = 10000,
    REST_DIVISOR = 4, /* After each batch the purge rests for a quarter of the batch's time. */
};

typedef struct {
    const purge_t *purge;
    const char *collection;
    size_t limit;
    size_t found;
    int64_t deleted;
} purge_batch_t;

/* Returns the statement that deletes what the filter matches, if it is still expired. */
static const bson_t *delete_statement(const purge_t *purge, const bson_t *id_filter)
{
    arena_t *arena = &purge->call->arena;
    return DOC(arena, "q", BCON_DOCUMENT(filter_and(arena, id_filter, purge->expired)), "limit",
               BCON_INT32(0), "hint", "_id_");
}

/* Returns a filter that matches the document for as long as it keeps its partition keys. */
static const bson_t *same_keys_precondition(arena_t *arena, const bson_t *key_projection,
                                            const bson_t *doc)
{
    bson_t *precondition = doc_only(arena, doc, NAMES("_id"));
    DOC_EACH (field, key_projection) {
        const char *name = bson_iter_key(&field);
        if (strcmp(name, "_id") == 0) {
            continue;
        }
        bson_iter_t value;
        if (doc_find(doc, name, &value)) {
            BCON_APPEND(precondition, BCON_UTF8(name), "{", "$eq", BCON_ITER(&value), "}");
        } else {
            BCON_APPEND(precondition, BCON_UTF8(name), "{", "$exists", BCON_BOOL(false), "}");
        }
    }
    return precondition;
}

/* Without a transaction another writer may change a partition key after the batch was read, and so
 * move a row to where this batch does not remove it. Such a document is left for a later batch. */
static docs_t deletes_if_unchanged(const purge_t *purge, const dirty_docs_t *dirty)
{
    arena_t *arena = &purge->call->arena;
    const bson_t *key_projection = partition_key_projection(arena, catalog_layout(purge->call));
    docs_t statements = {0};
    VEC_EACH (i, *dirty) {
        const bson_t *precondition =
            same_keys_precondition(arena, key_projection, dirty->items[i].before);
        VEC_PUSH(arena, statements, delete_statement(purge, precondition));
    }
    return statements;
}

static docs_t deletes_by_ids(const purge_t *purge, const dirty_docs_t *dirty)
{
    arena_t *arena = &purge->call->arena;
    list_t ids = list_new(arena);
    VEC_EACH (i, *dirty) {
        list_add_value(&ids, &dirty->items[i].id);
    }
    docs_t statements = {0};
    VEC_PUSH(arena, statements, delete_statement(purge, filter_by_ids(arena, &ids)));
    return statements;
}

static status_t find_expired(call_t *call, unit_t *unit)
{
    arena_t *arena = &call->arena;
    purge_batch_t *batch = unit->context;
    const purge_t *purge = batch->purge;
    const collection_set_t collections =
        collection_set_of_one(arena, layout_log(purge->layout), batch->collection,
                              quirk_scannable(call, batch->collection, purge->expired));
    const int64_t size =
        (int64_t)job_batch_size(purge->job, BSON_MIN(batch->limit, (size_t)PURGE_BATCH_SIZE));
    const bson_t *projection = partition_key_projection(arena, catalog_layout(call));
    const bson_t *opts = DOC(arena, "projection", BCON_DOCUMENT(projection), "limit",
                             BCON_INT64(size), "batchSize", BCON_INT64(size + 1));
    docs_t docs = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &docs));
    VEC_EACH (i, docs) {
        const dirty_doc_t dirty_doc = {.id = doc_value(docs.items[i], "_id"),
                                       .log_collection = batch->collection,
                                       .before = docs.items[i]};
        VEC_PUSH(arena, unit->rows.dirty, dirty_doc);
    }
    batch->found = unit->size = docs.count;
    batch->deleted = 0;
    unit->has_only_read = docs.count == 0;
    return STATUS_OK;
}

static status_t delete_expired(call_t *call, unit_t *unit)
{
    purge_batch_t *batch = unit->context;
    const purge_t *purge = batch->purge;
    const dirty_docs_t *dirty = &unit->rows.dirty;
    const bool removes_rows_first =
        layout_has_query_tables(purge->layout) && !call_in_transaction(call);
    if (removes_rows_first) {
        /* A dirty document has no image yet, and so stands for one that is gone. */
        copy_writer_t writer = {.tables = layout_tables_from(&call->arena, purge->layout, 1)};
        TRY(copies_write(call, &writer, dirty));
    }
    const destination_t destination = {.name = batch->collection};
    const docs_t statements =
        removes_rows_first ? deletes_if_unchanged(purge, dirty) : deletes_by_ids(purge, dirty);
    send_t deletes = send_to_one(call, SEND_DELETES, &destination, statements);
    TRY(send_all(call, &deletes));
    batch->deleted = deletes.affected;
    return STATUS_OK;
}

static status_t delete_from_collection(purge_t *purge, const char *collection)
{
    call_t *call = purge->call;
    purge_batch_t batch = {.purge = purge, .collection = collection, .limit = PURGE_BATCH_SIZE};
    const unit_t unit = {.find = find_expired,
                         .write = delete_expired,
                         .context = &batch,
                         .wants_transaction = layout_has_query_tables(purge->layout),
                         .limit = &batch.limit};
    do {
        const arena_t mark = call->arena;
        const int64_t start = clock_now();
        TRY(job_progress(purge->job, "deleting", purge->documents, purge->expected));
        TRY(unit_run_for_job(call, &unit));
        arena_rewind(&call->arena, &mark);
        purge->documents += batch.deleted;
        clock_sleep_milliseconds((clock_now() - start) / 1000 / REST_DIVISOR);
        job_pace(purge->job, batch.found);
    } while (batch.found > 0);
    return STATUS_OK;
}

status_t purge_delete_from_log(purge_t *purge)
{
    collection_set_t affected;
    TRY(expiry_list_affected(purge, layout_log(purge->layout), &affected));
    VEC_EACH (i, affected.names) {
        TRY(delete_from_collection(purge, affected.names.items[i]));
    }
    return STATUS_OK;
}
