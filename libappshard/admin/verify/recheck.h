/* The last step of an audit: ids that are in doubt are looked up, and become faults or are cleared.
 */
#ifndef APPSHARD_ADMIN_VERIFY_RECHECK_H
#define APPSHARD_ADMIN_VERIFY_RECHECK_H

#include "admin/verify/audit.h"
#include "base/spool.h"

typedef enum {
    DOUBT_REPEATED, /* a document whose id may have been met before */
    DOUBT_PLACE,    /* a document that has no place, or lies in another */
    DOUBT_DOCUMENT, /* a document whose row may be wrong */
    DOUBT_ROW,      /* a row that may have no document */
} doubt_t;

/* Ids that are in the same doubt. */
typedef struct {
    doubt_t doubt;
    const table_t *copy;
    spool_t *spool;
    int64_t count;
    uint32_t largest_bytes;
} suspects_t;

suspects_t suspects_new(call_t *call, doubt_t doubt, const table_t *copy);
bool suspects_add(call_t *call, suspects_t *suspects, const bson_t *doc, const char *collection,
                  const char *log_collection);

/* Judges each list in turn. Those in DOUBT_REPEATED must come first. */
bool suspects_judge(audit_t *audit, suspects_t *lists, size_t count);

#endif
