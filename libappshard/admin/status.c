#include "admin/balance.h"
#include "admin/job.h"
#include "admin/sizes.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "layout/names.h"
#include "server/commands.h"

static void append_spread(arena_t *arena, bson_t *entry, const int64_t *buckets, uint32_t count,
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

static bool describe_table(call_t *call, const table_t *table, const strings_t *names,
                           list_t *tables, int64_t *documents)
{
    arena_t *arena = &call->arena;
    const collection_set_t existing = inventory_select(call, table, names);
    int64_t *buckets = arena_alloc(arena, table_bucket_count(table) * sizeof *buckets);
    sizes_t sums = {0};
    VEC_EACH (i, existing.names) {
        const int64_t before = sums.documents;
        if (!sizes_add(call, existing.names.items[i], &sums)) {
            return false;
        }
        buckets[existing.partitions.items[i].bucket] += sums.documents - before;
    }
    bson_t *entry =
        DOC(arena, "name", BCON_UTF8(table_title(arena, call_logical(call), table)), "role",
            BCON_UTF8(table_is_log(table) ? "log" : "query"), "generation",
            BCON_INT32((int32_t)table->generation), "state", BCON_UTF8(STATE_WORDS[table->state]));
    doc_append_count(entry, "collections", (int64_t)existing.names.count);
    doc_append_count(entry, "documents", sums.documents);
    doc_append_count(entry, "data_bytes", sums.data_bytes);
    doc_append_count(entry, "disk_bytes", sums.disk_bytes);
    doc_append_count(entry, "index_bytes", sums.index_bytes);
    if (table->key.count > 0) {
        append_spread(arena, entry, buckets, table_bucket_count(table), sums.documents);
    }
    list_add(tables, entry);
    *documents = sums.documents;
    return true;
}

static void append_server(job_t *job)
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

static bool status(job_t *job)
{
    call_t *call = job->call;
    strings_t names = {0};
    int64_t strays = 0;
    call->resumes = "any";
    if (!catalog_refresh(call) || !inventory_names(call, &names) ||
        !sizes_of_strays(call, &strays)) {
        return false;
    }
    const layout_t *layout = &call->catalog->layout;
    list_t tables = list_new(&call->arena);
    int64_t documents[MAX_TABLES];
    int64_t without_rows = 0;
    VEC_EACH (i, layout->tables) {
        if (!describe_table(call, &layout->tables.items[i], &names, &tables, &documents[i])) {
            return false;
        }
        without_rows = BSON_MAX(without_rows, documents[0] - documents[i]);
    }
    BCON_APPEND(job->report, "recorded", BCON_BOOL(call->catalog->record != NULL), "tables",
                BCON_ARRAY(tables.doc));
    doc_append_count(job->report, "unplaced_documents", strays);
    doc_append_count(job->report, "documents_without_rows", without_rows);
    append_server(job);
    doc_append_only(job->report, call->catalog->record, NAMES("history"));
    if (call->catalog->resharding) {
        const bson_t *state = doc_child(&call->arena, call->catalog->record, "reshard");
        bson_t *shown = doc_only(&call->arena, state, NAMES("phase"));
        doc_append_count(shown, "copied", doc_int(state, "copied.documents"));
        BSON_APPEND_DOCUMENT(job->report, "reshard", shown);
    }
    /* Whoever may not read the cluster's configuration still gets the rest. */
    return call->catalog->deployment != DEPLOYMENT_CLUSTER ||
           (balance_report_shards(job) && balance_tables(job, BALANCE_REPORT)) ||
           call_tolerate(call, SERVER_UNAUTHORIZED);
}

JOB(status, "")
