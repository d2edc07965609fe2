/* What the formats share: detects a file's format and encoding, and turns the fields that --dates
 * names into dates. */
#include "input/reader.h"

#include "input/dates.h"

#include <ctype.h>
#include <strings.h>

enum {
    SIGNATURE_BYTES = 8,       /* enough to tell BSON, an archive or an encoding */
    MAX_BLANK_BYTES = 1 << 20, /* how far to look for the first character that is not a space */
    MAX_PATH_BYTES = 1024,
};

bool record_fail(reader_t *reader, input_record_t *record, const char *format, ...)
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

/* Whether the list has the name. With `or_below`, a path under that name counts too. */
static bool comma_list_matches(const char *list, const char *name, size_t length, bool or_below)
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

bool comma_list_has(const char *list, const char *name, size_t length)
{
    return comma_list_matches(list, name, length, false);
}

static bool starts_with(const source_t *source, const char *bytes, size_t length)
{
    return source->available >= length && memcmp(source->next, bytes, length) == 0;
}

/* BSON starts with a little-endian length, whose highest byte is 0 or 1 below 32 MB. A type and the
 * first byte of a name follow. UTF-16 text can look the same, so its byte order mark rules BSON
 * out. */
static bool looks_like_bson(const source_t *source)
{
    const uint8_t *bytes = (const uint8_t *)source->next;
    return source->available >= 6 && bytes[3] <= 1 && bytes[4] >= 1 &&
           bytes[4] <= BSON_TYPE_DECIMAL128 && bytes[5] != 0 && !starts_with(source, "\xFF\xFE", 2);
}

/* Tells the encoding by a byte order mark. Without one, UTF-16 shows in the NUL bytes of two ASCII
 * characters. Returns NULL for anything else, which is taken as UTF-8. */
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
    if (starts_with(source, "\xFE\xFF", 2) ||
        (source->available >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])) {
        return "UTF-16BE";
    }
    return NULL;
}

static bool check_not_archive(source_t *source)
{
    if (starts_with(source, "\x1F\x8B\x08", 3)) {
        return source_fail(source, "the file is compressed; pipe it through gunzip -c");
    }
    if (starts_with(source, "PK\3\4", 4) || starts_with(source, "\xD0\xCF\x11\xE0", 4)) {
        return source_fail(source,
                           "this is a zip file or a workbook; unpack it, or save the sheet as CSV");
    }
    if (starts_with(source, "\x6D\xE2\x99\x81", 4)) {
        return source_fail(source, "this is an archive of mongodump's; dump without --archive, and "
                                   "give the .bson file");
    }
    return true;
}

/* The first character that is not a space. A blank file gives a brace, and so is read as JSON
 * without any document. */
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

/* After conversion, the byte order mark of any encoding is that of UTF-8. */
static void skip_byte_order_marks(source_t *source)
{
    while (source_has(source, 3) && starts_with(source, "\xEF\xBB\xBF", 3)) {
        source_take(source, 3);
    }
}

static void skip_lines(source_t *source, int64_t count)
{
    for (int64_t i = 0; i < count && !source_has_failed(source) && source_has(source, 1); i++) {
        source_take(source, source_line_length(source));
    }
}

static void open_text(reader_t *reader)
{
    source_t *source = &reader->source;
    const char *encoding =
        reader->options.encoding ? reader->options.encoding : encoding_by_first_bytes(source);
    if (encoding && !source_convert_from(source, encoding)) {
        return;
    }
    skip_byte_order_marks(source);
    skip_lines(source, reader->options.skipped_lines);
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
    (void)source_has(&reader->source, SIGNATURE_BYTES);
    if (format_is(reader, "bson") || (!options->format && looks_like_bson(&reader->source))) {
        dump_reader_open(reader);
    } else if (check_not_archive(&reader->source)) {
        open_text(reader);
    }
}

/* Whether the text is more than eight digits, with perhaps a fraction. */
static bool is_seconds_text(const char *text)
{
    const size_t digits = strspn(text, "0123456789");
    const char *rest = text + digits;
    if (*rest == '.') {
        rest += 1 + strspn(rest + 1, "0123456789");
    }
    return digits > 8 && *rest == '\0';
}

/* Reads ISO text, or seconds since 1970 as a number or as text. Eight digits could also be a day,
 * as in 20261225, so they are refused. */
static bool read_date(const bson_iter_t *field, int64_t *time)
{
    if (BSON_ITER_HOLDS_NUMBER(field)) {
        const double seconds = bson_iter_as_double(field);
        if (seconds >= 1e7 && seconds < 1e8) {
            return false;
        }
        return date_from_seconds(seconds, time);
    }
    if (!BSON_ITER_HOLDS_UTF8(field)) {
        return false;
    }
    const char *text = bson_iter_utf8(field, NULL);
    if (is_seconds_text(text)) {
        return date_from_seconds(strtod(text, NULL), time);
    }
    return date_from_iso(text, time);
}

static bool append_as_date(reader_t *reader, input_record_t *record, const bson_iter_t *field,
                           const char *path, bson_t *to)
{
    int64_t time;
    if (!read_date(field, &time)) {
        const char *value = BSON_ITER_HOLDS_UTF8(field)
                                ? bson_iter_utf8(field, NULL)
                                : "an unlikely number of seconds, or of another type";
        return record_fail(reader, record,
                           "\"%s\" is %.60s; a date must be ISO text such as "
                           "2026-12-25T08:00:00Z, or seconds since 1970",
                           path, value);
    }
    BSON_APPEND_DATE_TIME(to, bson_iter_key(field), time);
    return true;
}

/* Copies the iterator's fields into `to`, with those that --dates names as dates. `prefix` is the
 * dotted path of their parent, with a final dot; at the top it is empty. */
static bool append_with_dates(reader_t *reader, input_record_t *record, bson_iter_t *field,
                              const char *prefix, bson_t *to)
{
    const char *date_fields = reader->options.date_fields;
    while (bson_iter_next(field)) {
        char path[MAX_PATH_BYTES];
        /* One byte is kept free for the dot that makes the path a prefix. */
        bson_snprintf(path, sizeof path - 1, "%s%s", prefix, bson_iter_key(field));
        const size_t length = strlen(path);
        const bool needs_conversion = comma_list_has(date_fields, path, length) &&
                                      !BSON_ITER_HOLDS_DATE_TIME(field) &&
                                      !BSON_ITER_HOLDS_NULL(field);
        const bool holds_dates =
            BSON_ITER_HOLDS_DOCUMENT(field) && comma_list_matches(date_fields, path, length, true);
        bson_iter_t inner;
        if (needs_conversion) {
            if (!append_as_date(reader, record, field, path, to)) {
                return false;
            }
        } else if (holds_dates && bson_iter_recurse(field, &inner)) {
            bson_t child;
            memcpy(path + length, ".", 2);
            BSON_APPEND_DOCUMENT_BEGIN(to, bson_iter_key(field), &child);
            const bool converted = append_with_dates(reader, record, &inner, path, &child);
            const bool ended = bson_append_document_end(to, &child);
            if (!converted || !ended) {
                return false;
            }
        } else {
            bson_append_iter(to, NULL, 0, field);
        }
    }
    return true;
}

/* Replaces the reader's document with a copy in which the fields of --dates are dates. */
static bool convert_dates(reader_t *reader, input_record_t *record)
{
    bson_iter_t fields;
    if (!reader->options.date_fields || !bson_iter_init(&fields, reader->doc)) {
        return true;
    }
    bson_t *converted = bson_new();
    const bool ok = append_with_dates(reader, record, &fields, "", converted);
    bson_destroy(reader->doc);
    reader->doc = converted;
    return ok;
}

bool reader_next(reader_t *reader, input_record_t *record)
{
    *record = (input_record_t){0};
    if (!reader->next) {
        return false;
    }
    return reader->next(reader, record);
}

bool reader_parse(reader_t *reader, input_record_t *record)
{
    bson_reinit(reader->doc);
    record->doc = NULL;
    if (record->problem) {
        return false;
    }
    if (!reader->parse(reader, record)) {
        return false;
    }
    if (!convert_dates(reader, record)) {
        return false;
    }
    record->doc = reader->doc;
    return true;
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
