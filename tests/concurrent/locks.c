/* Workers compete for a lock in two ways. Each upserts its document by name, which only one may
 * create. Each then claims it by changing `v` from 0 to a token, which only one may do. */
#include "concurrent/workload.h"

#define KIND "lock"

enum { TURNS_PER_LOCK = 4, LAPSE_MILLISECONDS = 4000 };

typedef struct {
    shared_int_t creators;
    shared_int_t grants;
    shared_int_t holder;            /* The token whose claim was granted. */
    _Atomic bool has_claim;         /* A claim was answered, so the lock is taken. */
    _Atomic bool may_be_duplicated; /* See note_duration(). */
    /* By token. A claim stays open if it was granted or its outcome is unknown. */
    _Atomic bool claim_is_open[TURNS_PER_LOCK + 1];
} lock_t;

/* Without transactions, the lock that the library takes for an upsert lapses after five seconds.
 * An upsert that has taken so long may therefore have made a second document. */
static void note_duration(const caller_t *caller, lock_t *lock, int64_t start)
{
    if (caller->history->target->upsert_lock_lapses &&
        now_in_milliseconds() - start >= LAPSE_MILLISECONDS) {
        lock->may_be_duplicated = true;
    }
}

/* The contenders' documents differ in uid and region, so they belong in different collections. */
static bool create(caller_t *caller, lock_t *lock, const char *name)
{
    const bson_t *step =
        json("{'op': 'update_one', 'filter': {'name': '%s'}, 'opts': {'upsert': true}, "
             "'doc': {'$setOnInsert': {'uid': '%s', 'region': '%s', 'v': 0}}}",
             name, name_of(KIND, choose(caller, TURNS_PER_LOCK)), any_region(caller));
    const int64_t start = now_in_milliseconds();
    const bson_t *result = call_write(caller, step);
    note_duration(caller, lock, start);
    lock->creators += number_at(result, "reply.upsertedCount");
    return result != NULL;
}

static bool claim(caller_t *caller, lock_t *lock, const char *name, int64_t token)
{
    lock->claim_is_open[token] = true;
    const bson_t *result =
        call_write(caller, json("{'op': 'find_and_modify', 'filter': {'name': '%s', 'v': 0}, "
                                "'doc': {'$set': {'v': %" PRId64 "}}}",
                                name, token));
    if (!result) {
        return false;
    }
    if (part(result, "reply.value")) {
        lock->grants++;
        lock->holder = token;
    } else {
        lock->claim_is_open[token] = false;
    }
    lock->has_claim = true;
    return true;
}

static bool compete(caller_t *caller, int64_t turn)
{
    const int64_t number = turn / TURNS_PER_LOCK;
    lock_t *lock = (lock_t *)caller->ledger + number;
    const char *name = name_of(KIND, number);
    if (!create(caller, lock, name)) {
        return false;
    }
    const bool is_answered = claim(caller, lock, name, turn % TURNS_PER_LOCK + 1);
    return is_answered && !lock->may_be_duplicated;
}

static void check_lock(caller_t *caller, const lock_t *lock, const char *name, stored_t stored)
{
    const int64_t creators = lock->creators;
    const int64_t grants = lock->grants;
    expect(caller, stored.copies <= 1 && creators <= stored.copies,
           "%s is stored %" PRId64 " times, and %" PRId64 " upserts created it", name,
           stored.copies, creators);
    expect(caller, grants <= 1, "%" PRId64 " claims of %s were granted", grants, name);
    if (grants == 1) {
        expect(caller, stored.v == lock->holder,
               "%s was granted to %" PRId64 ", and is held by %" PRId64, name,
               (int64_t)lock->holder, stored.v);
    } else if (stored.v == 0) {
        expect(caller, !lock->has_claim, "%s is free, and yet a claim was denied", name);
    } else {
        expect(caller, stored.v <= TURNS_PER_LOCK && lock->claim_is_open[stored.v],
               "%s is held by %" PRId64 ", whose claim was denied", name, stored.v);
    }
}

static void check_locks(caller_t *caller, int64_t turns)
{
    const lock_t *locks = caller->ledger;
    stored_t *stored = read_stored(caller, KIND, turns);
    for (int64_t i = 0; i < turns; i++) {
        if (!locks[i].may_be_duplicated || stored[i].copies <= 1) {
            check_lock(caller, &locks[i], name_of(KIND, i), stored[i]);
        }
    }
    bson_free(stored);
}

const workload_t LOCKS = {"a lock is granted once", sizeof(lock_t), compete, check_locks};
