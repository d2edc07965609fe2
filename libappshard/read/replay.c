#include "read/replay.h"

#include <xxhash.h>

enum { MAX_REMEMBERED = 1 << 18 };

/* The lowest bit of a hash says whether it is that of an id. */
enum { HAS_ID = 1 };

/* A document is hashed by its id where it has one, so that a document that has changed meanwhile is
 * still known. */
static uint64_t hash_of(const bson_t *doc)
{
    const uint8_t *bytes = bson_get_data(doc);
    bson_iter_t field = doc_iter(doc);
    if (!bson_iter_next(&field) || !iter_is(&field, "_id")) {
        return XXH3_64bits(bytes, doc->len) & ~(uint64_t)HAS_ID;
    }
    const uint32_t start = bson_iter_offset(&field);
    const uint32_t end = bson_iter_next(&field) ? bson_iter_offset(&field) : doc->len - 1;
    return XXH3_64bits(bytes + start, end - start) | HAS_ID;
}

static bool mark_if_already_given(replay_t *replay, uint64_t hash)
{
    size_t low = 0;
    for (size_t high = replay->given_before_restart; low < high;) {
        const size_t middle = (low + high) / 2;
        /* Of equal hashes, those that were reread come first. */
        if (replay->given.items[middle] < hash ||
            (replay->given.items[middle] == hash && replay->is_reread[middle])) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == replay->given_before_restart || replay->given.items[low] != hash) {
        return false;
    }
    replay->is_reread[low] = true;
    return true;
}

static replay_verdict_t admit_in_order(replay_t *replay, const bson_t *doc)
{
    const bool is_new = replay->reread_count == replay->given_before_restart;
    uint64_t *digest = is_new ? &replay->digest : &replay->reread_digest;
    *digest = XXH3_64bits_withSeed(bson_get_data(doc), doc->len, *digest);
    if (is_new) {
        return REPLAY_NEW;
    }
    replay->reread_count++;
    const bool has_caught_up = replay->reread_count == replay->given_before_restart;
    if (has_caught_up && replay->reread_digest != replay->digest) {
        return REPLAY_DIFFERS;
    }
    return REPLAY_GIVEN;
}

static replay_verdict_t admit_in_any_order(arena_t *arena, replay_t *replay, const bson_t *doc)
{
    const bool has_room = replay->given.count < MAX_REMEMBERED;
    const uint64_t hash = has_room || replay->given_before_restart > 0 ? hash_of(doc) : 0;
    if (mark_if_already_given(replay, hash)) {
        return REPLAY_GIVEN;
    }
    if (has_room) {
        VEC_PUSH(arena, replay->given, hash);
    }
    return REPLAY_NEW;
}

replay_verdict_t replay_admit(arena_t *arena, replay_t *replay, const bson_t *doc)
{
    replay_verdict_t verdict;
    if (replay->in_order) {
        verdict = admit_in_order(replay, doc);
    } else {
        verdict = admit_in_any_order(arena, replay, doc);
    }
    if (verdict == REPLAY_NEW) {
        replay->count++;
    }
    return verdict;
}

bool replay_is_whole(const replay_t *replay)
{
    if (replay->in_order) {
        return replay->reread_count == replay->given_before_restart;
    }
    /* A document without an id is known only by its content. If it did not come again, it may have
     * changed and been given a second time. */
    for (size_t i = 0; i < replay->given_before_restart; i++) {
        if (!replay->is_reread[i] && !(replay->given.items[i] & HAS_ID)) {
            return false;
        }
    }
    return true;
}

static int compare_hashes(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

bool replay_begin_reread(arena_t *arena, replay_t *replay)
{
    if (!replay->in_order && replay->count > MAX_REMEMBERED) {
        return false;
    }
    replay->given_before_restart = (size_t)replay->count;
    replay->reread_count = 0;
    replay->reread_digest = 0;
    if (replay->given.count > 0) {
        replay->is_reread = arena_alloc(arena, replay->given.count * sizeof(bool));
        qsort(replay->given.items, replay->given.count, sizeof(uint64_t), compare_hashes);
    }
    return true;
}
