#include "api/open_cursors.h"

#include "api/cursor.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"

enum { KEY_BYTES = 24, IDLE_SECONDS = 1800, SWEEP_SECONDS = 60 };

typedef struct entry {
    open_cursor_t open;
    char key[KEY_BYTES];
    int64_t expires_at;
    struct entry *next_to_go;
} entry_t;

/* global_lock() guards these. The driver's function that continues a command's cursor takes no
 * router, so the table is the process's. */
static map_t entries;
static int64_t next_sweep_at;

typedef struct {
    const appshard_t *router;
    entry_t *to_go;
} sweep_t;

static void note_if_to_go(void *value, void *context)
{
    entry_t *entry = value;
    sweep_t *sweep = context;
    const appshard_cursor_t *cursor = entry->open.cursor;
    if (clock_passed(entry->expires_at) ||
        (cursor && cursor->call.target.router == sweep->router)) {
        entry->next_to_go = sweep->to_go;
        sweep->to_go = entry;
    }
}

void open_cursors_forget(const appshard_t *router)
{
    sweep_t sweep = {.router = router};
    global_lock();
    next_sweep_at = clock_after_seconds(SWEEP_SECONDS);
    map_each(&entries, note_if_to_go, &sweep);
    for (const entry_t *entry = sweep.to_go; entry; entry = entry->next_to_go) {
        (void)map_take(&entries, entry->key);
    }
    global_unlock();
    while (sweep.to_go) {
        entry_t *entry = sweep.to_go;
        sweep.to_go = entry->next_to_go;
        appshard_cursor_destroy(entry->open.cursor);
        bson_free(entry->open.collection);
        bson_free(entry);
    }
}

void open_cursors_put(int64_t id, open_cursor_t entry)
{
    entry_t *added = bson_malloc0(sizeof *added);
    added->open = entry;
    added->expires_at = clock_after_seconds(IDLE_SECONDS);
    bson_snprintf(added->key, sizeof added->key, "%" PRId64, id);
    if (entry.cursor) {
        /* The program may destroy its client before it reads on, or use another. */
        entry.cursor->call.target.client = NULL;
    }
    bson_free(open_cursors_take(id).collection);
    global_lock();
    map_put(&entries, added->key, added);
    const bool is_sweep_due = clock_passed(next_sweep_at);
    global_unlock();
    if (is_sweep_due) {
        open_cursors_forget(NULL);
    }
}

open_cursor_t open_cursors_take(int64_t id)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    global_lock();
    entry_t *entry = map_take(&entries, key);
    global_unlock();
    const open_cursor_t open = entry ? entry->open : (open_cursor_t){0};
    bson_free(entry);
    return open;
}

bool open_cursors_has_own(int64_t id)
{
    char key[KEY_BYTES];
    bson_snprintf(key, sizeof key, "%" PRId64, id);
    global_lock();
    const entry_t *entry = map_get(&entries, key);
    const bool is_own = entry && entry->open.cursor;
    global_unlock();
    return is_own;
}
