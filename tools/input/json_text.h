/* Parses one JSON object or array, with the types of Extended JSON, into BSON. */
#ifndef APPSHARD_INPUT_JSON_TEXT_H
#define APPSHARD_INPUT_JSON_TEXT_H

#include "input/source.h"

typedef enum {
    JSON_PARSED,
    JSON_UNSTORABLE, /* it is JSON and its end is known, but a value in it is bad */
    JSON_MALFORMED,  /* it is no JSON, so its end is not known */
} json_outcome_t;

typedef struct {
    json_outcome_t outcome;
    size_t length;      /* of the value's text, unless it is malformed */
    bson_error_t error; /* unless it is parsed */
} json_value_t;

/* Parses the value whose brace or bracket is the source's next byte into the empty `doc`. It reads
 * as far as it needs, and takes nothing. */
json_value_t json_parse_next(source_t *source, bson_t *doc);

/* Each parses a text that is exactly one such value. `doc` is initialised only on success. */
bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error);
bool json_text_parse_array(const char *text, size_t length, bson_t *doc, bson_error_t *error);

#endif
