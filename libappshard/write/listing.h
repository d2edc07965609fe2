/* The matches of a write of many, between its search and its units.
 *
 * The guarantee: each document that matches throughout the write is changed exactly once.
 *
 * The matches are listed in a transaction, whose snapshot shows each document in exactly one
 * collection. All are checked before the first is changed, so a refusal changes nothing. Each unit
 * then looks its share up by their ids, wherever a move or a switch has taken them since.
 *
 * A search that outlasts its transaction starts again in slices, which are ranges of ids. Each has
 * a snapshot of its own, and a document's id never changes, so one slice has it. */
#ifndef APPSHARD_WRITE_LISTING_H
#define APPSHARD_WRITE_LISTING_H

#include "base/spool.h"
#include "write/change.h"

typedef struct {
    bson_iter_t next; /* It stands before the matches of the spool's entry that are not done. */
    size_t limit;     /* That of the units which change the matches. */

    /* The arena owns the spool and the end of the last slice. */
    arena_t arena;
    spool_t *spool;         /* It is NULL until a match is listed. */
    size_t slice_documents; /* It is 0 while the search is in one piece. */
    bson_value_t slice_end;
    bool is_complete; /* The search has run to its end. */
} listing_t;

/* Runs the search, or its next slice, in a unit. If that is the whole search and the unit can take
 * all matches, it changes them, and nothing is listed. */
MUST_CHECK status_t listing_search(call_t *call, const write_loop_t *loop,
                                   const modification_t *modification, listing_t *listing,
                                   changes_t *changes);

/* Changes the next listed matches in a unit, or sets `is_done` if none is left. */
MUST_CHECK status_t listing_change_next(call_t *call, const write_loop_t *loop,
                                        const modification_t *modification, listing_t *listing,
                                        changes_t *changes, bool *is_done);

#endif
