#include "appshard/json_text.h"

#include <ctype.h>

static size_t skip_space(const char *text, size_t at, size_t length)
{
    while (at < length && isspace((unsigned char)text[at])) {
        at++;
    }
    return at;
}

/* Just past the brace that closes the object at `at`; 0 if none does. */
static size_t object_end(const char *text, size_t at, size_t length)
{
    size_t depth = 0;
    bool in_string = false;
    for (; at < length; at++) {
        if (in_string) {
            in_string = text[at] != '"';
            at += text[at] == '\\' ? 1 : 0;
        } else if (text[at] == '"') {
            in_string = true;
        } else if (text[at] == '{') {
            depth++;
        } else if (text[at] == '}' && --depth == 0) {
            return at + 1;
        }
    }
    return 0;
}

bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error)
{
    const size_t start = skip_space(text, 0, length);
    const size_t end = start < length && text[start] == '{' ? object_end(text, start, length) : 0;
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
