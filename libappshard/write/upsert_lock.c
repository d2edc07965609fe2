#include "write/upsert_lock.h"

#include "base/invariant.h"
#include "catalog/record_update.h"
#include "layout/hash.h"
#include "server/retry.h"
#include "server/time_limit.h"

#include <xxhash.h>

enum { LOCK_EXPIRY_MILLISECONDS = 5000 };

static int64_t key_of(const assignments_t *values)
{
    /* A sum does not depend on the order of the fields. */
    uint64_t key = 0;
    VEC_EACH (i, *values) {
        const assignment_t *field = &values->items[i];
        key += XXH3_64bits_withSeed(field->path, strlen(field->path),
                                    hash_value(METHOD_XXH3, &field->value));
    }
    return (int64_t)key;
}

static bson_t *lock_filter(call_t *call, int64_t key)
{
    return DOC(&call->arena, "_id", "{", "collection", BCON_UTF8(call_logical(call)), "lock",
               BCON_INT64(key), "}");
}

static status_t write_lock(call_t *call, const bson_t *command, const bson_t **reply)
{
    if (call_in_transaction(call)) {
        return run_write_command(call, command, reply);
    }
    return metadata_write(call, command, reply);
}

/* A missing `at` is less than any date, so a new lock counts as one that has expired. */
static status_t try_lock(call_t *call, const bson_oid_t *owner, int64_t key, bool *is_taken)
{
    arena_t *arena = &call->arena;
    const bson_t *is_free = DOC(arena, "$lt", "[", "$at", "{", "$subtract", "[", "$$NOW",
                                BCON_INT32(LOCK_EXPIRY_MILLISECONDS), "]", "}", "]");
    const bson_t *taken = DOC(arena, "_id", "$_id", "owner", BCON_OID(owner), "at", "$$NOW");
    const bson_t *command =
        DOC(arena, "findAndModify", LAYOUTS_COLLECTION, "query",
            BCON_DOCUMENT(lock_filter(call, key)), "update", "[", "{", "$replaceWith", "{", "$cond",
            "[", BCON_DOCUMENT(is_free), BCON_DOCUMENT(taken), "$$ROOT", "]", "}", "}", "]",
            "upsert", BCON_BOOL(true), "new", BCON_BOOL(true));
    const bson_t *reply;
    const status_t status = write_lock(call, command, &reply);
    const bson_value_t holder = doc_value(reply, "value.owner");
    *is_taken = holder.value_type == BSON_TYPE_OID && bson_oid_equal(&holder.value.v_oid, owner);
    /* Two writers that make the same lock at once may collide on its id. */
    return call_in_transaction(call) ? status : status_tolerate(status, SERVER_DUPLICATE_KEY);
}

static status_t delete_lock(call_t *call, const bson_oid_t *owner, int64_t key)
{
    bson_t *filter = lock_filter(call, key);
    BSON_APPEND_OID(filter, "owner", owner);
    const bson_t *command = DOC(&call->arena, "findAndModify", LAYOUTS_COLLECTION, "query",
                                BCON_DOCUMENT(filter), "remove", BCON_BOOL(true));
    return write_lock(call, command, NULL);
}

/* A transaction cannot write to a collection that was made after it began. Where it is older than
 * the database's first record, it must do without the lock. */
static status_t transaction_sees_layouts(call_t *call, bool *sees)
{
    const bson_t *command = DOC(&call->arena, "find", LAYOUTS_COLLECTION, "projection", "{", "_id",
                                BCON_INT32(1), "}", "limit", BCON_INT32(1));
    const bson_t *reply;
    TRY(run_read_command(call, command, &reply));
    *sees = doc_has(reply, "cursor.firstBatch.0");
    return STATUS_OK;
}

static status_t wait_for_lock(call_t *call, const bson_oid_t *owner, int64_t key)
{
    retry_t retry = {0};
    do {
        const arena_t mark = call->arena;
        bool is_taken;
        TRY(try_lock(call, owner, key, &is_taken));
        arena_rewind(&call->arena, &mark);
        if (is_taken) {
            return STATUS_OK;
        }
    } while (!call_in_transaction(call) && retry_allowed(call, &retry, RETRY_WRITE_CONFLICT));
    return status_refusal(call, APPSHARD_ERROR_LIMIT,
                          "other upserts of the same document kept this one waiting; try again");
}

status_t upsert_lock(call_t *call, upsert_locks_t *locks, const assignments_t *values)
{
    INVARIANT(locks->count < COUNT_OF(locks->keys));
    bool can_lock = true;
    if (call->in_callers_transaction) {
        TRY(transaction_sees_layouts(call, &can_lock));
    }
    if (!can_lock) {
        return STATUS_OK;
    }
    if (locks->count == 0) {
        bson_oid_init(&locks->owner, NULL);
    }
    const int64_t key = key_of(values);
    TRY(wait_for_lock(call, &locks->owner, key));
    if (call_in_transaction(call)) {
        return delete_lock(call, &locks->owner, key);
    }
    locks->keys[locks->count++] = key;
    return STATUS_OK;
}

void upsert_unlock(call_t *call, upsert_locks_t *locks)
{
    time_limit_suspend(call);
    for (size_t i = 0; i < locks->count; i++) {
        status_ignore(delete_lock(call, &locks->owner, locks->keys[i]));
    }
    time_limit_resume(call);
    locks->count = 0;
}
