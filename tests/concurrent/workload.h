/* A workload is a kind of use with an invariant, which must hold on a plain collection too. */
#ifndef TESTS_CONCURRENT_WORKLOAD_H
#define TESTS_CONCURRENT_WORKLOAD_H

#include "concurrent/documents.h"

typedef struct {
    const char *invariant;
    /* Its ledger, in which the workers note what they tried and were told, starts zeroed and has
     * this much room for each turn. */
    size_t ledger_bytes_per_turn;
    /* Makes and checks a few calls. Each turn is given out once, in rising order, and neighbouring
     * turns run at the same time. Returns whether the step was conclusive. */
    bool (*step)(caller_t *caller, int64_t turn);
    /* Checks the collection against the ledger once all workers have ended. No turn from `turns` on
     * was given out. */
    void (*check_at_rest)(caller_t *caller, int64_t turns);
} workload_t;

extern const workload_t COUNTERS;
extern const workload_t LOCKS;
extern const workload_t ANNOUNCEMENTS;
extern const workload_t ERASURES;
extern const workload_t OWN_WRITES;
extern const workload_t SWEEPS;

enum { WORKLOAD_COUNT = 6 };

extern const workload_t *const WORKLOADS[WORKLOAD_COUNT];

void workloads_make_ledgers(history_t *history);
void workloads_destroy_ledgers(history_t *history);

/* Runs the step of the history that has this number. */
void workloads_run_step(caller_t *caller, int64_t step);
void workloads_check_at_rest(caller_t *caller);

#endif
