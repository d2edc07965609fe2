/* shard.ini, read and checked. */
#ifndef APPSHARD_CONFIG_CONFIG_H
#define APPSHARD_CONFIG_CONFIG_H

#include "layout/layout.h"

typedef struct {
    arena_t arena;
    const char *path;
    const char *uri; /* or NULL */
    VEC(layout_t) layouts;
    bson_error_t failure; /* where set, every name is listed, and every call on one fails so */
} config_t;

/* Starts from a zeroed config, which config_free() releases even after a failure. */
bool config_parse(config_t *config, const char *path, const uint8_t *bytes, size_t length,
                  bson_error_t *error);
void config_free(config_t *config);

#endif
