/* Detects a file's format and encoding, and passes each call on to the reader of that format. */
#include "input/reader.h"

#include "base/encoding.h"
#include "input/date_fields.h"

#include <ctype.h>
#include <strings.h>

#define GZIP_SIGNATURE "\x1F\x8B\x08"

enum {
    SIGNATURE_BYTES = 10,      /* enough to tell BSON, an archive or an encoding */
    MAX_BLANK_BYTES = 1 << 20, /* how far to look for the first character that is not a space */
    TAR_SIGNATURE_OFFSET = 257,
    MAX_NAME_PROBE_BYTES = 256,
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

void reader_warn(reader_t *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *words = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    char *earlier = reader->warning;
    reader->warning =
        bson_strdup_printf("%s%s%s", earlier ? earlier : "", earlier ? "; " : "", words);
    bson_free(earlier);
    bson_free(words);
}

static bool has_at(const source_t *source, size_t offset, const char *bytes)
{
    return source->available >= offset + strlen(bytes) &&
           memcmp(source->next + offset, bytes, strlen(bytes)) == 0;
}

/* BSON starts with a length, which can look like the start of any other kind of file. A type and a
 * name follow it, and in a dump that name is `_id`. */
static bool starts_with_id(const source_t *source)
{
    return has_at(source, 5, "_id");
}

/* A document is below 32 MB, so the highest byte of its length is 0 or 1. The type of its first
 * field follows, and then a name that is not empty. */
static bool looks_like_bson(const source_t *source)
{
    const uint8_t *bytes = (const uint8_t *)source->next;
    const bool may_be_text =
        encoding_by_first_bytes(source->next, source->available) && !starts_with_id(source);
    return source->available >= 6 && bytes[3] <= 1 && bytes[4] >= 1 &&
           bytes[4] <= BSON_TYPE_DECIMAL128 && bytes[5] != 0 && !may_be_text;
}

static bool check_not_packed(source_t *source)
{
    static const struct {
        size_t offset;
        const char *signature;
        const char *problem;
    } PACKED[] = {
        {0, GZIP_SIGNATURE, "a file that gzip has packed twice; pipe it through gunzip -c"},
        {0, "PK\3\4", "a zip file or a workbook; unpack it, or save the sheet as CSV"},
        {0, "\xD0\xCF\x11\xE0", "a workbook; save the sheet as CSV"},
        {4, "1AY&SY", "a bzip2 file; pipe it through bunzip2 -c"},
        {0, "\3757zXZ", "an xz file; pipe it through xz -dc"},
        {0, "\x28\xB5\x2F\xFD", "a zstd file; pipe it through zstd -dc"},
        {0, "\x04\x22\x4D\x18", "an lz4 file; pipe it through lz4 -dc"},
        {0, "7z\xBC\xAF", "a 7z archive; unpack it"},
        {0, "Rar!\x1A", "a RAR archive; unpack it"},
        {0, "PAR1\x15", "a Parquet file; convert it to JSON Lines or CSV"},
        {0, "\x6D\xE2\x99\x81",
         "an archive of mongodump's; dump without --archive, and give the .bson file"},
    };
    for (size_t i = 0; i < sizeof PACKED / sizeof PACKED[0]; i++) {
        if (has_at(source, PACKED[i].offset, PACKED[i].signature)) {
            return source_fail(source, "this is %s", PACKED[i].problem);
        }
    }
    /* A text may have this word too, but not after a NUL. */
    if (has_at(source, TAR_SIGNATURE_OFFSET, "ustar") && !source->next[TAR_SIGNATURE_OFFSET - 1]) {
        return source_fail(source, "this is a tar archive; unpack it");
    }
    return true;
}

/* A header may start with a name in brackets, such as [Day] or {day}, which no JSON does. */
static bool starts_with_bracketed_name(source_t *source, size_t start)
{
    char line[MAX_NAME_PROBE_BYTES] = "";
    (void)source_has(source, start + sizeof line);
    memcpy(line, source->next + start, BSON_MIN(source->available - start, sizeof line - 1));
    line[strcspn(line, "\r\n")] = '\0';
    const char *name = line + 1 + strspn(line + 1, " ");
    const char *end = name + strcspn(name, "\"{}[]:,");
    /* A line of a log, such as "[INFO] started", goes on after the bracket. */
    const bool is_only_column = isalpha((unsigned char)name[0]) && strlen(end) == 1 &&
                                strncmp(name, "null", strlen("null")) != 0;
    return end > name && *end == (line[0] == '[' ? ']' : '}') &&
           (is_only_column || strpbrk(end, ",;\t|"));
}

/* A blank file is read as JSON without any document. */
static bool looks_like_json(source_t *source)
{
    for (size_t at = 0; at < MAX_BLANK_BYTES && source_has(source, at + 1); at++) {
        const char first = source->next[at];
        if (!isspace((unsigned char)first)) {
            return (first == '{' || first == '[') && !starts_with_bracketed_name(source, at);
        }
    }
    return true;
}

static bool format_is(const reader_t *reader, const char *format)
{
    return reader->options.format && strcasecmp(reader->options.format, format) == 0;
}

/* After conversion, the byte order mark of any encoding is that of UTF-8. */
static void skip_byte_order_marks(source_t *source)
{
    while (source_has(source, 3) && has_at(source, 0, "\xEF\xBB\xBF")) {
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
    const char *encoding = reader->options.encoding;
    if (!encoding) {
        encoding = encoding_by_first_bytes(source->next, source->available);
    }
    if (encoding && !source_convert_from(source, encoding)) {
        return;
    }
    skip_byte_order_marks(source);
    skip_lines(source, reader->options.skipped_lines);
    const bool may_be_json = !reader->options.format && !reader->options.columns;
    if (format_is(reader, "json") || (may_be_json && looks_like_json(source))) {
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
    if (has_at(&reader->source, 0, GZIP_SIGNATURE) && !starts_with_id(&reader->source)) {
        source_inflate(&reader->source);
        (void)source_has(&reader->source, SIGNATURE_BYTES);
    }
    if (format_is(reader, "bson") || (!options->format && looks_like_bson(&reader->source))) {
        dump_reader_open(reader);
    } else if (check_not_packed(&reader->source)) {
        open_text(reader);
    }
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
    if (!date_fields_convert(reader, record)) {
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
