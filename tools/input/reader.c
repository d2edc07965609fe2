#include "input/reader.h"

#include "input/dates.h"

#include <ctype.h>
#include <strings.h>

enum { SNIFFED_BYTES = 8, MAX_BLANK_BYTES = 1 << 20, MAX_PATH_BYTES = 1024 };

bool record_spoil(reader_t *reader, record_t *record, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bson_free(reader->problem);
    reader->problem = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    record->doc = NULL;
    record->problem = reader->problem;
    return false;
}

/* Whether the list has the name; with `or_below`, also a path under it. */
static bool list_reaches(const char *list, const char *name, size_t length, bool or_below)
{
    while (list && *list) {
        list += strspn(list, " ");
        size_t item = strcspn(list, ",");
        const char *rest = list + item + (list[item] ? 1 : 0);
        while (item > 0 && list[item - 1] == ' ') {
            item--;
        }
        if (item >= length && memcmp(list, name, length) == 0 &&
            (item == length || (or_below && list[length] == '.'))) {
            return true;
        }
        list = rest;
    }
    return false;
}

bool list_has(const char *list, const char *name, size_t length)
{
    return list_reaches(list, name, length, false);
}

static bool starts_with(const source_t *source, const char *bytes, size_t length)
{
    return source->available >= length && memcmp(source->next, bytes, length) == 0;
}

/* A document's length is under 32 MB, and is followed by a type and a name. */
static bool looks_like_bson(const source_t *source)
{
    const uint8_t *bytes = (const uint8_t *)source->next;
    return source->available >= 6 && bytes[3] <= 1 && bytes[4] >= 1 &&
           bytes[4] <= BSON_TYPE_DECIMAL128 && bytes[5] != 0 && !starts_with(source, "\xFF\xFE", 2);
}

static const char *encoding_by_first_bytes(const source_t *source)
{
    const char *bytes = source->next;
    if (starts_with(source, "\xFF\xFE\0\0", 4)) {
        return "UTF-32";
    }
    if (starts_with(source, "\xFF\xFE", 2) ||
        (source->available >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3])) {
        return "UTF-16LE";
    }
    return starts_with(source, "\xFE\xFF", 2) ||
                   (source->available >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])
               ? "UTF-16BE"
               : NULL;
}

static bool check_not_packed(source_t *source)
{
    if (starts_with(source, "\x1F\x8B\x08", 3)) {
        return source_fail(source, "the file is compressed; pipe it through gunzip -c");
    }
    if (starts_with(source, "PK\3\4", 4) || starts_with(source, "\xD0\xCF\x11\xE0", 4)) {
        return source_fail(source,
                           "this is a zip file or a workbook; unpack it, or save the sheet as CSV");
    }
    return !starts_with(source, "\x6D\xE2\x99\x81", 4) ||
           source_fail(source, "this is an archive of mongodump's; dump without --archive, and "
                               "give the .bson file");
}

static char first_visible(source_t *source)
{
    for (size_t at = 0; at < MAX_BLANK_BYTES && source_has(source, at + 1); at++) {
        if (!isspace((unsigned char)source->next[at])) {
            return source->next[at];
        }
    }
    return '{';
}

static bool format_is(const reader_t *reader, const char *format)
{
    return reader->options.format && strcasecmp(reader->options.format, format) == 0;
}

static void open_text(reader_t *reader)
{
    source_t *source = &reader->source;
    const char *encoding =
        reader->options.encoding ? reader->options.encoding : encoding_by_first_bytes(source);
    if (encoding && !source_convert_from(source, encoding)) {
        return;
    }
    while (source_has(source, 3) && starts_with(source, "\xEF\xBB\xBF", 3)) {
        source_take(source, 3);
    }
    for (int64_t skipped = 0; skipped < reader->options.skipped_lines &&
                              source->error.domain == 0 && source_has(source, 1);
         skipped++) {
        source_take(source, source_line_length(source));
    }
    const char first = first_visible(source);
    if (format_is(reader, "json") || (!reader->options.format && (first == '{' || first == '['))) {
        json_reader_open(reader);
    } else {
        csv_reader_open(reader, format_is(reader, "tsv") ? '\t' : '\0');
    }
}

void reader_open(reader_t *reader, FILE *file, const reader_options_t *options)
{
    *reader = (reader_t){
        .source = source_new(file), .options = *options, .unit = "line", .doc = bson_new()};
    (void)source_has(&reader->source, SNIFFED_BYTES);
    if (format_is(reader, "bson") || (!options->format && looks_like_bson(&reader->source))) {
        dump_reader_open(reader);
    } else if (check_not_packed(&reader->source)) {
        open_text(reader);
    }
}

/* Eight digits could be a day, as in 20261225. */
static bool read_date(const bson_iter_t *field, int64_t *time)
{
    if (BSON_ITER_HOLDS_NUMBER(field)) {
        const double seconds = bson_iter_as_double(field);
        return (seconds < 1e7 || seconds >= 1e8) && date_from_seconds(seconds, time);
    }
    const char *text = BSON_ITER_HOLDS_UTF8(field) ? bson_iter_utf8(field, NULL) : "";
    const size_t digits = strspn(text, "0123456789");
    const bool is_seconds =
        digits > 8 && (text[digits] == '\0' ||
                       (text[digits] == '.' &&
                        text[digits + 1 + strspn(text + digits + 1, "0123456789")] == '\0'));
    return is_seconds ? date_from_seconds(strtod(text, NULL), time) : date_from_iso(text, time);
}

static bool append_with_dates(reader_t *reader, record_t *record, bson_iter_t *field,
                              const char *prefix, bson_t *to)
{
    const char *fields = reader->options.date_fields;
    while (bson_iter_next(field)) {
        char path[MAX_PATH_BYTES];
        const size_t length = (size_t)BSON_MIN(
            bson_snprintf(path, sizeof path - 1, "%s%s", prefix, bson_iter_key(field)),
            (int)sizeof path - 2);
        bson_iter_t inner;
        bson_t child;
        int64_t time;
        if (list_has(fields, path, length) && !BSON_ITER_HOLDS_DATE_TIME(field) &&
            !BSON_ITER_HOLDS_NULL(field)) {
            if (!read_date(field, &time)) {
                return record_spoil(reader, record,
                                    "\"%s\" is %.60s; a date must be ISO text such as "
                                    "2026-12-25T08:00:00Z, or seconds since 1970",
                                    path,
                                    BSON_ITER_HOLDS_UTF8(field)
                                        ? bson_iter_utf8(field, NULL)
                                        : "an unlikely number of seconds, or of another type");
            }
            BSON_APPEND_DATE_TIME(to, bson_iter_key(field), time);
        } else if (BSON_ITER_HOLDS_DOCUMENT(field) && list_reaches(fields, path, length, true) &&
                   bson_iter_recurse(field, &inner)) {
            memcpy(path + length, ".", 2);
            BSON_APPEND_DOCUMENT_BEGIN(to, bson_iter_key(field), &child);
            const bool ok = append_with_dates(reader, record, &inner, path, &child);
            if (!bson_append_document_end(to, &child) || !ok) {
                return false;
            }
        } else {
            bson_append_iter(to, NULL, 0, field);
        }
    }
    return true;
}

bool reader_next(reader_t *reader, record_t *record)
{
    *record = (record_t){0};
    return reader->next && reader->next(reader, record);
}

bool reader_parse(reader_t *reader, record_t *record)
{
    bson_reinit(reader->doc);
    bool ok = !record->problem && reader->parse(reader, record);
    bson_iter_t fields;
    if (ok && reader->options.date_fields && bson_iter_init(&fields, reader->doc)) {
        bson_t *converted = bson_new();
        ok = append_with_dates(reader, record, &fields, "", converted);
        bson_destroy(reader->doc);
        reader->doc = converted;
    }
    record->doc = ok ? reader->doc : NULL;
    return ok;
}

void reader_close(reader_t *reader)
{
    if (reader->close) {
        reader->close(reader);
    }
    source_free(&reader->source);
    bson_destroy(reader->doc);
    bson_free(reader->problem);
    bson_free(reader->warning);
}
