/* Looks after the copies that lie outside the layout in use: the collections that migrations have
 * retired, those that are set aside, and the periods that a purge is yet to drop. No call of a
 * program's reaches them. */
#ifndef APPSHARD_ADMIN_RETIRED_H
#define APPSHARD_ADMIN_RETIRED_H

#include "admin/job.h"

/* Appends the number of the retired collections as `collections`, and their size with indexes as
 * `disk_bytes`. */
MUST_CHECK status_t retired_report(call_t *call, bson_t *report);

typedef struct {
    const bson_t *filter;
    /* For a purge, the one field that the filter reads. It leaves the leaving periods to their
     * drop. */
    const char *field;
    bool deletes;
} retired_search_t;

/* Deletes the matches, and reports the documents among them under the name `deleted`. Or else it
 * reports the collections that hold one under the name `holding`. Where a query table's rows lack
 * the filter's fields, any row may be that of a match, and so all of them count as matches. */
MUST_CHECK status_t retired_search(const job_t *job, const retired_search_t *search,
                                   const char *holding, const char *deleted);

#endif
