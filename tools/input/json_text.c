#include "input/json_text.h"

#include <ctype.h>

static size_t skip_space(const char *text, size_t at, size_t length)
{
    while (at < length && isspace((unsigned char)text[at])) {
        at++;
    }
    return at;
}

bool json_scan_object(json_scan_t *scan, const char *text, size_t length)
{
    while (scan->at < length) {
        const char character = text[scan->at++];
        if (scan->in_string) {
            scan->in_string = character != '"';
            scan->at += character == '\\' ? 1 : 0;
        } else if (character == '"') {
            scan->in_string = true;
        } else if (character == '{') {
            scan->depth++;
        } else if (character == '}' && --scan->depth == 0) {
            return true;
        }
    }
    return false;
}

bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error)
{
    const size_t start = skip_space(text, 0, length);
    json_scan_t scan = {.at = start};
    const size_t end =
        start < length && text[start] == '{' && json_scan_object(&scan, text, length) ? scan.at : 0;
    const char *problem = NULL;
    if (start == length || text[start] != '{') {
        problem = "not a JSON object";
    } else if (end == 0) {
        problem = "the JSON object does not end";
    } else if (skip_space(text, end, length) < length) {
        problem = "text follows the JSON object";
    }
    if (problem) {
        bson_set_error(error, BSON_ERROR_JSON, BSON_JSON_ERROR_READ_CORRUPT_JS, "%s", problem);
        return false;
    }
    return bson_init_from_json(doc, text + start, (ssize_t)(end - start), error);
}
