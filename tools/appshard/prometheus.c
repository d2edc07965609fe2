/* Maps the fields of status reports to Prometheus gauges. */
#include "appshard/prometheus.h"

#include "terminal/report.h"

typedef struct {
    const char *name;
    const char *list;  /* the report's array that has an entry for each line, or NULL */
    const char *label; /* the label that holds the name of such an entry */
    const char *path;  /* of the value, in the entry or else in the report */
    const char *help;
} metric_t;

static const metric_t METRICS[] = {
    {"table_documents", "tables", "table", "documents", "Documents or rows in a table."},
    {"table_collections", "tables", "table", "collections", "Physical collections of a table."},
    {"table_data_bytes", "tables", "table", "data_bytes", "Bytes before compression."},
    {"table_disk_bytes", "tables", "table", "disk_bytes", "Bytes on disk, without indexes."},
    {"table_index_bytes", "tables", "table", "index_bytes", "Bytes of indexes."},
    {"table_skew", "tables", "table", "skew", "The fullest bucket against the mean."},
    {"shard_documents", "shards", "shard", "documents", "Log documents on a shard."},
    {"shard_rows", "shards", "shard", "rows", "Query rows on a shard."},
    {"unplaced_documents", NULL, NULL, "unplaced_documents",
     "Documents that went around the library."},
    {"documents_without_rows", NULL, NULL, "documents_without_rows",
     "How far a query table's count is below the log's."},
    {"unfinished_documents", NULL, NULL, "unfinished_documents",
     "Documents whose rows a writer has not finished."},
    {"oldest_document_age_seconds", NULL, NULL, "oldest.age_seconds",
     "The age of the oldest document, or of its period."},
    {"retain_seconds", NULL, NULL, "retain_seconds", "For how long shard.ini keeps a document."},
    {"last_purge_timestamp_seconds", NULL, NULL, "last_purge.at",
     "When the last purge ended, or 0."},
    {"last_verify_timestamp_seconds", NULL, NULL, "last_verify.at",
     "When the last verify or repair ended, or 0."},
    {"last_verify_clean", NULL, NULL, "last_verify.clean", "1 if that left no fault."},
    {"retired_collections", NULL, NULL, "retired.collections",
     "Old collections that await a clean-up."},
    {"retired_bytes", NULL, NULL, "retired.disk_bytes", "Their bytes on disk, with indexes."},
    {"unknown_collections", NULL, NULL, "unknown_collections",
     "Filled collections that are no part of the log."},
    {"view_complete", NULL, NULL, "view_complete", "1 if the view shows every document."},
    {"server_connections", NULL, NULL, "server.connections", "The server's connections."},
    {"server_open_files", NULL, NULL, "server.open_files", "Open files that the server may need."},
    {"server_open_files_limit", NULL, NULL, "server.open_files_limit",
     "The server's limit on open files."},
};

static bson_t *reports; /* an array of the reports so far, or NULL */

void prometheus_add(const bson_t *status)
{
    char key[16];
    if (!reports) {
        reports = bson_new();
    }
    bson_snprintf(key, sizeof key, "%" PRIu32, bson_count_keys(reports));
    BSON_APPEND_DOCUMENT(reports, key, status);
}

/* Prometheus has a time as seconds since 1970. */
static double sample_value(const bson_t *entry, const char *path)
{
    bson_iter_t root;
    bson_iter_t value;
    if (bson_iter_init(&root, entry) && bson_iter_find_descendant(&root, path, &value) &&
        BSON_ITER_HOLDS_DATE_TIME(&value)) {
        return (double)bson_iter_time_t(&value);
    }
    return report_double(entry, path);
}

/* An alert cannot fire on a series that is absent, so a job that is due and has never run has 0. */
static bool is_due(const bson_t *status, const char *path)
{
    return strcmp(path, "last_verify.at") == 0 ||
           (strcmp(path, "last_purge.at") == 0 && report_has(status, "retain_seconds"));
}

/* Prints the metric's HELP and TYPE lines too, before its first sample. */
static void print_sample(const metric_t *metric, const bson_t *status, const bson_t *entry,
                         bool *has_header)
{
    if (!report_has(entry, metric->path) && !is_due(status, metric->path)) {
        return;
    }
    if (!*has_header) {
        printf("# HELP appshard_%s %s\n# TYPE appshard_%s gauge\n", metric->name, metric->help,
               metric->name);
        *has_header = true;
    }
    printf("appshard_%s", metric->name);
    print_prometheus_label(stdout, "{", "namespace", report_text(status, "namespace"));
    if (metric->label) {
        print_prometheus_label(stdout, ",", metric->label, report_text(entry, "name"));
    }
    printf("} %.15g\n", sample_value(entry, metric->path));
}

static void print_metric(const metric_t *metric)
{
    bool has_header = false;
    bson_iter_t key;
    for (bson_iter_init(&key, reports); bson_iter_next(&key);) {
        bson_t status;
        report_child(reports, bson_iter_key(&key), &status);
        if (!metric->list) {
            print_sample(metric, &status, &status, &has_header);
            continue;
        }
        bson_t entry;
        for (size_t i = 0; report_item(&status, metric->list, i, &entry); i++) {
            print_sample(metric, &status, &entry, &has_header);
        }
    }
}

void prometheus_print(void)
{
    if (!reports) {
        return;
    }
    for (size_t i = 0; i < sizeof METRICS / sizeof METRICS[0]; i++) {
        print_metric(&METRICS[i]);
    }
    bson_destroy(reports);
    reports = NULL;
}
