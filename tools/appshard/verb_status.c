/* appshard status: shows the sizes, the buckets and the history of a collection's tables. */
#include "appshard/cli.h"
#include "appshard/prometheus.h"
#include "appshard/shards.h"

static void print_indexes(const bson_t *report, const char *path, const char *subject,
                          const char *predicate)
{
    const char *name;
    for (size_t i = 0; (name = report_text_item(report, path, i)); i++) {
        printf("Warning: the index %s of %s %s.\n", name, subject, predicate);
    }
}

static void print_index_warnings(const bson_t *status)
{
    bson_t table;
    for (size_t i = 0; report_item(status, "tables", i, &table); i++) {
        const char *name = report_text(&table, "name");
        print_indexes(&table, "missing_indexes", name, "is missing; \"appshard init\" builds it");
        print_indexes(&table, "surplus_indexes", name, "is not wanted; \"appshard init\" drops it");
    }
    print_indexes(status, "unfinished_indexes", report_text(status, "namespace"),
                  "is being built. If its program has died, create it again or drop it");
}

static void print_warnings(const bson_t *status)
{
    const char *namespace = report_text(status, "namespace");
    const int64_t unplaced = report_int(status, "unplaced_documents");
    const int64_t without_rows = report_int(status, "documents_without_rows");
    if (unplaced > 0) {
        printf("\nWarning: %s went around the library, into the plain collection %s,\nwhich no "
               "call reads.\n",
               figure_of(unplaced, "document").text, namespace);
    }
    const int64_t unfinished = report_int(status, "unfinished_documents");
    if (unfinished > 0) {
        printf("\nWarning: the rows of %s are unfinished. A writer is at work on them, or "
               "has died;\nthe next write on %s finishes them.\n",
               figure_of(unfinished, "document").text, namespace);
    }
    if (without_rows > unfinished) {
        printf(
            "\nWarning: the log has %s than a query table has rows. Unless a write is under\nway, "
            "one went around the library, and a find by key misses what it stored.\n",
            figure_of(without_rows, "more document").text);
    }
}

static void print_last_run(const bson_t *status, const char *path, const char *job)
{
    bson_t run;
    if (report_child(status, path, &run)) {
        const bool found_faults = report_has(&run, "clean") && !report_int(&run, "clean");
        printf("The last %s ended at %s%s.\n", job, report_date(&run, "at").text,
               found_faults ? ", and found faults" : "");
    } else {
        printf("No %s has run.\n", job);
    }
}

static void print_upkeep(const bson_t *status)
{
    const char *namespace = report_text(status, "namespace");
    putchar('\n');
    if (report_has(status, "oldest")) {
        printf("The oldest document is from %s%s, %.1f hours ago.\n",
               report_date(status, "oldest.at").text,
               report_int(status, "oldest.exact") ? "" : " or later in that period",
               report_double(status, "oldest.age_seconds") / 3600);
    }
    if (report_has(status, "retain_seconds")) {
        print_last_run(status, "last_purge", "purge");
    }
    print_last_run(status, "last_verify", "verify");
    if (report_int(status, "retired.collections") > 0) {
        printf("Retired collections: %s, with %s. To drop them, run:\n  appshard reshard %s "
               "--clean-up\n",
               figure_count(report_int(status, "retired.collections")).text,
               figure_bytes(report_int(status, "retired.disk_bytes")).text, namespace);
    }
    if (report_has(status, "ttl_indexes.0")) {
        printf("The TTL index %s deletes each document and each row by itself. With period and "
               "retain\nin shard.ini, \"appshard purge\" does that far more cheaply, and the index "
               "can go.\n",
               report_text(status, "ttl_indexes.0"));
    }
    if (report_has(status, "view_complete") && !report_int(status, "view_complete")) {
        printf("Warning: the view %s is absent or fails. Run \"appshard init\", and see "
               "that\nmax_union allows for all collections of the log.\n",
               namespace);
    }
}

static void print_outside_layout(const bson_t *status)
{
    const char *namespace = report_text(status, "namespace");
    if (report_has(status, "config_difference")) {
        printf("Warning: shard.ini does not give the stored layout (%s).\n",
               report_text(status, "config_difference"));
    }
    if (report_int(status, "leaving_collections") > 0) {
        printf("The next purge will drop %s, which the last one left to its readers.\n",
               figure_of(report_int(status, "leaving_collections"), "expired collection").text);
    }
    const char *name;
    for (size_t i = 0; (name = report_text_item(status, "unknown", i)); i++) {
        printf("Warning: %s holds documents that are no part of the log, as after a restore.\n",
               name);
    }
    if (report_has(status, "unknown.0")) {
        printf("To have them back, run: appshard repair %s --take-back\n", namespace);
    }
}

static const char *state_in_words(const bson_t *status)
{
    if (report_int(status, "plain")) {
        return " (one plain collection, until \"appshard adopt\")";
    }
    return report_int(status, "recorded") ? "" : " (nothing is stored yet)";
}

static void print_history(const bson_t *status)
{
    bson_t entry;
    for (size_t i = 0; report_item(status, "history", i, &entry); i++) {
        printf("%s  %s  %s %s\n", i == 0 ? "\nHistory\n" : "", report_date(&entry, "at").text,
               report_text(&entry, "job"), report_text(&entry, "step"));
    }
    if (report_has(status, "reshard")) {
        printf("A run of %s has not finished. It was last %s, with %s copied.\n",
               report_text(status, "reshard.job"), report_text(status, "reshard.phase"),
               figure_of(report_int(status, "reshard.copied"), "document").text);
    }
}

static void print_status(const bson_t *status)
{
    bson_t table;
    printf("%s%s\n\n", report_text(status, "namespace"), state_in_words(status));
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
        printf("\nThe server has %s, and with its present collections may need %s of its "
               "%s open files.\n",
               figure_of(report_int(status, "server.connections"), "connection").text,
               figure_count(report_int(status, "server.open_files")).text,
               figure_count(report_int(status, "server.open_files_limit")).text);
    }
    print_shards(status);
    print_upkeep(status);
    print_outside_layout(status);
    print_index_warnings(status);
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
    .help = "Shows the server's counts for each table, a histogram of its buckets, the oldest "
            "document,\n"
            "the last purge and verify, retired collections, and what went around the library.\n\n"
            "  --prometheus  the figures in Prometheus's text format\n\n"
            "Example:\n  appshard status clicks --json\n",
    .options = TAKES(OPTION_PROMETHEUS),
    .min_arguments = 0,
    .max_arguments = 1,
    .run = status,
};
