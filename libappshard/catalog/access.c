#include "catalog/access.h"

typedef struct {
    /* The call finishes the operation that holds this lock, in case that one was interrupted. */
    record_lock_t own_lock;
    /* The call changes documents or indexes, so it waits while a reshard holds writes. */
    bool writes;
    bool ignores_locks;
    bool changes_layout;
} access_rules_t;

static const access_rules_t RULES[] = {
    [CALL_READ] = {0},
    [CALL_WRITE] = {.writes = true},
    [CALL_JOB] = {0},
    [CALL_STATUS] = {.ignores_locks = true},
    [CALL_DROP] = {.writes = true, .own_lock = LOCK_DROP},
    [CALL_RENAME] = {.writes = true, .own_lock = LOCK_RENAME},
    [CALL_RENAME_TARGET] = {.writes = true, .own_lock = LOCK_RENAME, .changes_layout = true},
    [CALL_RESHARD] = {.own_lock = LOCK_RESHARD, .changes_layout = true},
    [CALL_ADOPT] = {.own_lock = LOCK_RESHARD, .changes_layout = true},
};

record_lock_t access_blocking_lock(call_kind_t kind, const record_t *record)
{
    const access_rules_t *rules = &RULES[kind];
    const bool is_held = rules->writes && record->reshard.phase == RESHARD_HOLDING;
    const record_lock_t lock = is_held ? LOCK_RESHARD : record->lock;
    const bool is_own = lock == rules->own_lock || (kind == CALL_ADOPT && lock == LOCK_ADOPT);
    if (rules->ignores_locks || is_own) {
        return LOCK_NONE;
    }
    return lock;
}

bool access_changes_layout(call_kind_t kind)
{
    return RULES[kind].changes_layout;
}
