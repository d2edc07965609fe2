#include "appshard/input_file.h"

#include "appshard/analysis_report.h"
#include "terminal/report.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

enum { DEFAULT_SAMPLE = 100000 };

typedef struct {
    cli_t *cli;
    appshard_analysis_t *analysis;
    int64_t sample;
    int64_t documents; /* that the sample stands for; 0 if all were offered */
    char *namespace;
} study_t;

static exit_code_t start(study_t *study)
{
    cli_t *cli = study->cli;
    bson_t opts = BSON_INITIALIZER;
    bson_t keys = BSON_INITIALIZER;
    for (int i = 1; i < cli->argument_count; i++) {
        char index[16];
        bson_snprintf(index, sizeof index, "%d", i - 1);
        BSON_APPEND_UTF8(&keys, index, cli->arguments[i]);
    }
    BSON_APPEND_ARRAY(&opts, "keys", &keys);
    bson_destroy(&keys);
    exit_code_t code = cli_append_count(cli, &opts, "buckets", OPTION_BUCKETS);
    code = code == EXIT_OK ? cli_append_count(cli, &opts, "sample", OPTION_SAMPLE) : code;
    bson_error_t error;
    study->sample = report_has(&opts, "sample") ? report_count(&opts, "sample") : DEFAULT_SAMPLE;
    study->analysis = code == EXIT_OK ? appshard_analysis_new(&opts, &error) : NULL;
    bson_destroy(&opts);
    return code != EXIT_OK || study->analysis ? code
                                              : cli_fail(cli, EXIT_USAGE, "%s", error_text(&error));
}

/* Only what the sample wants is parsed. */
static exit_code_t read_file(study_t *study, const char *path, bool are_filters)
{
    cli_t *cli = study->cli;
    input_file_t input;
    exit_code_t code = input_open(cli, path, !are_filters, &input);
    if (code != EXIT_OK) {
        return code;
    }
    record_t record;
    bson_error_t error;
    for (uint64_t count = 1; code == EXIT_OK && reader_next(&input.reader, &record); count++) {
        input_show_progress(cli, &input, "reading", count);
        if (!record.problem && !are_filters && !appshard_analysis_offer(study->analysis)) {
            continue;
        }
        if (!reader_parse(&input.reader, &record)) {
            code = input_fail(cli, &input, record.number, record.problem);
        } else if (!are_filters) {
            appshard_analysis_add(study->analysis, record.doc);
        } else if (!appshard_analysis_add_filter(study->analysis, record.doc, &error)) {
            code = input_fail(cli, &input, record.number, error_text(&error));
        }
    }
    const source_t *source = &input.reader.source;
    code = code == EXIT_OK && source->error.domain != 0
               ? input_fail(cli, &input, source->line, source->error.message)
               : code;
    input_close(cli, &input);
    return code;
}

/* A split log has no order of its own, but ids mostly rise. */
static bool is_split(const cli_t *cli)
{
    bson_t *command = BCON_NEW("find", BCON_UTF8(cli->name));
    bson_t plan;
    const bool split =
        appshard_explain(cli->shard, cli->client, cli->database, command, NULL, &plan, NULL) &&
        strcmp(report_text(&plan, "routing"), "unsplit") != 0;
    bson_destroy(&plan);
    bson_destroy(command);
    return split;
}

/* The server picks the sample in one pass, which keeps the order of insertion. */
static exit_code_t read_documents(study_t *study)
{
    cli_t *cli = study->cli;
    bson_error_t error;
    const int64_t count =
        appshard_collection_estimated_document_count(cli->collection, NULL, NULL, NULL, &error);
    if (count < 0) {
        return cli_fail_with(cli, &error);
    }
    study->documents = count > study->sample ? count : 0;
    bson_t *pipeline = BCON_NEW(
        "0", "{", "$match", "{", "$sampleRate",
        BCON_DOUBLE(study->documents ? (double)study->sample / (double)count : 1), "}", "}");
    if (is_split(cli)) {
        BCON_APPEND(pipeline, "1", "{", "$sort", "{", "_id", BCON_INT32(1), "}", "}");
    }
    bson_t *opts = BCON_NEW("batchSize", BCON_INT32(2000), "allowDiskUse", BCON_BOOL(true));
    appshard_cursor_t *cursor =
        appshard_collection_aggregate(cli->collection, MONGOC_QUERY_NONE, pipeline, opts, NULL);
    const bson_t *doc;
    for (int64_t done = 0; appshard_cursor_next(cursor, &doc); done++) {
        progress_draw(&cli->progress, "sampling", done, BSON_MIN(count, study->sample), NULL);
        if (appshard_analysis_offer(study->analysis)) {
            appshard_analysis_add(study->analysis, doc);
        }
    }
    const exit_code_t code =
        appshard_cursor_error(cursor, &error) ? cli_fail_with(cli, &error) : EXIT_OK;
    appshard_cursor_destroy(cursor);
    bson_destroy(opts);
    bson_destroy(pipeline);
    return code;
}

static exit_code_t read_collection(study_t *study)
{
    cli_t *cli = study->cli;
    const exit_code_t code = cli_open_any(cli);
    if (code != EXIT_OK) {
        return code;
    }
    study->namespace = bson_strdup_printf("%s.%s", cli->database, cli->name);
    return read_documents(study);
}

static bool names_a_file(const char *source)
{
    static const char *const ENDINGS = "json, jsonl, ndjson, bson, csv, tsv";
    const char *dot = strrchr(source, '.');
    struct stat facts;
    return strcmp(source, "-") == 0 || strchr(source, '/') ||
           (stat(source, &facts) == 0 && !S_ISDIR(facts.st_mode)) ||
           (dot && list_has(ENDINGS, dot + 1, strlen(dot + 1)));
}

static exit_code_t write_page(cli_t *cli, const bson_t *report)
{
    const char *path = cli->options[OPTION_HTML];
    FILE *page = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (page) {
        analysis_write_html(page, cli->arguments[0], report);
    }
    if (!page || ferror(page) || (page != stdout && fclose(page) != 0)) {
        return cli_fail(cli, EXIT_USAGE, "cannot write %s: %s", path, strerror(errno));
    }
    return page == stdout ? EXIT_OK : cli_fail(cli, EXIT_OK, "wrote %s", path);
}

static exit_code_t conclude(const study_t *study)
{
    cli_t *cli = study->cli;
    bson_t report;
    appshard_analysis_report(study->analysis, study->documents, study->namespace, &report);
    if (report_count(&report, "sampled") == 0) {
        bson_destroy(&report);
        return cli_fail(cli, EXIT_INPUT, "%s has no documents", cli->arguments[0]);
    }
    if (!cli->options[OPTION_HTML]) {
        return cli_report(cli, true, &report, NULL, analysis_print);
    }
    const exit_code_t code = write_page(cli, &report);
    bson_destroy(&report);
    return code;
}

static bool is_same_file(const char *left, const char *right)
{
    struct stat a;
    struct stat b;
    return left && right && stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static exit_code_t analyze(cli_t *cli)
{
    const char *page = cli->options[OPTION_HTML];
    if (page && (cli->options[OPTION_JSON] || is_same_file(page, cli->arguments[0]) ||
                 is_same_file(page, cli->options[OPTION_FILTERS]))) {
        return cli_fail(cli, EXIT_USAGE,
                        "--html takes a file of its own, and does not go with --json");
    }
    study_t study = {.cli = cli};
    exit_code_t code = start(&study);
    if (code == EXIT_OK && cli->options[OPTION_FILTERS]) {
        code = read_file(&study, cli->options[OPTION_FILTERS], true);
    }
    if (code == EXIT_OK) {
        code = names_a_file(cli->arguments[0]) ? read_file(&study, cli->arguments[0], false)
                                               : read_collection(&study);
    }
    code = code == EXIT_OK ? conclude(&study) : code;
    appshard_analysis_destroy(study.analysis);
    bson_free(study.namespace);
    return code;
}

const verb_t VERB_ANALYZE = {
    "analyze",
    "FILE|COLLECTION KEY...",
    "tell how well each candidate key would spread the data",
    "Samples a file, which needs no server, or any collection, listed or not. For each key it "
    "shows\n"
    "the values, the spread under char-sum, xxh3 and ranges, a verdict and the section for "
    "shard.ini.\n"
    "A compound key is one argument, such as 'region, uid'.\n\n"
    "  --filters FILE   JSON Lines of the program's filters; adds the share that would be "
    "targeted\n"
    "  --buckets N      256 by default\n"
    "  --sample N       100000 by default\n"
    "  --html FILE      the report as one page\n" INPUT_HELP "\n"
    "Example:\n  appshard analyze clicks.jsonl uid ad_id 'country, uid'\n",
    INPUT_OPTIONS | TAKES(OPTION_FILTERS) | TAKES(OPTION_BUCKETS) | TAKES(OPTION_SAMPLE) |
        TAKES(OPTION_HTML),
    2,
    INT_MAX,
    analyze,
};
