/* The processes that take a history's steps. Only the controller calls these functions. */
#ifndef TESTS_CONCURRENT_WORKER_H
#define TESTS_CONCURRENT_WORKER_H

#include "concurrent/history.h"

/* Forks a process with a client and a router of its own. It ends with the controller. */
void worker_start(history_t *history, worker_t *worker);

/* Has the worker raise the signal in one of its next writes, just before a command is sent or just
 * after its answer has come. `boundaries` counts those moments from 1. */
void worker_arm_signal(worker_t *worker, int signal, int64_t boundaries);
/* Withdraws the signal. If it is too late for that, this waits until the worker has stopped or
 * died, and returns true. */
bool worker_disarm_signal(worker_t *worker);

/* Clears up after a worker that has died in a write, and starts another in its place. */
void worker_replace(history_t *history, worker_t *worker);

/* Lets each worker end its step, and waits for it. One that crashes or hangs is a violation. */
void workers_stop(history_t *history);

#endif
