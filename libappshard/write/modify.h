/* Carries out one update, delete or find-and-modify, a step at a time. bulk.c has the loop. */
#ifndef APPSHARD_WRITE_MODIFY_H
#define APPSHARD_WRITE_MODIFY_H

#include "write/listing.h"

typedef enum {
    MODIFY_SEARCH, /* Nothing has been changed, so the statement starts from its filter. */
    MODIFY_LISTED, /* The matches of a write of many are listed, and are being changed. */
    MODIFY_MISS,   /* Nothing has matched, so the statement is to be validated, or to upsert. */
    MODIFY_DONE,
} modify_phase_t;

/* How far one statement has come. It lasts across a switch, and holds nothing of a plan. */
typedef struct {
    listing_t listing;
    modify_phase_t phase;
    bool was_overtaken;  /* A guard has failed, perhaps because a row is behind the log. */
    uint32_t duplicates; /* How often its upsert has met a duplicate key. */

    int64_t matched; /* For a delete, these were removed. */
    int64_t modified;
    bson_value_t upserted_id; /* It has no type unless a document was upserted. */
    const bson_t *reply;      /* The reply of a find-and-modify. */
} modify_t;

modify_t modify_new(void);
void modify_free(modify_t *modify);

MUST_CHECK status_t modify_step(call_t *call, const write_loop_t *loop,
                                const modification_t *modification, modify_t *modify);

#endif
