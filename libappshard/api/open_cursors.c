/* The library does not see a cursor end that the driver reads by its physical name. So entries
 * age through two maps, and the older map is dropped once the server has long timed them out. */
#include "api/open_cursors.h"

#include "base/clock.h"
#include "base/lock.h"

enum { KEY_BYTES = 24, AGE_SECONDS = 3600 };

static char *take(binding_t *binding, const char *key)
{
    char *collection = map_take(&binding->open_cursors[0], key);
    return collection ? collection : map_take(&binding->open_cursors[1], key);
}

void open_cursors_put(binding_t *binding, int64_t id, const char *collection)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    lock_shared();
    if (clock_passed(binding->open_cursors_age_at)) {
        map_clear(&binding->open_cursors[1], bson_free);
        binding->open_cursors[1] = binding->open_cursors[0];
        binding->open_cursors[0] = (map_t){0};
        binding->open_cursors_age_at = clock_after_seconds(AGE_SECONDS);
    }
    bson_free(take(binding, key));
    map_put(&binding->open_cursors[0], key, bson_strdup(collection));
    unlock_shared();
}

const char *open_cursors_take(scratch_t *scratch, binding_t *binding, int64_t id)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    lock_shared();
    char *collection = take(binding, key);
    unlock_shared();
    return scratch_own(scratch, collection, bson_free);
}
