/* appshard import: streams the documents of a file through the library's writer.
 *
 * Each document is tagged with its record's number, because the writer reports a failure later and
 * in any order. Without --rejects the writer is ordered, and the first bad record stops the import.
 * With it, bad records go to that file, and only a failure that is not a record's own stops it. */
#include "appshard/input_file.h"

#include "appshard/import_warnings.h"
#include "appshard/interrupt.h"
#include "appshard/rejects.h"
#include "terminal/json.h"
#include "terminal/report.h"

enum { MAX_DOCUMENT_BYTES = 16 << 20 };

/* The codes with which the server rejects a document for its contents. */
enum {
    SERVER_BAD_VALUE = 2,
    SERVER_OVERFLOW = 15, /* the document nests too deeply */
    SERVER_DOLLAR_PREFIXED_FIELD_NAME = 52,
    SERVER_INVALID_ID_FIELD = 53,
    SERVER_DOCUMENT_VALIDATION_FAILURE = 121,
    SERVER_CANNOT_INDEX_PARALLEL_ARRAYS = 171,
    SERVER_BSON_OBJECT_TOO_LARGE = 10334,
    SERVER_DUPLICATE_KEY = 11000,
    SERVER_CANNOT_EXTRACT_GEO_KEYS = 16755,
    SERVER_CANNOT_HASH_ARRAY = 16766, /* a field of a hashed index holds an array */
};

typedef struct {
    cli_t *cli;
    input_file_t input;
    appshard_writer_t *writer;
    import_warnings_t warnings;
    FILE *rejects; /* NULL without --rejects */
    int64_t rejected;

    uint64_t stopped_at; /* the number of the earliest record that stopped the import, or 0 */
    bson_error_t error;  /* why that record stopped it */
    bool is_input_error; /* the cause lay in the input, not in the writer or the server */
    uint64_t last_added; /* the number of the last record that the writer was given, or 0 */
} import_t;

/* Stops the import at a record, unless an earlier record has stopped it. */
static void stop_at(import_t *import, uint64_t number, const bson_error_t *error,
                    bool is_input_error)
{
    if (import->stopped_at == 0 || number < import->stopped_at) {
        import->stopped_at = number;
        import->error = *error;
        import->is_input_error = is_input_error;
    }
}

/* Writes a bad record to the rejects file. Without such a file, the record stops the import. */
static void reject(import_t *import, const input_record_t *record, const bson_error_t *error)
{
    if (!import->rejects) {
        stop_at(import, record->number, error, true);
        return;
    }
    bson_error_t cause;
    if (!rejects_write(import->rejects, &import->input.reader, record, error, &cause)) {
        stop_at(import, record->number, &cause, true);
    }
    import->rejected++;
}

/* Whether the document itself caused the error, so that later documents may still succeed. */
static bool is_document_error(const bson_error_t *error)
{
    if (error->domain != MONGOC_ERROR_SERVER) {
        return error->domain == MONGOC_ERROR_BSON ||
               (error->domain == APPSHARD_ERROR_DOMAIN && error->code == APPSHARD_ERROR_KEY);
    }
    switch (error->code) {
    case SERVER_BAD_VALUE:
    case SERVER_OVERFLOW:
    case SERVER_DOLLAR_PREFIXED_FIELD_NAME:
    case SERVER_INVALID_ID_FIELD:
    case SERVER_DOCUMENT_VALIDATION_FAILURE:
    case SERVER_CANNOT_INDEX_PARALLEL_ARRAYS:
    case SERVER_BSON_OBJECT_TOO_LARGE:
    case SERVER_DUPLICATE_KEY:
    case SERVER_CANNOT_EXTRACT_GEO_KEYS:
    case SERVER_CANNOT_HASH_ARRAY:
        return true;
    default:
        return false;
    }
}

static void on_write_failure(const bson_t *document, uint64_t number, const bson_error_t *error,
                             void *context)
{
    if (is_document_error(error)) {
        reject(context, &(input_record_t){.number = number, .doc = document}, error);
    } else {
        stop_at(context, number, error, false);
    }
}

static bool parse_record(reader_t *reader, input_record_t *record, bson_error_t *error)
{
    if (!reader_parse(reader, record)) {
        bson_set_error(error, BSON_ERROR_READER, 0, "%s", record->problem);
        return false;
    }
    if (record->doc->len > MAX_DOCUMENT_BYTES) {
        bson_set_error(error, BSON_ERROR_READER, 0, "the document is over MongoDB's 16 MB");
        return false;
    }
    return true;
}

static void add_record(import_t *import, input_record_t *record)
{
    bson_error_t error;
    if (!parse_record(&import->input.reader, record, &error)) {
        reject(import, record, &error);
        return;
    }
    if (import->last_added == 0 && import->input.reader.guesses_types) {
        import_warn_of_other_types(&import->warnings, record->doc);
    }
    if (appshard_writer_add(import->writer, record->doc, record->number, &error)) {
        import->last_added = record->number;
        import_warnings_note_record(&import->warnings, record);
    } else if (error.code == APPSHARD_ERROR_STOPPED) {
        stop_at(import, record->number, &error, false);
    } else {
        reject(import, record, &error);
    }
}

static void add_records(import_t *import)
{
    reader_t *reader = &import->input.reader;
    const source_t *source = &reader->source;
    input_record_t record;
    for (uint64_t count = 1; import->stopped_at == 0 && reader_next(reader, &record); count++) {
        input_show_progress(import->cli, &import->input, "importing", count);
        if (interrupt_was_caught()) {
            /* The signal may have ended the input in mid-line, so this record is not stored. */
            stop_at(import, record.number, &source->error, true);
        } else {
            add_record(import, &record);
        }
    }
    if (import->stopped_at == 0 && (source_has_failed(source) || interrupt_was_caught())) {
        stop_at(import, source->line, &source->error, true);
    }
}

static void print_totals(const import_t *import, int64_t stored, exit_code_t code)
{
    cli_t *cli = import->cli;
    if (cli->options[OPTION_JSON]) {
        bson_t *report =
            BCON_NEW("stored", BCON_INT64(stored), "rejected", BCON_INT64(import->rejected));
        if (import->stopped_at > 0) {
            BSON_APPEND_INT64(report, "stopped_at", (int64_t)import->stopped_at);
        }
        json_print_relaxed(report);
        bson_destroy(report);
    } else if (code == EXIT_OK) {
        printf("Stored %s in %s.%s.\n", figure_of(stored, "document").text, cli->database,
               cli->name);
    }
    if (import->rejected > 0) {
        cli_notice(cli, "rejected %s; see %s", figure_of(import->rejected, "document").text,
                   cli->options[OPTION_REJECTS]);
    }
    if (import->stopped_at > 0) {
        /* An unordered writer goes on with the records that it has, whatever has failed. */
        const bool went_on = import->rejects && import->last_added > import->stopped_at;
        cli_notice(cli, "stored %s, from before %s %" PRIu64 "%s",
                   figure_of(stored, "document").text, import->input.reader.unit,
                   import->stopped_at,
                   import->is_input_error && !went_on ? ", and none after"
                                                      : "; some later ones may be stored too");
    }
}

/* Prints why the import failed, if it did. `flush_error` is NULL unless the last flush failed for a
 * reason other than a bad document. Such an error decides the exit code, but an interrupt or a bad
 * record is still printed before it. */
static exit_code_t report_failure(const import_t *import, const bson_error_t *flush_error)
{
    cli_t *cli = import->cli;
    exit_code_t code = EXIT_OK;
    if (interrupt_was_caught()) {
        code = cli_fail(cli, EXIT_INTERRUPTED,
                        "interrupted; importing the same lines again would store them twice");
    } else if (import->stopped_at > 0 && import->is_input_error) {
        code = input_fail(cli, &import->input, import->stopped_at, error_text(&import->error));
    } else if (import->stopped_at > 0 && !flush_error) {
        code = cli_fail_with(cli, &import->error);
    }
    if (flush_error) {
        code = cli_fail_with(cli, flush_error);
    }
    return code;
}

static exit_code_t finish_import(import_t *import)
{
    bson_t totals;
    bson_error_t error;
    const bool flushed = appshard_writer_flush(import->writer, &totals, &error);
    /* A bad document has been dealt with by on_write_failure(). */
    const bson_error_t *flush_error = flushed || is_document_error(&error) ? NULL : &error;
    progress_clear(&import->cli->progress);
    const exit_code_t code = report_failure(import, flush_error);
    const int64_t stored = report_int(&totals, "insertedCount");
    if (stored > 0) {
        import_warn_of_unseen_keys(&import->warnings);
    }
    print_totals(import, stored, code);
    bson_destroy(&totals);
    return code;
}

static exit_code_t import_records(import_t *import)
{
    cli_t *cli = import->cli;
    bson_t *opts = BCON_NEW("ordered", BCON_BOOL(!import->rejects));
    import->writer = appshard_writer_new(cli->collection, cli->pool, opts, &import->error);
    bson_destroy(opts);
    if (!import->writer) {
        return cli_fail_with(cli, &import->error);
    }
    appshard_writer_on_failure(import->writer, on_write_failure, import);
    import_warnings_init(&import->warnings, cli, &import->input);
    interrupt_catch();
    add_records(import);
    const exit_code_t code = finish_import(import);
    appshard_writer_destroy(import->writer);
    import_warnings_destroy(&import->warnings);
    return code;
}

static exit_code_t import(cli_t *cli)
{
    import_t job = {.cli = cli};
    exit_code_t code = cli_open(cli);
    if (code == EXIT_OK) {
        code = input_open(cli, cli->arguments[1], true, &job.input);
    }
    if (code != EXIT_OK) {
        return code;
    }
    code = rejects_open(cli, &job.rejects);
    if (code == EXIT_OK) {
        code = import_records(&job);
    }
    if (job.rejects) {
        fclose(job.rejects);
    }
    input_close(cli, &job.input);
    return code;
}

const verb_t VERB_IMPORT = {
    .name = "import",
    .arguments = "COLLECTION [FILE]",
    .summary = "store the documents of a JSON, BSON, CSV or TSV file",
    .help =
        "Streams FILE or standard input into every table: JSON Lines, a JSON array, the output of\n"
        "mongoexport or mongodump, or CSV or TSV, each also in gzip. It stops at the first bad "
        "line,\n"
        "and tells its number and how much was stored.\n\n"
        "  --rejects FILE   go on past bad lines, and write them there\n" INPUT_HELP "\n"
        "Examples:\n  appshard import clicks clicks.csv --dates ts\n  appshard import clicks "
        "clicks.jsonl.gz\n",
    .options = INPUT_OPTIONS | TAKES(OPTION_REJECTS),
    .min_arguments = 1,
    .max_arguments = 2,
    .run = import,
};
