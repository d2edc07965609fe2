/* Remembers the physical collection of each open cursor of a raw command. It is thread-safe. */
#ifndef APPSHARD_API_OPEN_CURSORS_H
#define APPSHARD_API_OPEN_CURSORS_H

#include "catalog/router.h"

/* Copies the collection's name. An entry that is never taken is kept for at least an hour. */
void open_cursors_put(collection_state_t *state, int64_t id, const char *collection);
/* Forgets the cursor, and returns its collection in the arena; or NULL if it is not known. */
const char *open_cursors_take(arena_t *arena, collection_state_t *state, int64_t id);

#endif
