#include "appshard/input_file.h"

#include "terminal/report.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

static bool is_format(const char *word)
{
    return strcasecmp(word, "json") == 0 || strcasecmp(word, "bson") == 0 ||
           strcasecmp(word, "csv") == 0 || strcasecmp(word, "tsv") == 0;
}

static exit_code_t read_options(cli_t *cli, const char *path, reader_options_t *options)
{
    const char *ending = path ? strrchr(path, '.') : NULL;
    bson_t count = BSON_INITIALIZER;
    const exit_code_t code = cli_append_count(cli, &count, "lines", OPTION_SKIP_LINES);
    *options = (reader_options_t){cli->options[OPTION_FORMAT], cli->options[OPTION_ENCODING],
                                  cli->options[OPTION_TEXT], cli->options[OPTION_DATES],
                                  report_count(&count, "lines")};
    bson_destroy(&count);
    if (options->format && !is_format(options->format)) {
        return cli_fail(cli, EXIT_USAGE, "--format takes json, bson, csv or tsv");
    }
    if (!options->format && ending &&
        (strcasecmp(ending, ".json") == 0 || strcasecmp(ending, ".jsonl") == 0 ||
         strcasecmp(ending, ".ndjson") == 0)) {
        options->format = "json";
    } else if (!options->format && ending && strcasecmp(ending, ".bson") == 0) {
        options->format = "bson";
    }
    return code;
}

static void show_warning(cli_t *cli, input_file_t *input)
{
    if (input->reader.warning) {
        cli_fail(cli, EXIT_OK, "warning: %s: %s", input->name, input->reader.warning);
        bson_free(input->reader.warning);
        input->reader.warning = NULL;
    }
}

exit_code_t input_open(cli_t *cli, const char *path, bool with_options, input_file_t *input)
{
    const bool is_standard = !path || strcmp(path, "-") == 0;
    reader_options_t options = {.format = "json"};
    const exit_code_t code = with_options ? read_options(cli, path, &options) : EXIT_OK;
    if (code != EXIT_OK) {
        return code;
    }
    *input = (input_file_t){.name = is_standard ? "standard input" : path,
                            .file = is_standard ? stdin : fopen(path, "rbe")};
    if (!input->file) {
        return cli_fail(cli, EXIT_INPUT, "cannot read %s: %s", input->name, strerror(errno));
    }
    struct stat facts;
    input->size =
        fstat(fileno(input->file), &facts) == 0 && S_ISREG(facts.st_mode) ? facts.st_size : -1;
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
    if (records % 1024 == 1) {
        char note[64];
        bson_snprintf(note, sizeof note, "%s documents", figure_count((int64_t)records).text);
        progress_draw(&cli->progress, step, input->reader.source.bytes_read, input->size, note);
    }
}

exit_code_t input_fail(cli_t *cli, const input_file_t *input, uint64_t number, const char *problem)
{
    return cli_fail(cli, EXIT_INPUT, "%s: %s %" PRIu64 ": %s", input->name, input->reader.unit,
                    number, problem);
}
