/* One run of all workloads on one target, and what its processes share.
 *
 * The controller, which is the test's first process, starts the workers and disturbs them. The
 * workers take numbered steps from one counter. The seed decides what each step and each
 * disturbance does, but the order in which the processes run differs from run to run. */
#ifndef TESTS_CONCURRENT_HISTORY_H
#define TESTS_CONCURRENT_HISTORY_H

#include "concurrent/target.h"

#include <stdatomic.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* The application name of the workers' clients, to which the fail points are limited. */
#define WORKER_APPLICATION "worker"

enum { WORKERS = 6, MAX_WORKLOADS = 8, UUID_BYTES = 16 };

typedef _Atomic int64_t shared_int_t;

typedef struct {
    pid_t pid;
    /* Rises when a write begins and when it returns, so it is odd during a write. */
    shared_int_t write_edges;
    /* Unless this is 0, the worker raises `signal` at that many boundaries of a write's commands
     * from now. */
    shared_int_t signal_countdown;
    shared_int_t known_front; /* The start of the front that its client has connected to. */
    int signal;
    bool has_used_transaction;
    uint8_t transaction_session[UUID_BYTES]; /* The session of its last transaction. */
    char commands[1500];                     /* What its step has sent, as far as that fits. */
} worker_t;

/* All of this is in memory that the processes share. */
typedef struct {
    const deployment_t *deployment;
    const target_t *target;
    uint64_t seed;
    int64_t max_steps;

    shared_int_t next_step;
    _Atomic bool should_stop;
    worker_t workers[WORKERS];
    void *ledgers[MAX_WORKLOADS];
    /* For each workload, the steps in which no call failed, and whose checks were all made. */
    shared_int_t conclusive_steps[MAX_WORKLOADS];

    shared_int_t calls;
    shared_int_t failed_calls;
    shared_int_t unfinished_writes; /* They failed, or their worker was killed. */
    /* Rises before a fail point is set and after it is cleared, so it is odd while one is set. */
    shared_int_t fail_point_edges;
    shared_int_t lagging_port; /* That of the secondary that is held back, or 0. */
    shared_int_t lagging_reads;
    shared_int_t front_starts;
    char front_uri[200];
    int migration_steps; /* Those of migration.c that have ended. */

    _Atomic bool has_violation;
    char invariant[80]; /* The first that was violated. */
    char violation[4000];
} history_t;

/* Returns zeroed memory that is shared with every process that is forked afterwards. */
void *shared_new(size_t bytes);
void shared_destroy(void *memory, size_t bytes);

/* Records the history's first violation, and tells the workers to stop. */
void history_fail(history_t *history, const char *invariant, const char *details);

/* Returns a number below `bound`, and advances the state. */
int64_t random_below(uint64_t *state, int64_t bound);
/* The state of the history's random sequence with that number. */
uint64_t random_sequence(const history_t *history, int64_t number);

int64_t now_in_milliseconds(void);
void sleep_milliseconds(int64_t milliseconds);

#endif
