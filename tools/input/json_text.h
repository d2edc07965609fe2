#ifndef APPSHARD_TOOLS_JSON_TEXT_H
#define APPSHARD_TOOLS_JSON_TEXT_H

#include <bson/bson.h>

/* Parses exactly one object of Extended JSON. libbson alone would read an array as an object, and
 * ignore whatever follows the first. `doc` is initialised only on success. */
bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error);

/* Starts zeroed, at an opening brace. */
typedef struct {
    size_t at;
    size_t depth;
    bool in_string;
} json_scan_t;

/* True with `at` just past the closing brace. Otherwise it can go on once there is more text. */
bool json_scan_object(json_scan_t *scan, const char *text, size_t length);

#endif
