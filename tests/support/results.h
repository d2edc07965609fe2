/* Whether two results of a step are the same answer. */
#ifndef TESTS_SUPPORT_RESULTS_H
#define TESTS_SUPPORT_RESULTS_H

#include <bson/bson.h>

/* The result as text, without wording and timestamps. The step tells whether order matters. */
const char *answer_text(const bson_t *step, const bson_t *result);
/* The leniency_t flags that the step's documents need. An upsert copies the fields of its filter in
 * an order that changes from run to run. */
unsigned step_leniency(const bson_t *step);

/* As answer_text(), but the order of fields never matters. */
const char *answer_in_any_field_order(const bson_t *step, const bson_t *result);

#endif
