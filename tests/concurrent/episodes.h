/* Disturbs a running history until it has proved enough. */
#ifndef TESTS_CONCURRENT_EPISODES_H
#define TESTS_CONCURRENT_EPISODES_H

#include "concurrent/history.h"

/* Returns once each workload has had its share of `steps` conclusive steps and each disturbance has
 * hit a call, or after a violation. A history that runs out of steps or stalls before then has
 * proved too little, which is a violation too. Nothing is disturbed afterwards.
 *
 * Writes into `summary` in how many episodes each disturbance hit. */
void episodes_run(history_t *history, int64_t steps, char *summary, size_t summary_size);

#endif
