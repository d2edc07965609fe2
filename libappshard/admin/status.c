/* The status job. It reports the size of each table, and the state of the layout and the server. */
#include "admin/balance.h"
#include "admin/job.h"
#include "admin/last_run.h"
#include "admin/oldest.h"
#include "admin/retired.h"
#include "admin/sizes.h"
#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/unknown.h"
#include "catalog/view.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "plan/ttl.h"
#include "write/recovery.h"

/* Appends the documents of each bucket, and the skew: the fullest bucket over the mean. */
static void append_histogram(arena_t *arena, bson_t *entry, const int64_t *buckets, uint32_t count,
                             int64_t documents)
{
    list_t list = list_new(arena);
    int64_t fullest = 0;
    for (uint32_t i = 0; i < count; i++) {
        list_add_int(&list, buckets[i]);
        fullest = BSON_MAX(fullest, buckets[i]);
    }
    BSON_APPEND_ARRAY(entry, "buckets", list.doc);
    BSON_APPEND_DOUBLE(entry, "skew",
                       documents > 0 ? (double)fullest * count / (double)documents : 0);
}

/* Names the indexes that `init` would add to the table's last collection, or take from it. */
static status_t append_index_differences(call_t *call, const collection_set_t *existing,
                                         bson_t *entry)
{
    arena_t *arena = &call->arena;
    const layout_t *configured = call->target.state->configured;
    if (existing->names.count == 0 || catalog_is_plain(call) || catalog_is_resharding(call)) {
        return STATUS_OK;
    }
    table_t table = *existing->table;
    if (!layout_difference(arena, catalog_layout(call), configured)) {
        table.policy = layout_table(configured, table.name)->policy;
    }
    const destination_t last = {.table = &table,
                                .name = existing->names.items[existing->names.count - 1]};
    index_difference_t difference;
    TRY(conform_compare(call, &last, &(conform_t){.judges_own = true}, &difference));
    BSON_APPEND_ARRAY(entry, "missing_indexes", indexes_names(arena, difference.missing));
    BSON_APPEND_ARRAY(entry, "surplus_indexes", indexes_names(arena, difference.surplus));
    return STATUS_OK;
}

/* Adds the table's entry to `entries`, and sets `documents` to its size. */
static status_t describe_table(call_t *call, const table_t *table, const strings_t *names,
                               list_t *entries, int64_t *documents)
{
    arena_t *arena = &call->arena;
    const collection_set_t existing = inventory_select(call, table, names);
    int64_t *buckets = arena_alloc(arena, table_bucket_count(table) * sizeof *buckets);
    sizes_t sums = {0};
    VEC_EACH (i, existing.names) {
        const int64_t before = sums.documents;
        TRY(sizes_add(call, existing.names.items[i], &sums));
        buckets[existing.partitions.items[i].bucket] += sums.documents - before;
    }
    bson_t *entry = arena_doc(arena);
    BSON_APPEND_UTF8(entry, "name", table_title(arena, call_logical(call), table));
    BSON_APPEND_UTF8(entry, "role", table_is_log(table) ? "log" : "query");
    BSON_APPEND_INT32(entry, "generation", (int32_t)table->generation);
    BSON_APPEND_UTF8(entry, "state", STATE_WORDS[table->state]);
    doc_append_count(entry, "collections", (int64_t)existing.names.count);
    doc_append_count(entry, "documents", sums.documents);
    doc_append_count(entry, "data_bytes", sums.data_bytes);
    doc_append_count(entry, "disk_bytes", sums.disk_bytes);
    doc_append_count(entry, "index_bytes", sums.index_bytes);
    TRY(append_index_differences(call, &existing, entry));
    if (table->key.count > 0) {
        append_histogram(arena, entry, buckets, table_bucket_count(table), sums.documents);
    }
    list_add(entries, entry);
    *documents = sums.documents;
    return STATUS_OK;
}

static status_t report_tables(const job_t *job)
{
    call_t *call = job->call;
    strings_t names = {0};
    int64_t unrouted = 0;
    TRY(inventory_names(call, &names));
    TRY(sizes_count_unrouted(call, &unrouted));

    const layout_t *layout = catalog_layout(call);
    list_t entries = list_new(&call->arena);
    int64_t documents[MAX_TABLES] = {0}; /* The log's count comes first. */
    int64_t without_rows = 0;
    VEC_EACH (i, layout->tables) {
        TRY(describe_table(call, &layout->tables.items[i], &names, &entries, &documents[i]));
        without_rows = BSON_MAX(without_rows, documents[0] - documents[i]);
    }
    BSON_APPEND_BOOL(job->report, "recorded", record_exists(catalog_record(call)));
    BSON_APPEND_BOOL(job->report, "plain", layout->is_plain);
    BSON_APPEND_ARRAY(job->report, "tables", entries.doc);
    doc_append_count(job->report, "unplaced_documents", unrouted);
    doc_append_count(job->report, "documents_without_rows", without_rows);
    return STATUS_OK;
}

/* A switch puts fences in the way of these reads, and the report must not fail for that. */
static status_t report_contents(const job_t *job)
{
    call_t *call = job->call;
    status_t status = oldest_report(call, job->report);
    const bool has_view = catalog_record(call)->has_view;
    bool is_complete = false;
    if (!status && has_view) {
        status = view_is_complete(call, &is_complete);
    }
    if (has_view || (record_exists(catalog_record(call)) && view_is_wanted(call))) {
        BSON_APPEND_BOOL(job->report, "view_complete", is_complete);
    }
    if (catalog_is_resharding(call) && status_is_rejection(status)) {
        return STATUS_OK;
    }
    return status;
}

static status_t report_upkeep(const job_t *job)
{
    call_t *call = job->call;
    const layout_t *layout = catalog_layout(call);
    if (layout->retain_seconds > 0) {
        doc_append_count(job->report, "retain_seconds", layout->retain_seconds);
    }
    const bson_t *ttls = layout->is_plain ? NULL : catalog_record(call)->schema.indexes;
    BSON_APPEND_ARRAY(job->report, "ttl_indexes",
                      indexes_names(&call->arena, ttl_indexes(&call->arena, ttls)));
    BSON_APPEND_ARRAY(job->report, "unfinished_indexes",
                      indexes_names(&call->arena, catalog_record(call)->building));
    bson_t *retired = arena_doc(&call->arena);
    TRY(retired_report(call, retired));
    BSON_APPEND_DOCUMENT(job->report, "retired", retired);
    return last_run_report(call, job->report);
}

static status_t report_outside_layout(const job_t *job)
{
    call_t *call = job->call;
    arena_t *arena = &call->arena;
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    strings_t unknown = inventory_aside(call, &names, ASIDE_UNKNOWN);
    destination_refs_t in_place = {0};
    const status_t listed = unknown_list(call, &in_place);
    TRY(catalog_is_resharding(call) && status_is_rejection(listed) ? STATUS_OK : listed);
    VEC_EACH (i, in_place) {
        if (table_is_log(in_place.items[i]->table)) {
            VEC_PUSH(arena, unknown, in_place.items[i]->name);
        }
    }
    BSON_APPEND_ARRAY(job->report, "unknown", list_of_strings(arena, &unknown));
    doc_append_count(job->report, "unknown_collections", (int64_t)unknown.count);
    doc_append_count(job->report, "leaving_collections",
                     (int64_t)inventory_leaving(call, &names).count);
    const char *difference = catalog_config_difference(call);
    if (difference) {
        BSON_APPEND_UTF8(job->report, "config_difference", difference);
    }
    return STATUS_OK;
}

static void report_server(const job_t *job)
{
    const open_files_t open_files = open_files_read(job->call);
    bson_t *server = arena_doc(&job->call->arena);
    if (open_files.connections > 0) {
        doc_append_count(server, "connections", open_files.connections);
    }
    if (open_files.known) {
        doc_append_count(server, "open_files", open_files.used);
        doc_append_count(server, "open_files_limit", open_files.limit);
    }
    BSON_APPEND_DOCUMENT(job->report, "server", server);
}

static void report_reshards(const job_t *job)
{
    const record_t *record = catalog_record(job->call);
    if (record->history) {
        BSON_APPEND_ARRAY(job->report, "history", record->history);
    }
    if (record_is_resharding(record)) {
        bson_t *reshard = arena_doc(&job->call->arena);
        BSON_APPEND_UTF8(reshard, "job", record_migration_word(record));
        BSON_APPEND_UTF8(reshard, "phase", reshard_phase_word(record->reshard.phase));
        doc_append_count(reshard, "copied", record->reshard.checkpoint.documents);
        BSON_APPEND_DOCUMENT(job->report, "reshard", reshard);
    }
}

static status_t report_cluster(const job_t *job)
{
    TRY(balance_report_shards(job));
    return balance_tables(job, BALANCE_REPORT);
}

static status_t status_job(const job_t *job)
{
    TRY(catalog_refresh(job->call));
    TRY(report_tables(job));
    int64_t unfinished;
    TRY(recovery_count_unfinished(job->call, &unfinished));
    doc_append_count(job->report, "unfinished_documents", unfinished);
    TRY(report_contents(job));
    TRY(report_upkeep(job));
    TRY(report_outside_layout(job));
    report_server(job);
    report_reshards(job);
    if (catalog_deployment(job->call) != DEPLOYMENT_CLUSTER) {
        return STATUS_OK;
    }
    /* A user who may not read the cluster's configuration still gets the rest of the report. */
    return status_tolerate_kind(report_cluster(job), FAILURE_UNAUTHORIZED);
}

bool appshard_admin_status(appshard_collection_t *collection, const bson_t *opts,
                           const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_STATUS, status_job, NO_OPTIONS};
    return job_run(&spec, collection, opts, progress, reply, error);
}
