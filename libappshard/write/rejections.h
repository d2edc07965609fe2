/* Foresees which documents of an insert one plain collection would reject. There are three reasons
 * to ask before the server does:
 *
 * - No index sees an id that another period of the log has, or that a collation holds equal to one
 *   in another bucket. Such ids are claimed and looked up.
 * - A transaction ends at its first error, so a batch would need one for each duplicate.
 * - Without a transaction the log cannot take a document back when its row is rejected.
 *
 * Except for those ids, it need not foresee every rejection. It must never foresee a wrong one. */
#ifndef APPSHARD_WRITE_REJECTIONS_H
#define APPSHARD_WRITE_REJECTIONS_H

#include "catalog/claim.h"
#include "write/request.h"

/* A document of an insert. */
typedef struct {
    const bson_t *doc; /* It has its id. */
    bool has_own_id;   /* The id is the caller's, so it may be taken or known to others. */
    receipt_t receipt; /* The write error lasts as long as the call. */

    /* ---- These hold for one batch. ---- */
    partition_t partition; /* Its partition of the log. */
    size_t destination;    /* The position of that collection among the batch's. */
    bool checks_id;
    const bson_t *duplicate; /* The write error that it would get as a duplicate, or NULL. */
    bool repeats_batch;      /* That holds only if the documents before it are stored. */
    const char *holder;      /* The collection of the log that has its id, or NULL. */
} new_doc_t;

typedef VEC(new_doc_t *) new_docs_t;

/* Whether the document's id must be looked up. The document must have its `partition`. */
bool rejections_must_check_id(const call_t *call, const insert_plan_t *plan, const new_doc_t *doc);

typedef struct {
    const insert_plan_t *plan;
    const write_request_t *request;
    bool asks_every_index; /* Otherwise only the ids with `checks_id` are looked up. */
    claims_t *claims;
} duplicate_search_t;

/* Sets `duplicate` and what goes with it. Where only the server can tell which of the documents are
 * the duplicates, it clears `is_decided`, and fewer must be tried. One is always decided. */
MUST_CHECK status_t rejections_find_duplicates(call_t *call, const duplicate_search_t *search,
                                               const new_docs_t *docs, bool *is_decided);

/* Returns the write error with which an index of a query table would reject the document's row
 * whatever is stored, or NULL. It does no I/O. */
const bson_t *rejections_of_row(arena_t *arena, const layout_t *layout, const bson_t *doc);

#endif
