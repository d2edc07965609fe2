/* The checks of a history whose workers have ended. */
#ifndef TESTS_CONCURRENT_AT_REST_H
#define TESTS_CONCURRENT_AT_REST_H

#include "concurrent/history.h"

/* Records the first violation in the history. It runs no repair. */
void check_at_rest(history_t *history);

#endif
