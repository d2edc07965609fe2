/* Which physical collection each open cursor of a raw command is on. */
#ifndef APPSHARD_API_OPEN_CURSORS_H
#define APPSHARD_API_OPEN_CURSORS_H

#include "catalog/router.h"

void open_cursors_put(collection_state_t *state, int64_t id, const char *collection);
/* Forgets the cursor, and gives its collection; NULL if it is not known. */
const char *open_cursors_take(arena_t *arena, collection_state_t *state, int64_t id);

#endif
