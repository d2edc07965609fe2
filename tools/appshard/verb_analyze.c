/* appshard analyze: samples a file or a collection, and judges candidate keys on the sample. */
#include "appshard/input_file.h"

#include "appshard/analysis_report.h"
#include "appshard/queries.h"
#include "input/comma_list.h"
#include "terminal/report.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

enum { DEFAULT_SAMPLE_SIZE = 100000, SAMPLE_BATCH_SIZE = 2000 };

typedef struct {
    cli_t *cli;
    appshard_analysis_t *analysis;
    int64_t sample_size;
    int64_t documents; /* how many the sample stands for; 0 if all were offered */
} analyze_t;

/* The candidate keys are the arguments after the source. */
static void append_keys(const cli_t *cli, bson_t *opts)
{
    bson_t keys = BSON_INITIALIZER;
    for (int i = 1; i < cli->argument_count; i++) {
        char index[16];
        bson_snprintf(index, sizeof index, "%d", i - 1);
        BSON_APPEND_UTF8(&keys, index, cli->arguments[i]);
    }
    BSON_APPEND_ARRAY(opts, "keys", &keys);
    bson_destroy(&keys);
}

static exit_code_t create_analysis(analyze_t *job, const bson_t *opts)
{
    bson_error_t error;
    job->sample_size =
        report_has(opts, "sample") ? report_int(opts, "sample") : DEFAULT_SAMPLE_SIZE;
    job->analysis = appshard_analysis_new(opts, &error);
    if (!job->analysis) {
        return cli_fail(job->cli, EXIT_USAGE, "%s", error_text(&error));
    }
    return EXIT_OK;
}

static exit_code_t start_analysis(analyze_t *job)
{
    cli_t *cli = job->cli;
    bson_t opts = BSON_INITIALIZER;
    append_keys(cli, &opts);
    exit_code_t code = cli_append_count(cli, &opts, "buckets", OPTION_BUCKETS);
    if (code == EXIT_OK) {
        code = cli_append_count(cli, &opts, "sample", OPTION_SAMPLE);
    }
    if (code == EXIT_OK) {
        code = queries_append_options(cli, &opts);
    }
    if (code == EXIT_OK) {
        code = create_analysis(job, &opts);
    }
    bson_destroy(&opts);
    return code;
}

/* A table's row or a dump's document is parsed only if the sample wants it. A
 * record that is already known to be bad fails whether it is wanted or not. */
static exit_code_t add_document(cli_t *cli, input_file_t *input, input_record_t *record,
                                void *analysis)
{
    if (record->problem) {
        return input_fail(cli, input, record->number, record->problem);
    }
    if (!appshard_analysis_offer(analysis)) {
        return EXIT_OK;
    }
    if (!reader_parse(&input->reader, record)) {
        return input_fail(cli, input, record->number, record->problem);
    }
    appshard_analysis_add(analysis, record->doc);
    return EXIT_OK;
}

static exit_code_t add_filter(cli_t *cli, input_file_t *input, input_record_t *record,
                              void *analysis)
{
    if (!reader_parse(&input->reader, record)) {
        return input_fail(cli, input, record->number, record->problem);
    }
    bson_error_t error;
    if (!appshard_analysis_add_filter(analysis, record->doc, &error)) {
        return input_fail(cli, input, record->number, error_text(&error));
    }
    return EXIT_OK;
}

static bool is_split(const cli_t *cli)
{
    bson_t *command = BCON_NEW("find", BCON_UTF8(cli->name));
    bson_t plan;
    const bool explained =
        appshard_explain(cli->router, cli->client, cli->database, command, NULL, &plan, NULL);
    const bool split = explained && strcmp(report_text(&plan, "routing"), "unsplit") != 0;
    bson_destroy(&plan);
    bson_destroy(command);
    return split;
}

/* The analysis needs the documents in their order of insertion. $sampleRate picks them in one pass,
 * which keeps that order within a collection. A split log has no order across its collections, so
 * it is sorted by _id, since ids mostly rise. */
static bson_t *sampling_pipeline(const cli_t *cli, double rate)
{
    bson_t *pipeline =
        BCON_NEW("0", "{", "$match", "{", "$sampleRate", BCON_DOUBLE(rate), "}", "}");
    if (is_split(cli)) {
        BCON_APPEND(pipeline, "1", "{", "$sort", "{", "_id", BCON_INT32(1), "}", "}");
    }
    return pipeline;
}

static exit_code_t sample_collection(analyze_t *job)
{
    cli_t *cli = job->cli;
    bson_error_t error;
    const int64_t count =
        appshard_collection_estimated_document_count(cli->collection, NULL, NULL, NULL, &error);
    if (count < 0) {
        return cli_fail_with(cli, &error);
    }
    double rate = 1;
    if (count > job->sample_size) {
        job->documents = count;
        rate = (double)job->sample_size / (double)count;
    }
    bson_t *pipeline = sampling_pipeline(cli, rate);
    bson_t *opts =
        BCON_NEW("batchSize", BCON_INT32(SAMPLE_BATCH_SIZE), "allowDiskUse", BCON_BOOL(true));
    appshard_cursor_t *cursor =
        appshard_collection_aggregate(cli->collection, MONGOC_QUERY_NONE, pipeline, opts, NULL);
    const bson_t *doc;
    for (int64_t done = 0; appshard_cursor_next(cursor, &doc); done++) {
        progress_draw(&cli->progress, "sampling", done, BSON_MIN(count, job->sample_size), NULL);
        if (appshard_analysis_offer(job->analysis)) {
            appshard_analysis_add(job->analysis, doc);
        }
    }
    exit_code_t code = EXIT_OK;
    if (appshard_cursor_error(cursor, &error)) {
        code = cli_fail_with(cli, &error);
    }
    appshard_cursor_destroy(cursor);
    bson_destroy(opts);
    bson_destroy(pipeline);
    return code;
}

/* A file's name can look like a namespace. One with a known extension counts as a file even if it
 * does not exist, so that the error is about the file. */
static bool names_a_file(const char *source)
{
    static const char *const EXTENSIONS = "json, jsonl, ndjson, bson, csv, tsv";
    const char *dot = strrchr(source, '.');
    struct stat file_info;
    return strcmp(source, "-") == 0 || strchr(source, '/') ||
           (stat(source, &file_info) == 0 && !S_ISDIR(file_info.st_mode)) ||
           (dot && comma_list_has(EXTENSIONS, dot + 1, strlen(dot + 1)));
}

static exit_code_t read_documents(analyze_t *job)
{
    const char *source = job->cli->arguments[0];
    if (names_a_file(source)) {
        return input_read_each(job->cli, source, true, add_document, job->analysis);
    }
    const exit_code_t code = cli_open_any(job->cli);
    if (code != EXIT_OK) {
        return code;
    }
    return sample_collection(job);
}

static exit_code_t fail_to_write(cli_t *cli, const char *path)
{
    return cli_fail(cli, EXIT_USAGE, "cannot write %s: %s", path, strerror(errno));
}

static exit_code_t write_page(cli_t *cli, const bson_t *report)
{
    const char *path = cli->options[OPTION_HTML];
    FILE *page = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (!page) {
        return fail_to_write(cli, path);
    }
    analysis_write_html(page, cli->arguments[0], report);
    if (ferror(page)) {
        return fail_to_write(cli, path);
    }
    if (page == stdout) {
        return EXIT_OK;
    }
    if (fclose(page) != 0) {
        return fail_to_write(cli, path);
    }
    cli_notice(cli, "wrote %s", path);
    return EXIT_OK;
}

static exit_code_t report_analysis(const analyze_t *job)
{
    cli_t *cli = job->cli;
    bson_t report;
    /* For a file no collection has been opened, so the namespace is NULL. */
    appshard_analysis_report(job->analysis, job->documents, cli->namespace, &report);
    if (report_int(&report, "sampled") == 0) {
        bson_destroy(&report);
        return cli_fail(cli, EXIT_INPUT, "%s has no documents", cli->arguments[0]);
    }
    if (!cli->options[OPTION_HTML]) {
        const bool has_keys = cli->argument_count > 1;
        return cli_report(cli, true, &report, NULL,
                          has_keys ? analysis_print : analysis_print_proposal);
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

static exit_code_t check_usage(cli_t *cli)
{
    const char *const *options = cli->options;
    const char *page = options[OPTION_HTML];
    if (page && (options[OPTION_JSON] || is_same_file(page, cli->arguments[0]) ||
                 is_same_file(page, options[OPTION_FILTERS]) ||
                 is_same_file(page, options[OPTION_QUERIES]))) {
        return cli_fail(cli, EXIT_USAGE,
                        "--html takes a file of its own, and does not go with --json");
    }
    const bool has_queries = options[OPTION_QUERIES] || options[OPTION_PROFILE];
    if (!has_queries && cli->argument_count < 2) {
        return cli_fail(cli, EXIT_USAGE,
                        "give keys to judge, or --queries or --profile for a whole layout");
    }
    if (!has_queries && (options[OPTION_RETAIN] || options[OPTION_TIME_FIELD])) {
        return cli_fail(cli, EXIT_USAGE, "--retain and --time-field need --queries or --profile");
    }
    if (options[OPTION_PROFILE] && names_a_file(cli->arguments[0])) {
        return cli_fail(cli, EXIT_USAGE, "--profile needs a collection, and not a file");
    }
    return EXIT_OK;
}

static exit_code_t analyze(cli_t *cli)
{
    analyze_t job = {.cli = cli};
    exit_code_t code = check_usage(cli);
    if (code == EXIT_OK) {
        code = start_analysis(&job);
    }
    if (code == EXIT_OK && cli->options[OPTION_FILTERS]) {
        code = input_read_each(cli, cli->options[OPTION_FILTERS], false, add_filter, job.analysis);
    }
    if (code == EXIT_OK) {
        code = read_documents(&job);
    }
    if (code == EXIT_OK) {
        code = report_analysis(&job);
    }
    appshard_analysis_destroy(job.analysis);
    return code;
}

const verb_t VERB_ANALYZE = {
    .name = "analyze",
    .arguments = "FILE|COLLECTION [KEY...]",
    .summary = "propose a layout, or tell how well each key would spread the data",
    .help = "Samples a file, which needs no server, or any collection, listed or not. From the "
            "program's\n"
            "queries it proposes a whole shard.ini. For each KEY it shows the values, the spread "
            "under\n"
            "char-sum, xxh3 and ranges, and a verdict. A compound key is one argument: 'region, "
            "uid'.\n\n"
            "  --queries FILE   JSON Lines of {filter, sort, projection}, one for each query\n"
            "  --profile        take the queries from the server's profiler\n"
            "  --retain TIME    how long documents are kept, such as 2d\n"
            "  --time-field F   the date by which they expire, where there are several\n"
            "  --filters FILE   JSON Lines of filters; adds the share that each KEY would target\n"
            "  --buckets N      256 by default\n"
            "  --sample N       100000 by default\n"
            "  --html FILE      the report as one page\n" INPUT_HELP "\n"
            "Examples:\n  appshard analyze clicklog.clicks --queries queries.jsonl --retain 2d\n"
            "  appshard analyze clicks.jsonl uid ad_id 'country, uid'\n",
    .options = INPUT_OPTIONS | TAKES(OPTION_FILTERS) | TAKES(OPTION_BUCKETS) |
               TAKES(OPTION_SAMPLE) | TAKES(OPTION_HTML) | TAKES(OPTION_QUERIES) |
               TAKES(OPTION_PROFILE) | TAKES(OPTION_RETAIN) | TAKES(OPTION_TIME_FIELD),
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = analyze,
};
