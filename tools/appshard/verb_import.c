#include "appshard/input_file.h"

#include "appshard/interrupt.h"
#include "terminal/report.h"

#include <errno.h>
#include <sys/stat.h>

typedef struct {
    cli_t *cli;
    input_file_t input;
    appshard_writer_t *writer;
    const char *time_field; /* until it has drawn a warning */
    FILE *rejects;
    int64_t rejected;
    /* The first record that stops the import. */
    uint64_t bad_number;
    bson_error_t error;
    bool is_input_error;
} import_t;

static void stop_at(import_t *import, uint64_t number, const bson_error_t *error,
                    bool is_input_error)
{
    if (import->bad_number == 0 || number < import->bad_number) {
        import->bad_number = number;
        import->error = *error;
        import->is_input_error = is_input_error;
    }
}

static void append_text(bson_t *entry, const char *key, const char *text, size_t length)
{
    if (bson_utf8_validate(text, length, false)) {
        bson_append_utf8(entry, key, -1, text, (int)length);
    } else {
        BSON_APPEND_BINARY(entry, key, BSON_SUBTYPE_BINARY, (const uint8_t *)text,
                           (uint32_t)length);
    }
}

/* One that the server turned away is known only as a document. */
static void reject(import_t *import, const record_t *record, const bson_error_t *error)
{
    if (!import->rejects) {
        stop_at(import, record->number, error, true);
        return;
    }
    bson_t *entry = BCON_NEW(BCON_UTF8(import->input.reader.unit[0] == 'l' ? "line" : "position"),
                             BCON_INT32((int32_t)BSON_MIN(record->number, (uint64_t)INT32_MAX)));
    append_text(entry, "error", error_text(error), strlen(error_text(error)));
    char *json = record->text ? NULL : bson_as_canonical_extended_json(record->doc, NULL);
    if (record->text || json) {
        append_text(entry, "text", json ? json : record->text,
                    json ? strlen(json) : record->length);
    } else if (record->doc) {
        append_text(entry, "text", (const char *)bson_get_data(record->doc), record->doc->len);
    }
    char *line = bson_as_relaxed_extended_json(entry, NULL);
    if (!line || fprintf(import->rejects, "%s\n", line) < 0 || fflush(import->rejects) != 0) {
        bson_error_t cause;
        bson_set_error(&cause, BSON_ERROR_READER, 0, "cannot write the rejects file: %s",
                       strerror(errno));
        stop_at(import, record->number, &cause, true);
    }
    import->rejected++;
    bson_free(line);
    bson_free(json);
    bson_destroy(entry);
}

static bool is_documents_fault(const bson_error_t *error)
{
    /* A bad value or id, too deep, invalid, parallel arrays, too large, a duplicate, bad places. */
    static const uint32_t CODES[] = {2, 52, 53, 15, 121, 171, 10334, 11000, 16755, 16766};
    for (size_t i = 0; error->domain == MONGOC_ERROR_SERVER && i < sizeof CODES / sizeof CODES[0];
         i++) {
        if (error->code == CODES[i]) {
            return true;
        }
    }
    return error->domain == MONGOC_ERROR_BSON;
}

static void note_failure(const bson_t *document, uint64_t number, const bson_error_t *error,
                         void *context)
{
    if (is_documents_fault(error)) {
        reject(context, &(record_t){.number = number, .doc = document}, error);
    } else {
        stop_at(context, number, error, false);
    }
}

static void warn_of_undated(import_t *import, const record_t *record)
{
    bson_iter_t fields;
    bson_iter_t time;
    if (import->time_field && bson_iter_init(&fields, record->doc) &&
        bson_iter_find_descendant(&fields, import->time_field, &time) &&
        (BSON_ITER_HOLDS_UTF8(&time) || BSON_ITER_HOLDS_NUMBER(&time))) {
        cli_fail(import->cli, EXIT_OK,
                 "warning: %s: %s %" PRIu64
                 ": the time field \"%s\" is %s, so a purge will never remove such documents; read "
                 "it as a date with --dates %s",
                 import->input.name, import->input.reader.unit, record->number, import->time_field,
                 BSON_ITER_HOLDS_UTF8(&time) ? "text" : "a number", import->time_field);

        import->time_field = NULL;
    }
}

/* One file may have 00123 where another has only 10123, and a find for text misses a number. */
static void warn_of_other_types(const import_t *import, const bson_t *doc)
{
    bson_t *opts = BCON_NEW("limit", BCON_INT32(1));
    const bson_t all = BSON_INITIALIZER;
    appshard_cursor_t *cursor =
        appshard_collection_find_with_opts(import->cli->collection, &all, opts, NULL);
    const bson_t *stored;
    bson_iter_t field;
    bson_iter_t known;
    for (bool more = appshard_cursor_next(cursor, &stored) && bson_iter_init(&field, doc);
         more && bson_iter_next(&field);) {
        const char *name = bson_iter_key(&field);
        if (!bson_iter_init_find(&known, stored, name)) {
            continue;
        }
        if (BSON_ITER_HOLDS_NUMBER(&field) && BSON_ITER_HOLDS_UTF8(&known)) {
            cli_fail(import->cli, EXIT_OK,
                     "warning: %s: \"%s\" is read as a number, but the collection has it as text; "
                     "--text %s would keep it so",
                     import->input.name, name, name);
        } else if (BSON_ITER_HOLDS_UTF8(&field) && BSON_ITER_HOLDS_NUMBER(&known)) {
            cli_fail(import->cli, EXIT_OK,
                     "warning: %s: \"%s\" is read as text, but the collection has it as a number",
                     import->input.name, name);
        }
    }
    appshard_cursor_destroy(cursor);
    bson_destroy(opts);
}

static bool add_record(const import_t *import, const record_t *record, bool is_first,
                       bson_error_t *error)
{
    if (is_first && import->input.reader.guesses_types) {
        warn_of_other_types(import, record->doc);
    }
    return appshard_writer_add(import->writer, record->doc, record->number, error);
}

static void add_records(import_t *import)
{
    enum { LARGEST_DOCUMENT_BYTES = 16 << 20 };
    reader_t *reader = &import->input.reader;
    record_t record;
    bson_error_t error;
    for (uint64_t count = 1; import->bad_number == 0 && reader_next(reader, &record); count++) {
        input_show_progress(import->cli, &import->input, "importing", count);
        if (interrupt_was_caught()) { /* its line may be cut short */
            stop_at(import, record.number, &reader->source.error, true);
        } else if (!reader_parse(reader, &record) || record.doc->len > LARGEST_DOCUMENT_BYTES) {
            bson_set_error(&error, BSON_ERROR_READER, 0, "%s",
                           record.doc ? "the document is over MongoDB's 16 MB" : record.problem);
            reject(import, &record, &error);
        } else if (add_record(import, &record, count == 1, &error)) {
            warn_of_undated(import, &record);
        } else if (error.code == APPSHARD_ERROR_STOPPED) {
            stop_at(import, record.number, &error, false);
        } else {
            reject(import, &record, &error);
        }
    }
    if (import->bad_number == 0 && (reader->source.error.domain != 0 || interrupt_was_caught())) {
        stop_at(import, reader->source.line, &reader->source.error, true);
    }
}

static void print_totals(const import_t *import, int64_t stored, exit_code_t code)
{
    cli_t *cli = import->cli;
    if (cli->options[OPTION_JSON]) {
        bson_t *report =
            BCON_NEW("stored", BCON_INT64(stored), "rejected", BCON_INT64(import->rejected));
        if (import->bad_number > 0) {
            BSON_APPEND_INT64(report, "stopped_at", (int64_t)import->bad_number);
        }
        report_print_json(report);
        bson_destroy(report);
    } else if (code == EXIT_OK) {
        printf("Stored %s documents in %s.%s.\n", figure_count(stored).text, cli->database,
               cli->name);
    }
    if (import->rejected > 0) {
        cli_fail(cli, code, "rejected %" PRId64 " documents, which are in %s", import->rejected,
                 cli->options[OPTION_REJECTS]);
    }
    if (import->bad_number > 0) {
        cli_fail(cli, code, "stored %" PRId64 " documents, from before %s %" PRIu64 "%s", stored,
                 import->input.reader.unit, import->bad_number,
                 import->is_input_error ? ", and none after"
                                        : "; some later ones may be stored too");
    }
}

static exit_code_t conclude(import_t *import)
{
    cli_t *cli = import->cli;
    bson_t totals;
    bson_error_t error;
    const bool flushed = appshard_writer_flush(import->writer, &totals, &error);
    exit_code_t code = EXIT_OK;
    progress_clear(&cli->progress);
    if (interrupt_was_caught()) {
        code = cli_fail(cli, EXIT_INTERRUPTED,
                        "interrupted; importing the same lines again would store them twice");
    } else if (import->bad_number > 0) {
        code = import->is_input_error
                   ? input_fail(cli, &import->input, import->bad_number, error_text(&import->error))
                   : EXIT_SERVER;
    }
    if (!flushed && !is_documents_fault(&error)) {
        code = cli_fail_with(cli, &error);
    } else if (code == EXIT_SERVER) {
        code = cli_fail_with(cli, &import->error);
    }
    print_totals(import, report_count(&totals, "insertedCount"), code);
    bson_destroy(&totals);
    return code;
}

static exit_code_t open_rejects(import_t *import)
{
    const char *path = import->cli->options[OPTION_REJECTS];
    struct stat facts;
    if (path && stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size > 0) {
        return cli_fail(import->cli, EXIT_USAGE,
                        "%s exists already; name another file for the rejects", path);
    }
    import->rejects = path ? fopen(path, "we") : NULL;
    return !path || import->rejects
               ? EXIT_OK
               : cli_fail(import->cli, EXIT_USAGE, "cannot write %s: %s", path, strerror(errno));
}

static exit_code_t import_open_file(import_t *import)
{
    cli_t *cli = import->cli;
    bson_t *opts = BCON_NEW("ordered", BCON_BOOL(!import->rejects));
    import->writer = appshard_writer_new(cli->collection, cli->pool, opts, &import->error);
    bson_destroy(opts);
    if (!import->writer) {
        return cli_fail_with(cli, &import->error);
    }
    import->time_field = appshard_get_time_field(cli->shard, cli->database, cli->name);
    appshard_writer_on_failure(import->writer, note_failure, import);
    interrupt_catch();
    add_records(import);
    const exit_code_t code = conclude(import);
    appshard_writer_destroy(import->writer);

    return code;
}

static exit_code_t import(cli_t *cli)
{
    import_t job = {.cli = cli};
    exit_code_t code = cli_open(cli);
    code = code == EXIT_OK ? input_open(cli, cli->arguments[1], true, &job.input) : code;
    if (code != EXIT_OK) {
        return code;
    }
    code = open_rejects(&job);
    code = code == EXIT_OK ? import_open_file(&job) : code;
    if (job.rejects) {
        fclose(job.rejects);
    }
    input_close(cli, &job.input);
    return code;
}

const verb_t VERB_IMPORT = {
    "import",
    "COLLECTION [FILE]",
    "store the documents of a JSON, BSON, CSV or TSV file",
    "Streams FILE or standard input into every table: JSON Lines, a JSON array, the output of\n"
    "mongoexport or mongodump, or CSV or TSV with a header. It stops at the first bad line, and "
    "tells\n"
    "its number and how much was stored.\n\n"
    "  --rejects FILE   go on past bad lines, and write them there\n" INPUT_HELP "\n"
    "Examples:\n  appshard import clicks clicks.csv --dates ts\n  gunzip -c clicks.jsonl.gz | "
    "appshard import clicks\n",
    INPUT_OPTIONS | TAKES(OPTION_REJECTS),
    1,
    2,
    import,
};
