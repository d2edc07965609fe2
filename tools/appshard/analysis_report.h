/* The report of appshard_analysis_report(), for people. */
#ifndef APPSHARD_TOOL_ANALYSIS_REPORT_H
#define APPSHARD_TOOL_ANALYSIS_REPORT_H

#include <bson/bson.h>

typedef void (*fact_fn)(const char *label, const char *text, void *context);

/* One sentence on what was read, for bson_free(). */
char *analysis_summary(const bson_t *report);
/* Gives each of a key's figures as a label and a line. */
void analysis_facts(const bson_t *report, const bson_t *key, fact_fn show, void *context);

void analysis_print(const bson_t *report);
/* One page that loads nothing else. */
void analysis_write_html(FILE *page, const char *title, const bson_t *report);

#endif
