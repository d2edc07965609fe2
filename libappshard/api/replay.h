/* What a cursor has given, so that it can read again from the start and leave that out. */
#ifndef APPSHARD_API_REPLAY_H
#define APPSHARD_API_REPLAY_H

#include "base/doc.h"

/* Starts zeroed. */
typedef struct {
    VEC(uint64_t) given; /* hashes */
    int64_t count;
    size_t sorted; /* how many were given before the last rewind */
    bool *met;
} replay_t;

/* Notes a document. False if it was given before the last rewind. */
bool replay_admit(scratch_t *scratch, replay_t *replay, const bson_t *doc);

/* False where too many were given to be remembered. */
bool replay_can_rewind(const replay_t *replay);
void replay_rewind(scratch_t *scratch, replay_t *replay);

#endif
