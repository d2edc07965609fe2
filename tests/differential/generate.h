/* Random steps over a small world of documents, so that filters often match. */
#ifndef TESTS_DIFFERENTIAL_GENERATE_H
#define TESTS_DIFFERENTIAL_GENERATE_H

#include <bson/bson.h>

/* Returns an array of `length` steps, which the caller destroys. The same arguments give the same
 * steps. It calls json_release(). */
bson_t *generate_history(uint64_t seed, size_t length, bool with_transactions);

#endif
