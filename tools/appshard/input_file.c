/* Opens a verb's input file as the command line asks, and reports on its progress and problems. */
#include "appshard/input_file.h"

#include "input/dates.h"
#include "terminal/report.h"

#include <errno.h>
#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>

enum { RECORDS_PER_REDRAW = 1024 };

static bool is_format(const char *word)
{
    return strcasecmp(word, "json") == 0 || strcasecmp(word, "bson") == 0 ||
           strcasecmp(word, "csv") == 0 || strcasecmp(word, "tsv") == 0;
}

/* The format that a file's extension gives, or NULL to leave it to the first bytes. */
static const char *format_by_extension(const char *path)
{
    static const struct {
        const char *pattern;
        const char *format;
    } EXTENSIONS[] = {{"*.@(json|jsonl|ndjson)?(.gz)", "json"}, {"*.bson?(.gz)", "bson"}};
    for (size_t i = 0; path && i < sizeof EXTENSIONS / sizeof EXTENSIONS[0]; i++) {
        if (fnmatch(EXTENSIONS[i].pattern, path, FNM_CASEFOLD | FNM_EXTMATCH) == 0) {
            return EXTENSIONS[i].format;
        }
    }
    return NULL;
}

static exit_code_t read_quotes(cli_t *cli, quotes_t *quotes)
{
    const char *word = cli->options[OPTION_QUOTES];
    if (!word) {
        *quotes = QUOTES_CHECKED;
    } else if (strcmp(word, "standard") == 0) {
        *quotes = QUOTES_STANDARD;
    } else if (strcmp(word, "literal") == 0) {
        *quotes = QUOTES_LITERAL;
    } else {
        return cli_fail(cli, EXIT_USAGE, "--quotes takes standard or literal");
    }
    return EXIT_OK;
}

static exit_code_t check_options(cli_t *cli, const reader_options_t *options)
{
    if (options->format && !is_format(options->format)) {
        return cli_fail(cli, EXIT_USAGE, "--format takes json, bson, csv or tsv");
    }
    if (options->date_format && !options->date_fields) {
        return cli_fail(cli, EXIT_USAGE, "--date-format needs --dates, which names the fields");
    }
    const char *problem = options->date_format ? date_format_problem(options->date_format) : NULL;
    if (problem) {
        return cli_fail(cli, EXIT_INPUT, "--date-format: %s", problem);
    }
    return EXIT_OK;
}

static exit_code_t read_options(cli_t *cli, const char *path, reader_options_t *options)
{
    const char *format = cli->options[OPTION_FORMAT];
    bson_t holder = BSON_INITIALIZER;
    exit_code_t code = cli_append_count(cli, &holder, "lines", OPTION_SKIP_LINES);
    *options = (reader_options_t){
        .format = format ? format : format_by_extension(path),
        .encoding = cli->options[OPTION_ENCODING],
        .text_fields = cli->options[OPTION_TEXT],
        .date_fields = cli->options[OPTION_DATES],
        .date_format = cli->options[OPTION_DATE_FORMAT],
        .columns = cli->options[OPTION_COLUMNS],
        .skipped_lines = report_int(&holder, "lines"),
    };
    bson_destroy(&holder);
    if (code == EXIT_OK) {
        code = read_quotes(cli, &options->quotes);
    }
    if (code != EXIT_OK) {
        return code;
    }
    return check_options(cli, options);
}

static int64_t regular_file_size(FILE *file)
{
    struct stat file_info;
    if (fstat(fileno(file), &file_info) != 0 || !S_ISREG(file_info.st_mode)) {
        return -1;
    }
    return file_info.st_size;
}

static void show_warning(cli_t *cli, input_file_t *input)
{
    if (input->reader.warning) {
        cli_notice(cli, "warning: %s: %s", input->name, input->reader.warning);
        bson_free(input->reader.warning);
        input->reader.warning = NULL;
    }
}

exit_code_t input_open(cli_t *cli, const char *path, bool with_options, input_file_t *input)
{
    reader_options_t options = {.format = "json"};
    if (with_options) {
        const exit_code_t code = read_options(cli, path, &options);
        if (code != EXIT_OK) {
            return code;
        }
    }
    if (!path || strcmp(path, "-") == 0) {
        *input = (input_file_t){.name = "standard input", .file = stdin};
    } else {
        *input = (input_file_t){.name = path, .file = fopen(path, "rbe")};
    }
    if (!input->file) {
        return cli_fail(cli, EXIT_INPUT, "cannot read %s: %s", input->name, strerror(errno));
    }
    input->size = regular_file_size(input->file);
    reader_open(&input->reader, input->file, &options);
    show_warning(cli, input);
    return EXIT_OK;
}

void input_close(cli_t *cli, input_file_t *input)
{
    show_warning(cli, input);
    reader_close(&input->reader);
    fclose(input->file);
}

void input_show_progress(cli_t *cli, const input_file_t *input, const char *step, uint64_t records)
{
    if (records % RECORDS_PER_REDRAW == 1) {
        progress_draw(&cli->progress, step, input->reader.source.bytes_read, input->size,
                      figure_of((int64_t)records, "document").text);
    }
}

exit_code_t input_fail(cli_t *cli, const input_file_t *input, uint64_t number, const char *problem)
{
    return cli_fail(cli, EXIT_INPUT, "%s: %s %" PRIu64 ": %s", input->name, input->reader.unit,
                    number, problem);
}

static exit_code_t visit_records(cli_t *cli, input_file_t *input, record_fn visit, void *context)
{
    input_record_t record;
    for (uint64_t count = 1; reader_next(&input->reader, &record); count++) {
        input_show_progress(cli, input, "reading", count);
        const exit_code_t code = visit(cli, input, &record, context);
        if (code != EXIT_OK) {
            return code;
        }
    }
    const source_t *source = &input->reader.source;
    if (source_has_failed(source)) {
        return input_fail(cli, input, source->line, source->error.message);
    }
    return EXIT_OK;
}

exit_code_t input_read_each(cli_t *cli, const char *path, bool with_options, record_fn visit,
                            void *context)
{
    input_file_t input;
    exit_code_t code = input_open(cli, path, with_options, &input);
    if (code != EXIT_OK) {
        return code;
    }
    code = visit_records(cli, &input, visit, context);
    input_close(cli, &input);
    return code;
}
