#include "catalog/last_switch.h"

#include "base/clock.h"
#include "base/lock.h"
#include "server/commands.h"

/* No snapshot is expected to be read for longer than this after a switch. By default the server
 * keeps one for half as long. */
enum { MAX_SNAPSHOT_AGE_MILLISECONDS = 600000 };

bool catalog_switch_is_recent(call_t *call)
{
    const record_t *record = catalog_record(call);
    /* A reshard that is under way may have renamed the log or named it back, and the record has no
     * time for that. */
    if (record->switches == 0 || record_is_resharding(record)) {
        return record->switches > 0;
    }
    /* The server has stored the time, so only the server can tell its age. */
    catalog_t *catalog = (catalog_t *)call->catalog;
    int64_t now;
    if (catalog->switch_is_recent_until == 0 && server_now(call, &now) == STATUS_OK) {
        const int64_t left = record->switched_at + MAX_SNAPSHOT_AGE_MILLISECONDS - now;
        catalog->switch_is_recent_until =
            clock_now() + BSON_MAX(left, 0) * MICROSECONDS_PER_MILLISECOND;
    }
    return catalog->switch_is_recent_until == 0 || clock_now() < catalog->switch_is_recent_until;
}

status_t catalog_switch_is_visible(call_t *call, const bson_t *opts, bool *is_visible)
{
    const arena_t mark = call->arena;
    const bson_t *filter = record_switch_filter(&call->arena, catalog_record(call));
    bson_t *command =
        DOC(&call->arena, "find", LAYOUTS_COLLECTION, "filter", BCON_DOCUMENT(filter));
    doc_append_only(command, opts, NAMES("readConcern"));
    const bson_t *reply;
    TRY(run_read_command(call, command, &reply));
    *is_visible = doc_has(reply, "cursor.firstBatch.0");
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

bool catalog_member_has_switch(const call_t *call, const char *address)
{
    global_lock();
    const bool has_switch = strings_contain(&call->catalog->members, address);
    global_unlock();
    return has_switch;
}

void catalog_note_member_has_switch(call_t *call, const char *address)
{
    catalog_t *catalog = (catalog_t *)call->catalog;
    global_lock();
    if (!strings_contain(&catalog->members, address)) {
        const char *copy = arena_strndup(&catalog->arena, address, strlen(address));
        VEC_PUSH(&catalog->arena, catalog->members, copy);
    }
    global_unlock();
}
