/* What a collection's name means under the configuration. */
#ifndef APPSHARD_CONFIG_LOOKUP_H
#define APPSHARD_CONFIG_LOOKUP_H

#include "config/config.h"

typedef struct {
    const layout_t *layout; /* NULL: unlisted, so calls pass straight through */
    size_t logical_length;  /* the logical collection's name is this much of it */
    const char *table;      /* "", or the query table that is opened by its own name */
} lookup_t;

lookup_t config_lookup(const config_t *config, const char *database, const char *name);
/* Whether a collection is one that the library makes under a name that is not logical. */
bool config_owns(const config_t *config, const char *database, const char *name);

#endif
