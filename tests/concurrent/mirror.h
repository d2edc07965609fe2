/* A consumer mirrors a collection from its change stream, beside writers. It is killed and resumed
 * at random, while the collection is adopted, resharded twice, purged and unsplit. It must see each
 * change once, and in order. */
#ifndef TESTS_CONCURRENT_MIRROR_H
#define TESTS_CONCURRENT_MIRROR_H

#include "concurrent/deployment.h"

/* Prints the outcome, and returns whether the invariant held. */
bool mirror_run(const deployment_t *deployment, uint64_t seed);

#endif
