/* Whether the names of two tables could meet. */
#ifndef APPSHARD_CONFIG_COLLISIONS_H
#define APPSHARD_CONFIG_COLLISIONS_H

#include "layout/layout.h"

typedef struct {
    const char *pattern; /* of the logical name */
    const table_t *table;
} named_table_t;

/* A name that both could take, or NULL. */
const char *tables_collide(arena_t *arena, const named_table_t *left, const named_table_t *right);
/* The length of the table's longest name, leaving room for a generation. */
size_t longest_name(const named_table_t *named);

/* Under a pattern, "a" with the value "mobile_web" is "a_mobile" with "web". Gives a value that
 * ends in another, or NULL. */
const char *labels_collide(const named_table_t *named);

#endif
