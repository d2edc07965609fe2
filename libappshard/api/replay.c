#include "api/replay.h"

#include <xxhash.h>

enum { MOST_REMEMBERED = 1 << 18 };

/* By its id where it has one, so that a document that has changed meanwhile is still known. */
static uint64_t hash_of(const bson_t *doc)
{
    const uint8_t *bytes = bson_get_data(doc);
    bson_iter_t field = doc_iter(doc);
    if (!bson_iter_next(&field) || !iter_is(&field, "_id")) {
        return XXH3_64bits(bytes, doc->len);
    }
    const uint32_t start = bson_iter_offset(&field);
    return XXH3_64bits(bytes + start,
                       (bson_iter_next(&field) ? bson_iter_offset(&field) : doc->len - 1) - start);
}

static bool meet(replay_t *replay, uint64_t hash)
{
    size_t low = 0;
    for (size_t high = replay->sorted; low < high;) {
        const size_t middle = (low + high) / 2;
        /* Of equal hashes, those that were met come first. */
        if (replay->given.items[middle] < hash ||
            (replay->given.items[middle] == hash && replay->met[middle])) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == replay->sorted || replay->given.items[low] != hash) {
        return false;
    }
    replay->met[low] = true;
    return true;
}

bool replay_admit(scratch_t *scratch, replay_t *replay, const bson_t *doc)
{
    const bool has_room = replay->given.count < MOST_REMEMBERED;
    const uint64_t hash = has_room || replay->sorted > 0 ? hash_of(doc) : 0;
    if (meet(replay, hash)) {
        return false;
    }
    if (has_room) {
        VEC_PUSH(scratch, replay->given, hash);
    }
    replay->count++;
    return true;
}

bool replay_can_rewind(const replay_t *replay)
{
    return replay->count <= MOST_REMEMBERED;
}

static int compare_hashes(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void replay_rewind(scratch_t *scratch, replay_t *replay)
{
    replay->sorted = replay->given.count;
    replay->met = scratch_alloc(scratch, replay->sorted * sizeof(bool));
    if (replay->sorted > 0) {
        qsort(replay->given.items, replay->sorted, sizeof(uint64_t), compare_hashes);
    }
}
