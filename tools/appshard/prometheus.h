/* Prints status reports in Prometheus's text format. That format requires all lines of a metric to
 * stand together, so the reports of all collections are gathered first. */
#ifndef APPSHARD_TOOLS_PROMETHEUS_H
#define APPSHARD_TOOLS_PROMETHEUS_H

#include <bson/bson.h>

/* Keeps a copy of one reply of appshard_admin_status(). */
void prometheus_add(const bson_t *status);
/* Prints all that were added, and forgets them. */
void prometheus_print(void);

#endif
