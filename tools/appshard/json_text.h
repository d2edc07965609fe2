#ifndef APPSHARD_TOOLS_JSON_TEXT_H
#define APPSHARD_TOOLS_JSON_TEXT_H

#include <bson/bson.h>

/* Parses exactly one object of Extended JSON. libbson alone would read an array as an object, and
 * ignore whatever follows the first. `doc` is initialised only on success. */
bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error);

#endif
