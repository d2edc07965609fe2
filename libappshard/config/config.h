/* The contents of shard.ini, parsed and checked. */
#ifndef APPSHARD_CONFIG_CONFIG_H
#define APPSHARD_CONFIG_CONFIG_H

#include "layout/layout.h"

typedef struct {
    arena_t arena; /* It owns all that the other fields point to. */
    const char *path;
    const char *uri;  /* It is NULL where the file does not say. */
    uint32_t workers; /* It is 0 where the file does not say. */
    VEC(layout_t) layouts;
    /* The preload library cannot report a bad file when it loads, so it sets this error. Every name
     * then counts as listed, and every call on a collection fails with it. */
    bson_error_t failure;
} config_t;

/* Parses the bytes of a file into a zeroed config. `path` is for messages, which name the line at
 * fault. The caller calls config_free() even after a failure. */
bool config_parse(config_t *config, const char *path, const uint8_t *bytes, size_t length,
                  bson_error_t *error);
void config_free(config_t *config);

#endif
