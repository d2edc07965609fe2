/* Checks that no physical collection's name could belong to two tables, or be too long. */
#ifndef APPSHARD_CONFIG_COLLISIONS_H
#define APPSHARD_CONFIG_COLLISIONS_H

#include "layout/layout.h"

typedef struct {
    const char *pattern; /* The logical collection's name, with `*` for any text. */
    const table_t *table;
} named_table_t;

/* Returns a name that both tables could take, or NULL. */
const char *colliding_name(arena_t *arena, const named_table_t *left, const named_table_t *right);
/* Returns the length of the table's longest name, with room for a suffix up to "_old999". */
size_t longest_name(const named_table_t *named);

/* Under a pattern, the name "a_mobile_web" could be the collection "a" with the value "mobile_web",
 * or "a_mobile" with "web". Returns a label that ends in another like this, or NULL. */
const char *colliding_label(const named_table_t *named);

#endif
