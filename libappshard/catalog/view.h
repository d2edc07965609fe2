/* Keeps the view that shows a split log under its logical name, for clients without the library.
 *
 * The guarantee: the view shows every document of the log, or fails.
 *
 * It is a union of the log's collections, so it must change when a period begins. The server cannot
 * make that change depend on the record, and a user may lack the right to make it. So the view
 * itself reads the record, and fails if that has a period which it does not name. To keep such
 * failures rare, a period enters the view before it enters the record. */
#ifndef APPSHARD_CATALOG_VIEW_H
#define APPSHARD_CATALOG_VIEW_H

#include "layout/layout.h"
#include "layout/period.h"
#include "server/status.h"

/* Whether this process's shard.ini asks for a view, and the call's log can have one. */
bool view_is_wanted(const call_t *call);

/* These two do nothing unless the record asks for a view. Where the user may not change the view,
 * they warn and succeed. */

/* Adds periods that are about to be recorded. */
MUST_CHECK status_t view_prepare_periods(call_t *call, period_unit_t unit, const periods_t *added);
/* Makes the view fit the record. It may fail as catalog_refresh() does. */
MUST_CHECK status_t view_sync(call_t *call);

/* Makes the view show another log than the record's, for a switch that holds the lock. */
MUST_CHECK status_t view_show(call_t *call, const table_t *log);
/* Whether the view exists, and names every recorded period of the call's log. */
MUST_CHECK status_t view_is_complete(call_t *call, bool *is_complete);
/* Removes any view from the logical name. After a switch a fence takes its place. */
MUST_CHECK status_t view_remove(call_t *call);

/* Returns the command that makes a fence under this name; see catalog/restart.h. */
const bson_t *fence_command(call_t *call, const char *name);

#endif
