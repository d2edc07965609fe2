/* Reading the library's replies by dotted path. What is absent gives "", 0 or nothing. */
#ifndef APPSHARD_TOOLS_REPORT_H
#define APPSHARD_TOOLS_REPORT_H

#include "terminal/terminal.h"

#include <bson/bson.h>

bool report_has(const bson_t *report, const char *path);
const char *report_text(const bson_t *report, const char *path);
int64_t report_count(const bson_t *report, const char *path);
double report_number(const bson_t *report, const char *path);
/* A read-only view of the document or array at the path. */
bool report_part(const bson_t *report, const char *path, bson_t *part);
/* The same for one element of the array at the path. */
bool report_item(const bson_t *report, const char *path, size_t index, bson_t *item);

/* One line of relaxed Extended JSON. False if the document is not valid UTF-8. */
bool report_print_json(const bson_t *report);
/* Draws the array of counts at the path. */
void report_chart(const bson_t *report, const char *path);

/* The date at the path, as 2026-12-25 08:00:00 UTC. */
figure_t report_date(const bson_t *report, const char *path);

#endif
