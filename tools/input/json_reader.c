/* Reads JSON objects, in arrays or one after another, however they are spread over lines.
 *
 * Only the parser can tell where an object ends, so a record is parsed as it is found. */
#include "input/reader.h"

#include "input/json_text.h"

#include <ctype.h>

#define CTRL_Z '\x1A' /* DOS programs end a file with it. */

typedef struct {
    bson_t *doc;     /* of the record that was found last */
    bool has_arrays; /* the file starts with one */
    bool in_array;
    bool spans_lines; /* the objects are not one to a line, so a line is not a record */
} json_t;

static bool is_line_end(char character)
{
    return character == '\n' || character == '\r';
}

/* Takes any spaces, and returns the character after them without taking it, or EOF. */
static int skip_space(source_t *source)
{
    while (source_has(source, 1) &&
           (isspace((unsigned char)source->next[0]) || source->next[0] == CTRL_Z)) {
        source_take(source, 1);
    }
    return source->available > 0 ? (unsigned char)source->next[0] : EOF;
}

/* Returns the first character from this offset on that is no space, or '\n' if the line has none.
 */
static char next_in_line(source_t *source, size_t at)
{
    for (; at < MAX_RECORD_BYTES && source_has(source, at + 1); at++) {
        const char character = source->next[at];
        if (is_line_end(character)) {
            break;
        }
        if (!isspace((unsigned char)character) && character != CTRL_Z) {
            return character;
        }
    }
    return '\n';
}

/* Finds the end of an object that is no JSON by its braces, so that reading can go on after it.
 * Returns 0 if there is none. */
static size_t length_by_braces(source_t *source)
{
    size_t depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < MAX_RECORD_BYTES && source_has(source, at + 1); at++) {
        const char character = source->next[at];
        if (in_string && character == '\\') {
            at++;
        } else if (character == '"') {
            in_string = !in_string;
        } else if (!in_string && character == '{') {
            depth++;
        } else if (!in_string && character == '}' && --depth == 0) {
            return at + 1;
        }
    }
    return 0;
}

/* Makes a record of the next `length` bytes, which is a bad one if `problem` is not NULL. A length
 * of 0 means that a bad record's end was not found, so the whole source fails. */
static bool take_record(reader_t *reader, input_record_t *record, size_t length,
                        const char *problem)
{
    source_t *source = &reader->source;
    if (length == 0) {
        return source_fail(source, "%s", problem);
    }
    *record = (input_record_t){.number = source->line, .text = source->next, .length = length};
    source_take(source, length);
    if (problem) {
        (void)record_fail(reader, record, "%s", problem);
    }
    return true;
}

static bool next_object(reader_t *reader, input_record_t *record)
{
    source_t *source = &reader->source;
    json_t *json = reader->state;
    const bool is_line = !json->spans_lines;
    bson_reinit(json->doc);
    const json_value_t value = json_parse_next(source, json->doc);
    if (value.outcome == JSON_MALFORMED) {
        const size_t length = is_line ? source_line_length(source) : length_by_braces(source);
        return take_record(reader, record, length, value.error.message);
    }
    const bool is_in_one_line =
        !memchr(source->next, '\n', value.length) && !memchr(source->next, '\r', value.length);
    if (is_line && is_in_one_line && !strchr("\n{", next_in_line(source, value.length))) {
        return take_record(reader, record, source_line_length(source),
                           "text follows the JSON object");
    }
    json->spans_lines = json->spans_lines || !is_in_one_line;
    const char *problem = value.outcome == JSON_PARSED ? NULL : value.error.message;
    return take_record(reader, record, value.length, problem);
}

/* Takes the brackets and commas before the next element, and returns its first character or EOF. A
 * missing comma or a trailing one leaves no doubt about the documents, so it is accepted. */
static int skip_to_element(source_t *source, json_t *json)
{
    for (;;) {
        const int first = skip_space(source);
        const bool opens = !json->in_array && first == '[';
        const bool closes = json->in_array && first == ']';
        if (!opens && !closes && !(json->in_array && first == ',')) {
            return first;
        }
        json->in_array = !closes;
        source_take(source, 1);
    }
}

static bool next_record(reader_t *reader, input_record_t *record)
{
    source_t *source = &reader->source;
    json_t *json = reader->state;
    /* Among lines of objects, a line that starts with a bracket is a bad one, such as "[WARN]". */
    const int first = json->has_arrays ? skip_to_element(source, json) : skip_space(source);
    if (first == EOF) {
        if (json->in_array) {
            return source_fail(source, "the JSON array does not end; the file may be cut short");
        }
        return false;
    }
    if (first == '{') {
        return next_object(reader, record);
    }
    if (json->spans_lines) {
        return source_fail(source, "expected a JSON object");
    }
    return take_record(reader, record, source_line_length(source), "not a JSON object");
}

static bool give_document(reader_t *reader, input_record_t *record)
{
    (void)record;
    const json_t *json = reader->state;
    return bson_concat(reader->doc, json->doc);
}

static void close_json(reader_t *reader)
{
    json_t *json = reader->state;
    bson_destroy(json->doc);
    bson_free(json);
}

void json_reader_open(reader_t *reader)
{
    json_t *json = bson_malloc0(sizeof *json);
    json->doc = bson_new();
    json->has_arrays = skip_space(&reader->source) == '[';
    json->spans_lines = json->has_arrays || next_in_line(&reader->source, 1) == '\n';
    reader->state = json;
    reader->next = next_record;
    reader->parse = give_document;
    reader->close = close_json;
}
