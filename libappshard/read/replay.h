/* What a cursor has given, so that it can read again from the start and leave that out.
 *
 * Where order matters, the second read must begin with the very documents that were given. The
 * caller then has just what that read alone would give. Otherwise they may come at any time. */
#ifndef APPSHARD_READ_REPLAY_H
#define APPSHARD_READ_REPLAY_H

#include "base/doc.h"

/* It starts zeroed, but for `in_order`. */
typedef struct {
    bool in_order;
    int64_t count;               /* The documents that have been given. */
    size_t given_before_restart; /* Those of them that were given before the last reread began. */

    /* ---- Where order matters ---- */
    uint64_t digest;        /* A digest of all documents that were given. */
    uint64_t reread_digest; /* A digest of those that the reread has passed so far. */
    size_t reread_count;    /* Their number. */

    /* ---- Where it does not ---- */
    VEC(uint64_t) given; /* A hash of each document that was given. */
    bool *is_reread;     /* For each of those, whether the reread has passed it. */
} replay_t;

typedef enum {
    REPLAY_NEW,     /* The caller has not had the document yet. */
    REPLAY_GIVEN,   /* The caller has had it, so it is left out. */
    REPLAY_DIFFERS, /* The second read did not begin with what was given, so it cannot go on. */
} replay_verdict_t;

/* Notes a document that was read, and says whether to give it to the caller. */
replay_verdict_t replay_admit(arena_t *arena, replay_t *replay, const bson_t *doc);
/* Tells, after the last document, whether the two reads have added up to one answer. */
bool replay_is_whole(const replay_t *replay);

/* Prepares for a read from the start. Returns false if too many documents were given to be
 * remembered. */
bool replay_begin_reread(arena_t *arena, replay_t *replay);

#endif
