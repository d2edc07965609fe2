/* appshard status: shows the sizes, the buckets and the history of a collection's tables. */
#include "appshard/cli.h"
#include "appshard/prometheus.h"
#include "appshard/shards.h"

static void print_warnings(const bson_t *status)
{
    const char *namespace = report_text(status, "namespace");
    const int64_t unplaced = report_int(status, "unplaced_documents");
    const int64_t without_rows = report_int(status, "documents_without_rows");
    if (unplaced > 0) {
        printf("\nWarning: %s documents went around the library. They lie in the plain collection "
               "%s,\nwhere no call finds them.\n",
               figure_count(unplaced).text, namespace);
    }
    const int64_t unfinished = report_int(status, "unfinished_documents");
    if (unfinished > 0) {
        printf(
            "\nWarning: the rows of %s documents are unfinished. A writer is at work on them, or "
            "has died;\nthe next write on %s finishes them.\n",
            figure_count(unfinished).text, namespace);
    }
    if (without_rows > unfinished) {
        printf("\nWarning: the log has %s more documents than a query table has rows. Unless they "
               "are being\nwritten just now, they went around the library, and a find by key "
               "misses them.\n",
               figure_count(without_rows).text);
    }
}

static void print_history(const bson_t *status)
{
    bson_t entry;
    for (size_t i = 0; report_item(status, "history", i, &entry); i++) {
        printf("%s  %s  %s %s\n", i == 0 ? "\nHistory\n" : "", report_date(&entry, "at").text,
               report_text(&entry, "job"), report_text(&entry, "step"));
    }
    if (report_has(status, "reshard")) {
        printf("A run has not finished. It was last %s, with %s documents copied.\n",
               report_text(status, "reshard.phase"),
               figure_count(report_int(status, "reshard.copied")).text);
    }
}

static void print_status(const bson_t *status)
{
    bson_t table;
    printf("%s%s\n\n", report_text(status, "namespace"),
           report_int(status, "recorded") ? "" : " (nothing is stored yet)");
    printf("  %-28s %11s %13s %10s %10s %10s\n", "table", "collections", "documents", "data",
           "on disk", "indexes");
    for (size_t i = 0; report_item(status, "tables", i, &table); i++) {
        printf("  %-28s %11s %13s %10s %10s %10s\n", report_text(&table, "name"),
               figure_count(report_int(&table, "collections")).text,
               figure_count(report_int(&table, "documents")).text,
               figure_bytes(report_int(&table, "data_bytes")).text,
               figure_bytes(report_int(&table, "disk_bytes")).text,
               figure_bytes(report_int(&table, "index_bytes")).text);
    }
    for (size_t i = 0; report_item(status, "tables", i, &table); i++) {
        if (report_has(&table, "buckets")) {
            printf("\nDocuments in each bucket of %s\n", report_text(&table, "name"));
            report_chart(&table, "buckets");
        }
    }
    if (report_has(status, "server.open_files")) {
        printf("\nThe server has %s connections, and may need %s of its %s open files.\n",
               figure_count(report_int(status, "server.connections")).text,
               figure_count(report_int(status, "server.open_files")).text,
               figure_count(report_int(status, "server.open_files_limit")).text);
    }
    print_shards(status);
    print_history(status);
    print_warnings(status);
}

static exit_code_t status_of_one(cli_t *cli)
{
    if (cli->options[OPTION_PROMETHEUS]) {
        return cli_run_job(cli, appshard_admin_status, prometheus_add);
    }
    return cli_run_job(cli, appshard_admin_status, print_status);
}

static exit_code_t status(cli_t *cli)
{
    if (cli->options[OPTION_PROMETHEUS] && cli->options[OPTION_JSON]) {
        return cli_fail(cli, EXIT_USAGE, "give either --json or --prometheus");
    }
    const exit_code_t code = cli_each_collection(cli, status_of_one);
    prometheus_print();
    return code;
}

const verb_t VERB_STATUS = {
    .name = "status",
    .arguments = "[COLLECTION]",
    .summary = "show documents and bytes for each table, and the buckets' spread",
    .help =
        "Shows documents and bytes for each table, a histogram of its buckets, and any documents "
        "that\n"
        "went around the library. The figures are the server's own counts; no document is read.\n\n"
        "  --prometheus  the figures in Prometheus's text format\n\n"
        "Example:\n  appshard status clicks --json\n",
    .options = TAKES(OPTION_PROMETHEUS),
    .min_arguments = 0,
    .max_arguments = 1,
    .run = status,
};
