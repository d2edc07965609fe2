#include "appshard/cli.h"
#include "appshard/json_text.h"

#include <errno.h>
#include <sys/stat.h>

typedef struct {
    cli_t *cli;
    const char *path;
    FILE *file;
    int64_t size; /* -1 for a pipe */
    appshard_writer_t *writer;
    uint64_t bad_line; /* the first */
    bson_error_t error;
    bool is_input_error;
} import_t;

static void note_bad_line(import_t *import, uint64_t line, const bson_error_t *error,
                          bool is_input_error)
{
    if (import->bad_line == 0 || line < import->bad_line) {
        import->bad_line = line;
        import->error = *error;
        import->is_input_error = is_input_error;
    }
}

static void note_rejection(const bson_t *document, uint64_t line, const bson_error_t *error,
                           void *context)
{
    enum { BAD_VALUE = 2, INVALID_ID = 53, VALIDATION_FAILED = 121, DUPLICATE_KEY = 11000 };
    (void)document;
    const bool of_document = error->code == BAD_VALUE || error->code == INVALID_ID ||
                             error->code == VALIDATION_FAILED || error->code == DUPLICATE_KEY;
    note_bad_line(context, line, error,
                  error->domain == MONGOC_ERROR_BSON ||
                      (error->domain == MONGOC_ERROR_SERVER && of_document));
}

static void add_line(import_t *import, uint64_t number, const char *line, size_t length)
{
    bson_t doc;
    bson_error_t error;
    if (number == 1 && strncmp(line, "\xEF\xBB\xBF", 3) == 0) {
        line += 3;
        length -= 3;
    }
    if (strspn(line, " \t\r\n") == length) {
        return;
    }
    if (!json_text_parse(line, length, &doc, &error)) {
        note_bad_line(import, number, &error, true);
        return;
    }
    if (!appshard_writer_add(import->writer, &doc, number, &error)) {
        note_bad_line(import, number, &error, error.code != APPSHARD_ERROR_STOPPED);
    }
    bson_destroy(&doc);
}

static void add_lines(import_t *import)
{
    char *line = NULL;
    size_t capacity = 0;
    int64_t bytes = 0;
    uint64_t number = 0;
    for (ssize_t length;
         import->bad_line == 0 && (length = getline(&line, &capacity, import->file)) >= 0;) {
        add_line(import, ++number, line, (size_t)length);
        bytes += length;
        if (number % 256 == 1) {
            char note[64];
            bson_snprintf(note, sizeof note, "%s lines", figure_count((int64_t)number).text);
            progress_draw(&import->cli->progress, "importing", bytes, import->size, note);
        }
    }
    if (ferror(import->file)) {
        bson_error_t error;
        bson_set_error(&error, BSON_ERROR_READER, 0, "cannot be read: %s", strerror(errno));
        note_bad_line(import, number + 1, &error, true);
    }
    free(line);
}

static exit_code_t conclude(import_t *import)
{
    cli_t *cli = import->cli;
    bson_t totals;
    bson_error_t error;
    const bool flushed = appshard_writer_flush(import->writer, &totals, &error);
    const int64_t stored = report_count(&totals, "insertedCount");
    bson_destroy(&totals);
    progress_clear(&cli->progress);
    exit_code_t code = EXIT_OK;
    if (import->bad_line > 0 && import->is_input_error) {
        code = cli_fail(cli, EXIT_INPUT, "%s: line %" PRIu64 ": %s", import->path, import->bad_line,
                        error_text(&import->error));
    }
    if (!flushed && !(code == EXIT_INPUT && error.code == import->error.code)) {
        code = cli_fail_with(cli, &error);
    }
    if (cli->options[OPTION_JSON]) {
        bson_t *report = BCON_NEW("stored", BCON_INT64(stored));
        if (import->bad_line > 0) {
            BSON_APPEND_INT64(report, "stopped_at_line", (int64_t)import->bad_line);
        }
        report_print_json(report);
        bson_destroy(report);
    } else if (code == EXIT_OK) {
        printf("Stored %s documents in %s.%s.\n", figure_count(stored).text, cli->database,
               cli->name);
    }
    if (import->bad_line > 0) {
        cli_fail(
            cli, code, "stored %" PRId64 " documents, from the lines before line %" PRIu64 "%s",
            stored, import->bad_line,
            import->is_input_error ? ", and none after" : "; some later ones may be stored too");
    }
    return code;
}

static exit_code_t import(cli_t *cli)
{
    const bool from_input = !cli->arguments[1] || strcmp(cli->arguments[1], "-") == 0;
    import_t job = {.cli = cli, .path = from_input ? "standard input" : cli->arguments[1]};
    exit_code_t code = cli_open(cli);
    if (code != EXIT_OK) {
        return code;
    }
    job.file = from_input ? stdin : fopen(job.path, "rbe");
    if (!job.file) {
        return cli_fail(cli, EXIT_INPUT, "cannot read %s: %s", job.path, strerror(errno));
    }
    struct stat facts;
    job.size = fstat(fileno(job.file), &facts) == 0 && S_ISREG(facts.st_mode) ? facts.st_size : -1;
    bson_t *opts = BCON_NEW("ordered", BCON_BOOL(true));
    job.writer = appshard_writer_new(cli->collection, cli->pool, opts, &job.error);
    if (job.writer) {
        appshard_writer_on_failure(job.writer, note_rejection, &job);
        add_lines(&job);
    }
    code = job.writer ? conclude(&job) : cli_fail_with(cli, &job.error);
    appshard_writer_destroy(job.writer);
    bson_destroy(opts);
    fclose(job.file);
    return code;
}

const verb_t VERB_IMPORT = {
    "import",
    "COLLECTION [FILE]",
    "store the documents of a JSON Lines file",
    "Streams JSON Lines into every table, from FILE or from standard input. It stops at the first\n"
    "bad line, and tells its number and how much was stored.\n\n"
    "Examples:\n  appshard import clicks clicks.jsonl\n  gunzip -c clicks.jsonl.gz | appshard "
    "import clicks\n",
    0,
    1,
    2,
    import,
};
