/* Builds one BSON document from yajl's events for one JSON object or array. */
#ifndef APPSHARD_INPUT_JSON_BUILDER_H
#define APPSHARD_INPUT_JSON_BUILDER_H

#include <bson/bson.h>
#include <yajl/yajl_parse.h>

enum { MAX_JSON_DEPTH = 200 };

/* An object or array that has begun and not ended. */
typedef struct {
    bson_t *doc;
    bool is_array;
    uint32_t count; /* of its members so far */
    char **keys;    /* of an object's members; the last is that of the value being read */
    char index[16]; /* the key of an array's element */
} json_level_t;

typedef struct {
    bson_t *result;       /* the caller's empty document, which gets the members */
    bool is_complete;     /* the value has ended; the parser is then cancelled */
    bool is_too_deep;     /* the parser was cancelled before the end */
    bson_error_t problem; /* the first value that BSON cannot hold; parsing goes on past it */
    size_t bytes;         /* about the size of all levels together */
    size_t depth;
    json_level_t levels[MAX_JSON_DEPTH];
} json_builder_t;

/* Their context is the builder. The text must start with a brace or a bracket. */
extern const yajl_callbacks JSON_BUILDER_CALLBACKS;

void json_builder_start(json_builder_t *builder, bson_t *result);
/* Frees the levels that an error has left open. */
void json_builder_finish(json_builder_t *builder);

#endif
