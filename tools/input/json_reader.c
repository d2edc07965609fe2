/* Reads JSON Lines, and objects that span lines, either in one array or one after another. */
#include "input/reader.h"

#include "input/json_text.h"

#include <ctype.h>

static void take_record(source_t *source, input_record_t *record, size_t length)
{
    *record = (input_record_t){.number = source->line, .text = source->next, .length = length};
    source_take(source, length);
}

static bool parse_object(reader_t *reader, input_record_t *record)
{
    bson_t doc;
    bson_error_t error;
    if (!json_text_parse(record->text, record->length, &doc, &error)) {
        const bool is_utf8 = bson_utf8_validate(record->text, record->length, true);
        return record_fail(reader, record, "%s", is_utf8 ? error.message : NOT_UTF8);
    }
    bson_concat(reader->doc, &doc);
    bson_destroy(&doc);
    return true;
}

/* Takes any spaces, and the Ctrl-Z with which DOS programs end a file. Returns the character after
 * them without taking it, or EOF. */
static int skip_space(source_t *source)
{
    while (source_has(source, 1) &&
           (isspace((unsigned char)source->next[0]) || source->next[0] == '\x1A')) {
        source_take(source, 1);
    }
    return source->available > 0 ? (unsigned char)source->next[0] : EOF;
}

static bool next_line(reader_t *reader, input_record_t *record)
{
    source_t *source = &reader->source;
    if (skip_space(source) == EOF) {
        return false;
    }
    const size_t length = source_line_length(source);
    if (length == 0) {
        return false;
    }
    take_record(source, record, length);
    return true;
}

static bool next_object(reader_t *reader, input_record_t *record)
{
    source_t *source = &reader->source;
    const int first = skip_space(source);
    if (first == EOF) {
        return false;
    }
    if (first != '{') {
        return source_fail(source, "expected a JSON object");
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
    take_record(source, record, scan.at);
    return true;
}

/* A missing comma or a trailing one leaves no doubt about the documents, so it is accepted. A
 * missing closing bracket may mean that documents are lost, so it is an error. */
static bool next_in_array(reader_t *reader, input_record_t *record)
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
    if (skip_space(source) != EOF) {
        return source_fail(source, "text follows the JSON array");
    }
    return false;
}

/* Whether the first character has its line to itself, as the brace of pretty-printed JSON has. */
static bool first_character_stands_alone(source_t *source)
{
    size_t at = 1;
    while (source_has(source, at + 1) && at < MAX_RECORD_BYTES &&
           (source->next[at] == ' ' || source->next[at] == '\t')) {
        at++;
    }
    return source->available > at && (source->next[at] == '\n' || source->next[at] == '\r');
}

void json_reader_open(reader_t *reader)
{
    source_t *source = &reader->source;
    reader->parse = parse_object;
    if (skip_space(source) == '[') {
        source_take(source, 1);
        reader->next = next_in_array;
    } else if (first_character_stands_alone(source)) {
        reader->next = next_object;
    } else {
        reader->next = next_line;
    }
}
