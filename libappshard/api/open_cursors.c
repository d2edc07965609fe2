/* The library does not see a cursor end that the driver reads by its physical name. So entries
 * age through two maps, and the older map is dropped once the server has long timed them out. */
#include "api/open_cursors.h"

#include "base/clock.h"
#include "base/lock.h"

enum { KEY_BYTES = 24, AGE_SECONDS = 3600 };

static char *take(collection_state_t *state, const char *key)
{
    char *collection = map_take(&state->open_cursors[0], key);
    return collection ? collection : map_take(&state->open_cursors[1], key);
}

void open_cursors_put(collection_state_t *state, int64_t id, const char *collection)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    lock_shared();
    if (clock_passed(state->open_cursors_age_at)) {
        map_clear(&state->open_cursors[1], bson_free);
        state->open_cursors[1] = state->open_cursors[0];
        state->open_cursors[0] = (map_t){0};
        state->open_cursors_age_at = clock_after_seconds(AGE_SECONDS);
    }
    bson_free(take(state, key));
    map_put(&state->open_cursors[0], key, bson_strdup(collection));
    unlock_shared();
}

const char *open_cursors_take(arena_t *arena, collection_state_t *state, int64_t id)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    lock_shared();
    char *collection = take(state, key);
    unlock_shared();
    return arena_own(arena, collection, bson_free);
}
