/* The front that a history's workers connect to, where the target is behind one. */
#ifndef TESTS_CONCURRENT_FRONT_H
#define TESTS_CONCURRENT_FRONT_H

#include "concurrent/history.h"

/* These two do nothing for any other target. */
void front_start(history_t *history);
void front_stop(history_t *history);

#endif
