/* shard.ini, read and checked. */
#ifndef APPSHARD_LAYOUT_CONFIG_H
#define APPSHARD_LAYOUT_CONFIG_H

#include "layout/layout.h"

typedef struct {
    scratch_t scratch;
    const char *path;
    const char *uri; /* or NULL */
    VEC(layout_t) layouts;
    bson_error_t failure; /* where set, every name is listed, and every call on one fails so */
} config_t;

/* Both start from a zeroed config, which config_free() releases even after a failure. */
bool config_load(config_t *config, const char *path, bson_error_t *error);
bool config_parse(config_t *config, const char *path, const uint8_t *bytes, size_t length,
                  bson_error_t *error);
void config_free(config_t *config);

/* What a collection's name means. */
typedef struct {
    const layout_t *layout; /* NULL: unlisted, so calls pass straight through */
    size_t logical_length;  /* the logical collection's name is this much of it */
    const char *table;      /* "", or the query table that is opened by its own name */
} lookup_t;

lookup_t config_lookup(const config_t *config, const char *database, const char *name);
/* Whether a collection is one that the library makes under a name that is not logical. */
bool config_owns(const config_t *config, const char *database, const char *name);

#endif
