/* Status reports in Prometheus's text format, which wants each metric's lines together. */
#ifndef APPSHARD_TOOL_PROMETHEUS_H
#define APPSHARD_TOOL_PROMETHEUS_H

#include <bson/bson.h>

void prometheus_add(const bson_t *status);
/* Prints all that were added, and forgets them. */
void prometheus_print(void);

#endif
