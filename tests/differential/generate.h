/* Random steps over a small world of documents, so that filters often match. */
#ifndef TESTS_DIFFERENTIAL_GENERATE_H
#define TESTS_DIFFERENTIAL_GENERATE_H

#include <bson/bson.h>

/* An array of steps that depends on the seed alone. */
bson_t *generate_history(uint64_t seed, size_t length, bool with_transactions);

#endif
