/* Reads the library's replies by dotted path, such as "tables.0.name". A path that is absent gives
 * "", 0 or an empty document. Strings and views point into the report, and last as long as it. */
#ifndef APPSHARD_TOOLS_REPORT_H
#define APPSHARD_TOOLS_REPORT_H

#include "terminal/terminal.h"

#include <bson/bson.h>

bool report_has(const bson_t *report, const char *path);
const char *report_text(const bson_t *report, const char *path);
/* Also reads a boolean, as 0 or 1. */
int64_t report_int(const bson_t *report, const char *path);
double report_double(const bson_t *report, const char *path);
/* Makes `part` a read-only view of the document or array at the path, which needs no
 * bson_destroy(). Returns false, with `part` empty, if there is none. */
bool report_child(const bson_t *report, const char *path, bson_t *part);
/* Does the same for one element of the array at the path. */
bool report_item(const bson_t *report, const char *path, size_t index, bson_t *item);
/* Returns the string at that position of the array at the path, or NULL past its end. */
const char *report_text_item(const bson_t *report, const char *path, size_t index);

/* Draws the array of counts at the path with chart_buckets(). */
void report_chart(const bson_t *report, const char *path);

/* The date at the path, as 2026-12-25 08:00:00 UTC. */
figure_t report_date(const bson_t *report, const char *path);

/* Prints `before`, and then a label of a sample in Prometheus's text format. */
void print_prometheus_label(FILE *out, const char *before, const char *name, const char *value);

#endif
