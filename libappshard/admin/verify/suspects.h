/* The ids that an audit's scans have put under suspicion, kept for the recheck. The lists overflow
 * to temporary files, so their memory is bounded. */
#ifndef APPSHARD_ADMIN_VERIFY_SUSPECTS_H
#define APPSHARD_ADMIN_VERIFY_SUSPECTS_H

#include "base/spool.h"
#include "layout/layout.h"
#include "server/status.h"

typedef enum {
    SUSPECT_REPEATED_ID, /* A document whose id may have been met before. */
    SUSPECT_PLACEMENT,   /* A document that has no partition, or lies in the wrong one. */
    SUSPECT_DOCUMENT,    /* A document whose row may be missing or stale. */
    SUSPECT_ROW,         /* A row that may have no document, or lie in the wrong partition. */
} suspect_kind_t;

typedef struct {
    bson_value_t id;
    const char *collection;     /* Where the scan met the document or row. */
    const char *log_collection; /* Where the document is, or would be. */
} suspect_t;

typedef VEC(suspect_t) suspects_t;

typedef struct {
    suspect_kind_t kind;
    const table_t *copy; /* For SUSPECT_DOCUMENT and SUSPECT_ROW, the table that has the rows. */
    spool_t *spool;
    int64_t count;
    uint32_t largest_bytes; /* The size of the largest document or row, which bounds a batch. */
} suspect_list_t;

/* In the order of the recheck: repeated ids, placements, and each copy's documents and rows. */
typedef VEC(suspect_list_t) suspect_lists_t;

/* The lists live in the arena. */
suspect_lists_t suspect_lists_new(arena_t *arena, const tables_t *copies);
/* `copy` is a position in those `copies`. The first two kinds ignore it. */
suspect_list_t *suspect_list_of(const suspect_lists_t *lists, suspect_kind_t kind, size_t copy);
int64_t suspect_lists_total(const suspect_lists_t *lists);

/* Adds the id of a document or row. */
MUST_CHECK status_t suspect_list_add(call_t *call, suspect_list_t *list, const bson_t *doc,
                                     const char *collection, const char *log_collection);
/* Takes the next suspect, into the call's arena. At the end it sets `found` to false. */
MUST_CHECK status_t suspect_list_next(call_t *call, const suspect_list_t *list, suspect_t *suspect,
                                      bool *found);

#endif
