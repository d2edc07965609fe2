/* Finds where a JSON object ends, so that libbson is given exactly one. */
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
            if (character == '\\') {
                scan->at++; /* An escaped quote does not end the string. */
            }
        } else if (character == '"') {
            scan->in_string = true;
        } else if (character == '{') {
            scan->depth++;
        } else if (character == '}') {
            scan->depth--;
            if (scan->depth == 0) {
                return true;
            }
        }
    }
    return false;
}

static bool fail_as_corrupt(bson_error_t *error, const char *problem)
{
    bson_set_error(error, BSON_ERROR_JSON, BSON_JSON_ERROR_READ_CORRUPT_JS, "%s", problem);
    return false;
}

bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error)
{
    const size_t start = skip_space(text, 0, length);
    if (start == length || text[start] != '{') {
        return fail_as_corrupt(error, "not a JSON object");
    }
    json_scan_t scan = {.at = start};
    if (!json_scan_object(&scan, text, length)) {
        return fail_as_corrupt(error, "the JSON object does not end");
    }
    if (skip_space(text, scan.at, length) < length) {
        return fail_as_corrupt(error, "text follows the JSON object");
    }
    return bson_init_from_json(doc, text + start, (ssize_t)(scan.at - start), error);
}
