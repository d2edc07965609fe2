/* Shows the report of appshard_analysis_report() to people, as text or as a web page. */
#ifndef APPSHARD_TOOLS_ANALYSIS_REPORT_H
#define APPSHARD_TOOLS_ANALYSIS_REPORT_H

#include <bson/bson.h>

/* Receives one line of a key's statistics. The strings last until it returns. */
typedef void (*fact_fn)(const char *label, const char *text, void *context);

/* Says how many documents were read, and whether the figures are exact. For bson_free(). */
char *analysis_summary(const bson_t *report);
/* Passes each statistic of `key`, which is an element of the report's keys, to `show`. */
void analysis_facts(const bson_t *report, const bson_t *key, fact_fn show, void *context);

/* Writes the proposed layout as a shard.ini, with what there is to say of it as comments. */
void analysis_write_proposal(FILE *to, const bson_t *report);

/* These print the whole report, or only that proposal, to standard output. */
void analysis_print(const bson_t *report);
void analysis_print_proposal(const bson_t *report);
/* Writes the report as one page that loads nothing else. The caller checks `page` for errors. */
void analysis_write_html(FILE *page, const char *title, const bson_t *report);

#endif
