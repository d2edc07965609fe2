/* Finds and parses one JSON object in a piece of text. */
#ifndef APPSHARD_INPUT_JSON_TEXT_H
#define APPSHARD_INPUT_JSON_TEXT_H

#include <bson/bson.h>

/* Parses exactly one object of Extended JSON. libbson alone would read an array as an object, and
 * ignore whatever follows the first. `doc` is initialised only on success. */
bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error);

/* The state of a search for an object's end. It starts zeroed, at an opening brace. */
typedef struct {
    size_t at;    /* the offset of the next byte to look at */
    size_t depth; /* how many braces are open */
    bool in_string;
} json_scan_t;

/* Returns true with `at` just past the closing brace. After false, it can be called again with the
 * same text made longer. It checks nothing but braces and quotes. */
bool json_scan_object(json_scan_t *scan, const char *text, size_t length);

#endif
