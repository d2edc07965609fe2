/* Says what a collection's name means under the configuration. */
#ifndef APPSHARD_CONFIG_LOOKUP_H
#define APPSHARD_CONFIG_LOOKUP_H

#include "config/config.h"

typedef struct {
    /* The layout is NULL for an unlisted name, whose calls pass straight through. */
    const layout_t *layout;
    size_t logical_length; /* The logical collection's name is this many bytes of the name. */
    const char *table;     /* It is "", or the query table that is opened by its own name. */
} lookup_t;

/* The result points into the config. The name of a query table has priority over a pattern that
 * matches it too. */
lookup_t config_lookup(const config_t *config, const char *database, const char *name);
/* Whether a collection is one that the library makes under a name that is not logical. */
bool config_owns(const config_t *config, const char *database, const char *name);
/* Whether the name is unlisted, and a layout could use it for a physical collection. A program may
 * read such a collection, but what it wrote there would be taken for the layout's. */
bool config_reserves(const config_t *config, const char *database, const char *name);

#endif
