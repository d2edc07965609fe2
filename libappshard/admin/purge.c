/* Removes what is older than `retain`. Rows go before their documents, or with them. */
#include "admin/job.h"

#include "admin/scan.h"
#include "base/clock.h"
#include "catalog/inventory.h"
#include "ddl/collection.h"
#include "read/route.h"
#include "read/stream.h"
#include "server/commands.h"
#include "write/predict.h"
#include "write/query_rows.h"
#include "write/sender.h"
#include "write/transaction.h"

/* After each batch the server gets a rest of this share of the batch's time. */
enum { BATCH_DOCUMENTS = 10000, REST_SHARE = 4 };

typedef struct {
    job_t *job;
    call_t *call;
    const layout_t *layout;
    int64_t cutoff;
    const bson_t *expired; /* the filter */
    int64_t expected;
    int64_t documents;
    int64_t collections;
} purge_t;

/* By the earlier of the two clocks, so that one that runs fast takes nothing young. */
static bool settle_cutoff(purge_t *purge)
{
    call_t *call = purge->call;
    const bson_t *hello;
    if (!run_internal_command(call, "admin", DOC(&call->arena, "hello", BCON_INT32(1)), &hello)) {
        return false;
    }
    const int64_t now =
        BSON_MIN(clock_wall_milliseconds(), doc_value(hello, "localTime").value.v_datetime);
    const period_unit_t unit = layout_longest_period(purge->layout);
    purge->cutoff = now - purge->layout->retain_seconds * 1000;
    purge->cutoff =
        unit == PERIOD_NONE ? purge->cutoff : period_start(unit, period_of(unit, purge->cutoff));
    /* An array is no date, though a filter would match it by any date in it. */
    const char *field = purge->layout->time_field;
    purge->expired = DOC(&call->arena, BCON_UTF8(field), "{", "$lt", BCON_DATE_TIME(purge->cutoff),
                         "}", "$expr", "{", "$not", "{", "$isArray",
                         BCON_UTF8(arena_printf(&call->arena, "$%s", field)), "}", "}");
    BSON_APPEND_DATE_TIME(purge->job->report, "cutoff", purge->cutoff);
    return true;
}

static bool period_is_expired(const purge_t *purge, period_unit_t unit, int32_t period)
{
    return unit != PERIOD_NONE && period != PERIOD_UNDATED &&
           period < period_of(unit, purge->cutoff);
}

/* The collections of a table that can hold anything expired. */
static bool list_affected(const purge_t *purge, const table_t *table, collection_set_t *affected)
{
    collection_set_t existing;
    if (!inventory_of_table(purge->call, table, &existing)) {
        return false;
    }
    *affected = (collection_set_t){.table = table};
    VEC_EACH (i, existing.partitions) {
        if (table->period == PERIOD_NONE ||
            period_is_expired(purge, table->period, existing.partitions.items[i].period)) {
            VEC_PUSH(&purge->call->arena, affected->partitions, existing.partitions.items[i]);
            VEC_PUSH(&purge->call->arena, affected->names, existing.names.items[i]);
        }
    }
    return true;
}

static bool count_expired(purge_t *purge)
{
    call_t *call = purge->call;
    const table_t *log = layout_log(purge->layout);
    /* By the index alone, which is quick and near enough for a progress bar. */
    const bson_t *filter = doc_flag(purge->job->opts, "dryRun")
                               ? purge->expired
                               : doc_except(&call->arena, purge->expired, NAMES("$expr"));
    collection_set_t affected;
    if (!list_affected(purge, log, &affected)) {
        return false;
    }
    VEC_EACH (i, affected.names) {
        const bson_t *reply;
        if (!run_read_command(
                call,
                DOC(&call->arena, "count", BCON_UTF8(affected.names.items[i]), "query",
                    BCON_DOCUMENT(log->period == PERIOD_NONE ? filter : arena_doc(&call->arena))),
                &reply)) {
            return false;
        }
        purge->expected += doc_int(reply, "n");
    }
    return true;
}

typedef struct {
    const purge_t *purge;
    const char *collection;
    size_t found;
    int64_t deleted;
} batch_t;

/* Outside a transaction a rival may move a document's row, so each is pinned to its places. */
static const bson_t *pinned_deletion(const purge_t *purge, const bson_t *placing, const bson_t *doc)
{
    arena_t *arena = &purge->call->arena;
    bson_t *pin = doc_only(arena, doc, NAMES("_id"));
    DOC_EACH (field, placing) {
        const char *name = bson_iter_key(&field);
        bson_iter_t value;
        if (doc_find(doc, name, &value) && strcmp(name, "_id") != 0) {
            BCON_APPEND(pin, BCON_UTF8(name), "{", "$eq", BCON_ITER(&value), "}");
        } else if (strcmp(name, "_id") != 0) {
            BCON_APPEND(pin, BCON_UTF8(name), "{", "$exists", BCON_BOOL(false), "}");
        }
    }
    return DOC(arena, "q", BCON_DOCUMENT(filter_and(arena, pin, purge->expired)), "limit",
               BCON_INT32(0), "hint", "_id_");
}

static bool delete_documents(call_t *call, batch_t *batch, const dirty_docs_t *dirty)
{
    arena_t *arena = &call->arena;
    const purge_t *purge = batch->purge;
    const bool pins = !call_in_transaction(call) && layout_has_query_tables(purge->layout);
    const bson_t *placing = partition_key_projection(&call->arena, &call->catalog->layout);
    const destination_t destination = {.name = batch->collection};
    sender_t deletes = sender_new(call, &destination, "delete", "deletes");
    list_t ids = list_new(arena);
    bool ok = !pins || query_rows_remove(call, dirty);
    VEC_EACH (i, *dirty) {
        const arena_t mark = *arena;
        list_add_value(&ids, &dirty->items[i].id);
        ok = ok && (!pins ||
                    sender_add(&deletes, pinned_deletion(purge, placing, dirty->items[i].before)));
        arena_rewind(arena, &mark);
    }
    ok = ok &&
         (pins || sender_add(&deletes, DOC(arena, "q",
                                           BCON_DOCUMENT(filter_and(
                                               arena, filter_by_ids(arena, &ids), purge->expired)),
                                           "limit", BCON_INT32(0), "hint", "_id_"))) &&
         sender_flush(&deletes);
    batch->deleted = deletes.affected;
    return ok;
}

static bool purge_batch(call_t *call, void *context)
{
    batch_t *batch = context;
    const purge_t *purge = batch->purge;
    const collection_set_t collections = collection_set_of_one(
        &call->arena, layout_log(purge->layout), batch->collection, purge->expired);
    const int64_t size = (int64_t)job_batch_size(purge->job, BATCH_DOCUMENTS);
    docs_t docs = {0};
    if (!stream_collect(
            call, &collections,
            DOC(&call->arena, "projection",
                BCON_DOCUMENT(partition_key_projection(&call->arena, &call->catalog->layout)),
                "limit", BCON_INT64(size), "batchSize", BCON_INT64(size + 1)),
            false, &docs)) {
        return false;
    }
    dirty_docs_t dirty = {0};
    VEC_EACH (i, docs) {
        const dirty_doc_t dirty_doc = {doc_value(docs.items[i], "_id"), batch->collection,
                                       docs.items[i], false};
        VEC_PUSH(&call->arena, dirty, dirty_doc);
    }
    batch->found = docs.count;
    batch->deleted = 0;
    return docs.count == 0 ||
           (delete_documents(call, batch, &dirty) && query_rows_sync(call, &dirty));
}

static bool delete_in_batches(purge_t *purge)
{
    call_t *call = purge->call;
    collection_set_t affected;
    if (!list_affected(purge, layout_log(purge->layout), &affected)) {
        return false;
    }
    for (size_t i = 0; i < affected.names.count;) {
        const arena_t mark = call->arena;
        const int64_t start = bson_get_monotonic_time();
        batch_t batch = {.purge = purge, .collection = affected.names.items[i]};
        if (!job_progress(purge->job, "deleting", purge->documents, purge->expected) ||
            !(layout_has_query_tables(purge->layout) ? transact(call, purge_batch, &batch)
                                                     : purge_batch(call, &batch))) {
            return false;
        }
        arena_rewind(&call->arena, &mark);
        purge->documents += batch.deleted;
        i += batch.found == 0 ? 1 : 0;
        clock_sleep_milliseconds((bson_get_monotonic_time() - start) / 1000 / REST_SHARE);
        job_pace(purge->job, batch.found);
    }
    return true;
}

/* A table without periods has the time field, since the log's period is placed by it. */
static bool clear_table(purge_t *purge, const table_t *table)
{
    call_t *call = purge->call;
    collection_set_t affected;
    if (!list_affected(purge, table, &affected)) {
        return false;
    }
    const bool drops = table->period != PERIOD_NONE;
    purge->collections += drops ? (int64_t)affected.names.count : 0;
    for (size_t i = 0; i < affected.names.count && !doc_flag(purge->job->opts, "dryRun"); i++) {
        const destination_t destination = {.name = affected.names.items[i]};
        sender_t deletes = sender_new(call, &destination, "delete", "deletes");
        if (!job_progress(purge->job, drops ? "dropping collections" : "deleting rows", (int64_t)i,
                          (int64_t)affected.names.count) ||
            !(drops ? drop_physical(call, destination.name)
                    : sender_add(&deletes, DOC(&call->arena, "q", BCON_DOCUMENT(purge->expired),
                                               "limit", BCON_INT32(0))) &&
                          sender_flush(&deletes))) {
            return false;
        }
        job_pace(purge->job, (size_t)deletes.affected);
    }
    return true;
}

static bool clear_tables(purge_t *purge)
{
    const bool by_period = layout_log(purge->layout)->period != PERIOD_NONE;
    for (size_t t = purge->layout->tables.count; t-- > 0;) {
        const table_t *table = &purge->layout->tables.items[t];
        if ((by_period || table->period != PERIOD_NONE) && !clear_table(purge, table)) {
            return false;
        }
    }
    return true;
}

static bool follow_rows(const docs_t *rows, void *context)
{
    call_t *call = context;
    const table_t *log = layout_log(&call->catalog->layout);
    dirty_docs_t dirty = {0};
    VEC_EACH (i, *rows) {
        partition_t partition;
        (void)place_stored(log, rows->items[i], &partition, NULL);
        const dirty_doc_t dirty_doc = {doc_value(rows->items[i], "_id"),
                                       destination_of(call, log, partition).name, rows->items[i],
                                       false};
        VEC_PUSH(&call->arena, dirty, dirty_doc);
    }
    return query_rows_sync(call, &dirty);
}

/* A late write may have come between the drop of its row's collection and that of its document's.
 */
static bool remove_late_rows(const purge_t *purge)
{
    call_t *call = purge->call;
    bool ok = query_rows_report_miss(call);
    for (size_t t = 1; ok && t < purge->layout->tables.count; t++) {
        collection_set_t affected;
        ok = list_affected(purge, &purge->layout->tables.items[t], &affected);
        for (size_t i = 0; ok && i < affected.names.count; i++) {
            ok = scan_batches(call, affected.names.items[i], purge->expired, NULL, BATCH_DOCUMENTS,
                              follow_rows, call);
        }
    }
    return ok;
}

/* A late writer makes its collection and then reads the record; this changes the record and then
 * lists the collections. So one of them sees the other, and no period with documents is unknown. */
static bool forget_periods(const purge_t *purge)
{
    call_t *call = purge->call;
    bson_t *labels = arena_doc(&call->arena);
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_DAY; unit++) {
        char label[PERIOD_LABEL_BYTES];
        period_label(unit, period_of(unit, purge->cutoff), label);
        BCON_APPEND(labels, BCON_UTF8(arena_printf(&call->arena, "periods.%s", PERIOD_WORDS[unit])),
                    "{", "$lt", BCON_UTF8(label), "}");
    }
    bool ok = catalog_update(call, DOC(&call->arena, "$pull", BCON_DOCUMENT(labels), "$inc", "{",
                                       "revision", BCON_INT64(1), "}"));
    for (size_t t = 0; ok && t < purge->layout->tables.count; t++) {
        const table_t *table = &purge->layout->tables.items[t];
        collection_set_t left = {0};
        ok = table->period == PERIOD_NONE || list_affected(purge, table, &left);
        for (size_t i = 0; ok && i < left.partitions.count; i++) {
            destination_t destination = destination_of(call, table, left.partitions.items[i]);
            ok = provision(call, &destination, 1, PROVISION_REINDEX);
        }
    }
    return ok;
}

static bool remove_expired(purge_t *purge)
{
    const bool has_periods = layout_longest_period(purge->layout) != PERIOD_NONE;
    if (doc_flag(purge->job->opts, "dryRun")) {
        purge->documents = purge->expected;
        return clear_tables(purge);
    }
    if (has_periods && !job_check_not_resharding(purge->job, "a purge by period")) {
        return false;
    }
    if (layout_log(purge->layout)->period != PERIOD_NONE) {
        const bool ok = clear_tables(purge);
        purge->documents = ok ? purge->expected : 0;
        return ok && remove_late_rows(purge) && forget_periods(purge);
    }
    /* The second round takes a late document whose row went with its period. */
    return delete_in_batches(purge) &&
           (!has_periods ||
            (clear_tables(purge) && delete_in_batches(purge) && forget_periods(purge)));
}

static bool purge(job_t *job)
{
    call_t *call = job->call;
    call->writes = true;
    if (!catalog_refresh(call)) {
        return false;
    }
    purge_t state = {.job = job, .call = call, .layout = &call->catalog->layout};
    if (state.layout->retain_seconds == 0) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_REFUSED,
            "[collection %s] keeps its documents for ever; give it time_field and retain",
            state.layout->section);
    }
    const bool ok = settle_cutoff(&state) &&
                    (!call->catalog->record || (count_expired(&state) && remove_expired(&state)));
    doc_append_count(job->report, "documents", state.documents);
    doc_append_count(job->report, "collections", state.collections);
    return ok;
}

JOB(purge, "dryRun", "rate")
