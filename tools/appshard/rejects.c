#include "appshard/rejects.h"

#include <errno.h>
#include <sys/stat.h>

exit_code_t rejects_open(cli_t *cli, FILE **file)
{
    *file = NULL;
    const char *path = cli->options[OPTION_REJECTS];
    if (!path) {
        return EXIT_OK;
    }
    struct stat file_info;
    if (stat(path, &file_info) == 0 && S_ISREG(file_info.st_mode) && file_info.st_size > 0) {
        return cli_fail(cli, EXIT_USAGE, "%s exists already; name another file for the rejects",
                        path);
    }
    *file = fopen(path, "we");
    if (!*file) {
        return cli_fail(cli, EXIT_USAGE, "cannot write %s: %s", path, strerror(errno));
    }
    return EXIT_OK;
}

/* JSON cannot hold text that is not UTF-8, so such text is appended as binary. */
static void append_text(bson_t *entry, const char *key, const char *text, size_t length)
{
    if (bson_utf8_validate(text, length, false)) {
        bson_append_utf8(entry, key, -1, text, (int)length);
    } else {
        BSON_APPEND_BINARY(entry, key, BSON_SUBTYPE_BINARY, (const uint8_t *)text,
                           (uint32_t)length);
    }
}

/* Appends the record as it stood in the file. By the time that the server rejects a document its
 * text is gone, so it is written as canonical JSON, or as raw BSON if it has no JSON form. */
static void append_record_text(bson_t *entry, const input_record_t *record)
{
    if (record->text) {
        append_text(entry, "text", record->text, record->length);
        return;
    }
    if (!record->doc) {
        return;
    }
    char *json = bson_as_canonical_extended_json(record->doc, NULL);
    if (json) {
        append_text(entry, "text", json, strlen(json));
    } else {
        append_text(entry, "text", (const char *)bson_get_data(record->doc), record->doc->len);
    }
    bson_free(json);
}

/* The record's line of the rejects file, for bson_free(); NULL if it has no JSON form. */
static char *format_reject(const reader_t *reader, const input_record_t *record,
                           const bson_error_t *error)
{
    const char *number_key = strcmp(reader->unit, "line") == 0 ? "line" : "position";
    bson_t entry = BSON_INITIALIZER;
    BSON_APPEND_INT32(&entry, number_key, (int32_t)BSON_MIN(record->number, (uint64_t)INT32_MAX));
    append_text(&entry, "error", error_text(error), strlen(error_text(error)));
    append_record_text(&entry, record);
    char *line = bson_as_relaxed_extended_json(&entry, NULL);
    bson_destroy(&entry);
    return line;
}

static bool write_line(FILE *file, const char *line)
{
    if (!line) {
        return false;
    }
    if (fprintf(file, "%s\n", line) < 0) {
        return false;
    }
    return fflush(file) == 0;
}

bool rejects_write(FILE *file, const reader_t *reader, const input_record_t *record,
                   const bson_error_t *error, bson_error_t *cause)
{
    char *line = format_reject(reader, record, error);
    const bool written = write_line(file, line);
    if (!written) {
        bson_set_error(cause, BSON_ERROR_READER, 0, "cannot write the rejects file: %s",
                       strerror(errno));
    }
    bson_free(line);
    return written;
}
