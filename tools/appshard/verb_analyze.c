/* appshard analyze: samples a file or a collection, and judges candidate keys on the sample. */
#include "appshard/input_file.h"

#include "appshard/analysis_report.h"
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
    char *namespace;   /* for the proposed section; NULL for a file */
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
        code = create_analysis(job, &opts);
    }
    bson_destroy(&opts);
    return code;
}

/* Parsing is the costly part of reading, so only the documents that the sample wants are parsed. A
 * record that is already known to be bad fails whether it is wanted or not. */
static exit_code_t add_document(analyze_t *job, input_file_t *input, input_record_t *record)
{
    if (record->problem) {
        return input_fail(job->cli, input, record->number, record->problem);
    }
    if (!appshard_analysis_offer(job->analysis)) {
        return EXIT_OK;
    }
    if (!reader_parse(&input->reader, record)) {
        return input_fail(job->cli, input, record->number, record->problem);
    }
    appshard_analysis_add(job->analysis, record->doc);
    return EXIT_OK;
}

static exit_code_t add_filter(analyze_t *job, input_file_t *input, input_record_t *record)
{
    if (!reader_parse(&input->reader, record)) {
        return input_fail(job->cli, input, record->number, record->problem);
    }
    bson_error_t error;
    if (!appshard_analysis_add_filter(job->analysis, record->doc, &error)) {
        return input_fail(job->cli, input, record->number, error_text(&error));
    }
    return EXIT_OK;
}

typedef exit_code_t (*add_fn)(analyze_t *job, input_file_t *input, input_record_t *record);

static exit_code_t add_records(analyze_t *job, input_file_t *input, add_fn add)
{
    input_record_t record;
    for (uint64_t count = 1; reader_next(&input->reader, &record); count++) {
        input_show_progress(job->cli, input, "reading", count);
        const exit_code_t code = add(job, input, &record);
        if (code != EXIT_OK) {
            return code;
        }
    }
    const source_t *source = &input->reader.source;
    if (source_has_failed(source)) {
        return input_fail(job->cli, input, source->line, source->error.message);
    }
    return EXIT_OK;
}

/* `with_options` is that of input_open(). */
static exit_code_t read_file(analyze_t *job, const char *path, bool with_options, add_fn add)
{
    input_file_t input;
    exit_code_t code = input_open(job->cli, path, with_options, &input);
    if (code != EXIT_OK) {
        return code;
    }
    code = add_records(job, &input, add);
    input_close(job->cli, &input);
    return code;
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

static exit_code_t read_collection(analyze_t *job)
{
    cli_t *cli = job->cli;
    const exit_code_t code = cli_open_any(cli);
    if (code != EXIT_OK) {
        return code;
    }
    job->namespace = bson_strdup_printf("%s.%s", cli->database, cli->name);
    return sample_collection(job);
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
        return read_file(job, source, true, add_document);
    }
    return read_collection(job);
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
    appshard_analysis_report(job->analysis, job->documents, job->namespace, &report);
    if (report_int(&report, "sampled") == 0) {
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
    analyze_t job = {.cli = cli};
    exit_code_t code = start_analysis(&job);
    if (code == EXIT_OK && cli->options[OPTION_FILTERS]) {
        code = read_file(&job, cli->options[OPTION_FILTERS], false, add_filter);
    }
    if (code == EXIT_OK) {
        code = read_documents(&job);
    }
    if (code == EXIT_OK) {
        code = report_analysis(&job);
    }
    appshard_analysis_destroy(job.analysis);
    bson_free(job.namespace);
    return code;
}

const verb_t VERB_ANALYZE = {
    .name = "analyze",
    .arguments = "FILE|COLLECTION KEY...",
    .summary = "tell how well each candidate key would spread the data",
    .help = "Samples a file, which needs no server, or any collection, listed or not. For each key "
            "it shows\n"
            "the values, the spread under char-sum, xxh3 and ranges, a verdict and the section for "
            "shard.ini.\n"
            "A compound key is one argument, such as 'region, uid'.\n\n"
            "  --filters FILE   JSON Lines of the program's filters; adds the share that would be "
            "targeted\n"
            "  --buckets N      256 by default\n"
            "  --sample N       100000 by default\n"
            "  --html FILE      the report as one page\n" INPUT_HELP "\n"
            "Example:\n  appshard analyze clicks.jsonl uid ad_id 'country, uid'\n",
    .options = INPUT_OPTIONS | TAKES(OPTION_FILTERS) | TAKES(OPTION_BUCKETS) |
               TAKES(OPTION_SAMPLE) | TAKES(OPTION_HTML),
    .min_arguments = 2,
    .max_arguments = INT_MAX,
    .run = analyze,
};
