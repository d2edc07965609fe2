/* The purge job, which removes the documents that are older than `retain`.
 *
 * A table with periods loses whole collections. A log without periods loses its documents in
 * batches. Either way a row goes before its document, or in one transaction with it, so a purge
 * that is killed leaves no row without a document. */
#include "admin/job.h"
#include "admin/make_tables.h"
#include "admin/scan.h"
#include "base/clock.h"
#include "catalog/inventory.h"
#include "catalog/record_update.h"
#include "ddl/physical.h"
#include "read/collect.h"
#include "write/query_rows.h"
#include "write/sender.h"
#include "write/transaction.h"

enum {
    PURGE_BATCH_SIZE = 10000,
    REST_DIVISOR = 4, /* After each batch the server rests for the batch's time over this. */
};

typedef struct {
    const job_t *job;
    call_t *call;
    const layout_t *layout;
    int64_t cutoff;        /* What is older has expired. In milliseconds since 1970. */
    const bson_t *expired; /* The filter for that. */
    int64_t expected;      /* The expired documents, as counted at the start. */
    int64_t documents;     /* These two are the report's counts of what was removed. */
    int64_t collections;
} purge_t;

/* ---- What has expired ---- */

/* A clock that runs fast would remove documents too early, so the earlier of the client's and the
 * server's counts. With periods the cutoff is the start of one, so that each goes as a whole. */
static status_t choose_cutoff(purge_t *purge)
{
    arena_t *arena = &purge->call->arena;
    const bson_t *hello;
    TRY(run_internal_read(purge->call, "admin", DOC(arena, "hello", BCON_INT32(1)), &hello));
    const int64_t now =
        BSON_MIN(clock_wall_milliseconds(), doc_value(hello, "localTime").value.v_datetime);
    purge->cutoff = now - purge->layout->retain_seconds * 1000;
    const period_unit_t unit = layout_longest_period(purge->layout);
    if (unit != PERIOD_NONE) {
        purge->cutoff = period_start(unit, period_of(unit, purge->cutoff));
    }
    BSON_APPEND_DATE_TIME(purge->job->report, "cutoff", purge->cutoff);

    /* `$lt` also matches an array that has an old date in it. An array is no date, so `$expr` keeps
     * such a document. */
    const char *field = purge->layout->time_field;
    const bson_t *is_array = DOC(arena, "$isArray", BCON_UTF8(arena_printf(arena, "$%s", field)));
    purge->expired = DOC(arena, BCON_UTF8(field), "{", "$lt", BCON_DATE_TIME(purge->cutoff), "}",
                         "$expr", "{", "$not", BCON_DOCUMENT(is_array), "}");
    return STATUS_OK;
}

static bool may_hold_expired(const purge_t *purge, const table_t *table, partition_t partition)
{
    if (table->period == PERIOD_NONE) {
        return true;
    }
    return partition.period != PERIOD_UNDATED &&
           partition.period < period_of(table->period, purge->cutoff);
}

/* Lists the existing collections of a table that can hold anything expired. */
static status_t list_affected(const purge_t *purge, const table_t *table,
                              collection_set_t *affected)
{
    collection_set_t existing;
    TRY(inventory_of_table(purge->call, table, &existing));
    *affected = (collection_set_t){.table = table};
    VEC_EACH (i, existing.partitions) {
        if (may_hold_expired(purge, table, existing.partitions.items[i])) {
            VEC_PUSH(&purge->call->arena, affected->partitions, existing.partitions.items[i]);
            VEC_PUSH(&purge->call->arena, affected->names, existing.names.items[i]);
        }
    }
    return STATUS_OK;
}

static const bson_t *count_filter(const purge_t *purge)
{
    arena_t *arena = &purge->call->arena;
    if (layout_log(purge->layout)->period != PERIOD_NONE) {
        return arena_doc(arena);
    }
    if (purge->job->is_dry_run) {
        return purge->expired;
    }
    /* This count serves only the progress report. Without `$expr` the index alone answers it, which
     * is quick and near enough. */
    return doc_except(arena, purge->expired, NAMES("$expr"));
}

static status_t count_expired(purge_t *purge)
{
    call_t *call = purge->call;
    const bson_t *filter = count_filter(purge);
    collection_set_t affected;
    TRY(list_affected(purge, layout_log(purge->layout), &affected));
    VEC_EACH (i, affected.names) {
        const bson_t *command = DOC(&call->arena, "count", BCON_UTF8(affected.names.items[i]),
                                    "query", BCON_DOCUMENT(filter));
        const bson_t *reply;
        TRY(run_read_command(call, command, &reply));
        purge->expected += doc_int(reply, "n");
    }
    return STATUS_OK;
}

/* ---- Deleting from a log without periods ---- */

typedef struct {
    const purge_t *purge;
    const char *collection;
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

static status_t find_expired(const purge_t *purge, const char *collection, dirty_docs_t *dirty)
{
    call_t *call = purge->call;
    arena_t *arena = &call->arena;
    const collection_set_t collections =
        collection_set_of_one(arena, layout_log(purge->layout), collection, purge->expired);
    const int64_t size = (int64_t)job_batch_size(purge->job, PURGE_BATCH_SIZE);
    const bson_t *projection = partition_key_projection(arena, catalog_layout(call));
    const bson_t *opts = DOC(arena, "projection", BCON_DOCUMENT(projection), "limit",
                             BCON_INT64(size), "batchSize", BCON_INT64(size + 1));
    docs_t docs = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &docs));
    VEC_EACH (i, docs) {
        const dirty_doc_t dirty_doc = {.id = doc_value(docs.items[i], "_id"),
                                       .log_collection = collection,
                                       .before = docs.items[i]};
        VEC_PUSH(arena, *dirty, dirty_doc);
    }
    return STATUS_OK;
}

/* This is a transaction_body_t, and so may run several times for one batch. */
static status_t delete_batch(call_t *call, void *context)
{
    purge_batch_t *batch = context;
    const purge_t *purge = batch->purge;
    dirty_docs_t dirty = {0};
    TRY(find_expired(purge, batch->collection, &dirty));
    batch->found = dirty.count;
    batch->deleted = 0;
    if (dirty.count == 0) {
        return STATUS_OK;
    }
    const bool removes_rows_first =
        layout_has_query_tables(purge->layout) && !call_in_transaction(call);
    intents_t intents = {0};
    if (removes_rows_first) {
        TRY(intents_add(call, &intents, &dirty));
        TRY(query_rows_remove(call, &dirty));
    }
    const destination_t destination = {.name = batch->collection};
    const docs_t statements =
        removes_rows_first ? deletes_if_unchanged(purge, &dirty) : deletes_by_ids(purge, &dirty);
    send_t deletes = send_to_one(call, SEND_DELETES, &destination, statements);
    TRY(send_all(call, &deletes));
    batch->deleted = deletes.affected;
    return query_rows_sync(call, &dirty, &intents);
}

static status_t delete_from_collection(purge_t *purge, const char *collection)
{
    call_t *call = purge->call;
    purge_batch_t batch = {.purge = purge, .collection = collection};
    do {
        const arena_t mark = call->arena;
        const int64_t start = bson_get_monotonic_time();
        TRY(job_progress(purge->job, "deleting", purge->documents, purge->expected));
        if (layout_has_query_tables(purge->layout)) {
            TRY(transaction_run_if_possible(call, delete_batch, &batch));
        } else {
            TRY(delete_batch(call, &batch));
        }
        arena_rewind(&call->arena, &mark);
        purge->documents += batch.deleted;
        clock_sleep_milliseconds((bson_get_monotonic_time() - start) / 1000 / REST_DIVISOR);
        job_pace(purge->job, batch.found);
    } while (batch.found > 0);
    return STATUS_OK;
}

static status_t delete_from_log(purge_t *purge)
{
    collection_set_t affected;
    TRY(list_affected(purge, layout_log(purge->layout), &affected));
    VEC_EACH (i, affected.names) {
        TRY(delete_from_collection(purge, affected.names.items[i]));
    }
    return STATUS_OK;
}

/* ---- Dropping periods ---- */

static status_t drop_expired_collections(purge_t *purge, const table_t *table)
{
    collection_set_t affected;
    TRY(list_affected(purge, table, &affected));
    const int64_t count = (int64_t)affected.names.count;
    purge->collections += count;
    if (purge->job->is_dry_run) {
        return STATUS_OK;
    }
    VEC_EACH (i, affected.names) {
        TRY(job_progress(purge->job, "dropping collections", (int64_t)i, count));
        TRY(drop_physical(purge->call, affected.names.items[i]));
        job_pace(purge->job, 0);
    }
    return STATUS_OK;
}

/* This is for a query table without periods beside a log that has them. The time field is then part
 * of the log's partition key, which every row holds, so the filter works on rows too. */
static status_t delete_expired_rows(const purge_t *purge, const table_t *table)
{
    collection_set_t affected;
    TRY(list_affected(purge, table, &affected));
    if (purge->job->is_dry_run) {
        return STATUS_OK;
    }
    VEC_EACH (i, affected.names) {
        TRY(job_progress(purge->job, "deleting rows", (int64_t)i, (int64_t)affected.names.count));
        const destination_t destination = {.name = affected.names.items[i]};
        int64_t deleted;
        TRY(send_delete_many(purge->call, &destination, purge->expired, DURABILITY_CALLERS,
                             &deleted));
        job_pace(purge->job, (size_t)deleted);
    }
    return STATUS_OK;
}

/* Goes through the tables backwards, so that the log comes after its query tables. A dry run only
 * counts the collections. */
static status_t clear_expired_periods(purge_t *purge)
{
    const bool log_has_periods = layout_log(purge->layout)->period != PERIOD_NONE;
    for (size_t t = purge->layout->tables.count; t-- > 0;) {
        const table_t *table = &purge->layout->tables.items[t];
        if (table->period != PERIOD_NONE) {
            TRY(drop_expired_collections(purge, table));
        } else if (log_has_periods) {
            TRY(delete_expired_rows(purge, table));
        }
    }
    return STATUS_OK;
}

static status_t sync_rows_with_log(const docs_t *rows, void *context)
{
    call_t *call = context;
    const table_t *log = catalog_log(call);
    dirty_docs_t dirty = {0};
    VEC_EACH (i, *rows) {
        partition_t partition;
        (void)place_stored(log, rows->items[i], &partition, NULL);
        const dirty_doc_t dirty_doc = {.id = doc_value(rows->items[i], "_id"),
                                       .log_collection = destination_of(call, log, partition).name,
                                       .before = rows->items[i]};
        VEC_PUSH(&call->arena, dirty, dirty_doc);
    }
    return query_rows_sync(call, &dirty, NULL);
}

/* A write of an expired document may have come after its query table was cleared, and before its
 * log collection was dropped. Its row would then stay without a document. */
static status_t remove_late_rows(const purge_t *purge)
{
    call_t *call = purge->call;
    TRY(query_rows_report_miss(call));
    for (size_t t = 1; t < purge->layout->tables.count; t++) {
        collection_set_t affected;
        TRY(list_affected(purge, &purge->layout->tables.items[t], &affected));
        VEC_EACH (i, affected.names) {
            TRY(scan_batches(call, affected.names.items[i], purge->expired, NULL, PURGE_BATCH_SIZE,
                             sync_rows_with_log, call));
        }
    }
    return STATUS_OK;
}

/* Removes the expired periods from the record, and puts back any that a late write has made again.
 * Such a writer makes its collection and then reads the record, while this changes the record and
 * then lists the collections. So one of them sees the other, and no period with documents is
 * missing from the record. */
static status_t forget_periods(const purge_t *purge)
{
    TRY(record_remove_periods_before(purge->call, purge->cutoff));
    VEC_EACH (t, purge->layout->tables) {
        const table_t *table = &purge->layout->tables.items[t];
        if (table->period != PERIOD_NONE) {
            collection_set_t made_again;
            TRY(list_affected(purge, table, &made_again));
            TRY(reprovision_collections(purge->call, &made_again));
        }
    }
    return STATUS_OK;
}

/* ---- The job ---- */

static status_t purge_log_with_periods(purge_t *purge)
{
    TRY(clear_expired_periods(purge));
    purge->documents = purge->expected;
    TRY(remove_late_rows(purge));
    return forget_periods(purge);
}

static status_t purge_query_tables_with_periods(purge_t *purge)
{
    TRY(delete_from_log(purge));
    TRY(clear_expired_periods(purge));
    /* An expired document that was written meanwhile has just lost its row, so it must go too. */
    TRY(delete_from_log(purge));
    return forget_periods(purge);
}

static status_t remove_expired(purge_t *purge)
{
    TRY(choose_cutoff(purge));
    if (!record_exists(catalog_record(purge->call))) {
        return STATUS_OK;
    }
    TRY(count_expired(purge));
    if (purge->job->is_dry_run) {
        purge->documents = purge->expected;
        return clear_expired_periods(purge);
    }
    if (layout_longest_period(purge->layout) == PERIOD_NONE) {
        return delete_from_log(purge);
    }
    TRY(job_check_not_resharding(purge->job, "a purge by period"));
    if (layout_log(purge->layout)->period != PERIOD_NONE) {
        return purge_log_with_periods(purge);
    }
    return purge_query_tables_with_periods(purge);
}

static status_t purge_job(const job_t *job)
{
    call_t *call = job->call;
    TRY(catalog_refresh(call));
    purge_t purge = {.job = job, .call = call, .layout = catalog_layout(call)};
    if (purge.layout->retain_seconds == 0) {
        return status_refusal(
            call, APPSHARD_ERROR_REFUSED,
            "[collection %s] keeps its documents for ever; give it time_field and retain",
            purge.layout->section);
    }
    const status_t status = remove_expired(&purge);
    doc_append_count(job->report, "documents", purge.documents);
    doc_append_count(job->report, "collections", purge.collections);
    return status;
}

bool appshard_admin_purge(appshard_collection_t *collection, const bson_t *opts,
                          const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_WRITE, purge_job, NAMES("dryRun", "rate")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
