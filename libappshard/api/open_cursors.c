/* The library does not see the end of a cursor that the driver reads under its physical name, so
 * entries must expire. They age through two maps. Each hour the older map is dropped, long after
 * the server has timed its cursors out, and the newer map takes its place. */
#include "api/open_cursors.h"

#include "base/clock.h"
#include "base/lock.h"

enum { KEY_BYTES = 24, AGING_INTERVAL_SECONDS = 3600 };
enum { NEWER, OLDER };

/* These two need global_lock(). */
static char *take_entry(collection_state_t *state, const char *key)
{
    char *collection = map_take(&state->open_cursors[NEWER], key);
    if (!collection) {
        collection = map_take(&state->open_cursors[OLDER], key);
    }
    return collection;
}

static void age_entries(collection_state_t *state)
{
    map_clear(&state->open_cursors[OLDER], bson_free);
    state->open_cursors[OLDER] = state->open_cursors[NEWER];
    state->open_cursors[NEWER] = (map_t){0};
    state->open_cursors_age_at = clock_after_seconds(AGING_INTERVAL_SECONDS);
}

void open_cursors_put(collection_state_t *state, int64_t id, const char *collection)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    global_lock();
    if (clock_passed(state->open_cursors_age_at)) {
        age_entries(state);
    }
    bson_free(take_entry(state, key));
    map_put(&state->open_cursors[NEWER], key, bson_strdup(collection));
    state->open_cursors_expire_at = clock_after_seconds(AGING_INTERVAL_SECONDS);
    global_unlock();
}

const char *open_cursors_take(arena_t *arena, collection_state_t *state, int64_t id)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    global_lock();
    char *collection = take_entry(state, key);
    global_unlock();
    return arena_own(arena, collection, bson_free);
}
