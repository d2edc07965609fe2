/* Whether two results of a step are the same answer. */
#ifndef TESTS_SUPPORT_RESULTS_H
#define TESTS_SUPPORT_RESULTS_H

#include <bson/bson.h>

/* The result as text, without wording and timestamps. The step tells whether order matters. */
const char *answer_text(const bson_t *step, const bson_t *result);
/* The server puts the fields of an upsert's filter in an order that changes from run to run. */
unsigned step_leniency(const bson_t *step);

const char *answer_in_any_field_order(const bson_t *step, const bson_t *result);

#endif
