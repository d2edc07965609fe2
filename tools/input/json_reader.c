/* JSON Lines, and objects that span lines: in one array, or one after another. */
#include "input/reader.h"

#include "input/json_text.h"

#include <ctype.h>

static bool take(source_t *source, record_t *record, size_t length)
{
    *record = (record_t){.number = source->line, .text = source->next, .length = length};
    source_take(source, length);
    return true;
}

static bool parse(reader_t *reader, record_t *record)
{
    bson_t doc;
    bson_error_t error;
    if (!json_text_parse(record->text, record->length, &doc, &error)) {
        return record_spoil(reader, record, "%s",
                            bson_utf8_validate(record->text, record->length, true) ? error.message
                                                                                   : NOT_UTF8);
    }
    bson_concat(reader->doc, &doc);
    bson_destroy(&doc);
    return true;
}

/* The next character that is no space, which is not taken; or EOF. */
static int skip_space(source_t *source)
{
    while (source_has(source, 1) &&
           (isspace((unsigned char)source->next[0]) || source->next[0] == '\x1A')) {
        source_take(source, 1);
    }
    return source->available > 0 ? (unsigned char)source->next[0] : EOF;
}

static bool next_line(reader_t *reader, record_t *record)
{
    const size_t length =
        skip_space(&reader->source) == EOF ? 0 : source_line_length(&reader->source);
    return length > 0 && take(&reader->source, record, length);
}

static bool next_object(reader_t *reader, record_t *record)
{
    source_t *source = &reader->source;
    const int first = skip_space(source);
    if (first != '{') {
        return first != EOF && source_fail(source, "expected a JSON object");
    }
    json_scan_t scan = {0};
    while (!json_scan_object(&scan, source->next, source->available)) {
        if (source->available > MAX_RECORD_BYTES) {
            return source_fail(source, "the JSON object does not end within 32 MB");
        }
        if (!source_has(source, source->available + 1)) {
            return source_fail(source, "the JSON object does not end");
        }
    }
    return take(source, record, scan.at);
}

/* A comma too many or too few leaves no doubt about the documents, but a missing end does. */
static bool next_in_array(reader_t *reader, record_t *record)
{
    source_t *source = &reader->source;
    if (skip_space(source) == ',') {
        source_take(source, 1);
    }
    const int first = skip_space(source);
    if (first == EOF) {
        return source_fail(source, "the JSON array does not end; the file may be cut short");
    }
    if (first != ']') {
        return next_object(reader, record);
    }
    source_take(source, 1);
    reader->next = NULL;
    return skip_space(source) != EOF && source_fail(source, "text follows the JSON array");
}

void json_reader_open(reader_t *reader)
{
    source_t *source = &reader->source;
    reader->parse = parse;
    if (skip_space(source) == '[') {
        source_take(source, 1);
        reader->next = next_in_array;
        return;
    }
    size_t at = 1;
    while (source_has(source, at + 1) && at < MAX_RECORD_BYTES &&
           (source->next[at] == ' ' || source->next[at] == '\t')) {
        at++;
    }
    const bool brace_stands_alone =
        source->available > at && (source->next[at] == '\n' || source->next[at] == '\r');
    reader->next = brace_stands_alone ? next_object : next_line;
}
