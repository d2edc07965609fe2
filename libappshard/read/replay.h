/* What a cursor has given, so that it can read again from the start and leave that out.
 *
 * Where order matters, the second read must begin with the very documents that were given. The
 * caller then has just what that read alone would give. Otherwise they may come at any time. */
#ifndef APPSHARD_READ_REPLAY_H
#define APPSHARD_READ_REPLAY_H

#include "base/doc.h"

/* Starts zeroed, but for `in_order`. */
typedef struct {
    bool in_order;
    int64_t count;       /* of the documents given */
    size_t before;       /* how many of them were given before the last rewind */
    uint64_t digest;     /* in order: of all that were given */
    uint64_t again;      /* in order: of those that have come again */
    size_t met_count;    /* in order: how many have */
    VEC(uint64_t) given; /* in any order: a hash of each */
    bool *met;
} replay_t;

typedef enum { REPLAY_NEW, REPLAY_GIVEN, REPLAY_DIFFERS } replay_verdict_t;

/* Notes a document that was read. */
replay_verdict_t replay_admit(arena_t *arena, replay_t *replay, const bson_t *doc);
/* After the last document: whether the two reads have added up to one answer. */
bool replay_is_whole(const replay_t *replay);

/* False where too many were given to be remembered. */
bool replay_rewind(arena_t *arena, replay_t *replay);

#endif
