/* Shares a history's steps out among the workloads. */
#include "concurrent/workload.h"

/* So many steps in a row go to one workload, so that the workers race within it. */
enum { BURST_STEPS = 2 * WORKERS, CYCLE_STEPS = BURST_STEPS * WORKLOAD_COUNT };

const workload_t *const WORKLOADS[WORKLOAD_COUNT] = {&COUNTERS, &LOCKS,      &ANNOUNCEMENTS,
                                                     &ERASURES, &OWN_WRITES, &SWEEPS};

_Static_assert((int)WORKLOAD_COUNT <= (int)MAX_WORKLOADS, "a history has a ledger for each");

static int64_t max_turns(int64_t steps)
{
    return (steps / CYCLE_STEPS + 1) * BURST_STEPS;
}

static size_t ledger_bytes(const history_t *history, size_t workload)
{
    return (size_t)max_turns(history->max_steps) * WORKLOADS[workload]->ledger_bytes_per_turn;
}

void workloads_make_ledgers(history_t *history)
{
    for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
        history->ledgers[i] = shared_new(ledger_bytes(history, i));
    }
}

void workloads_destroy_ledgers(history_t *history)
{
    for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
        shared_destroy(history->ledgers[i], ledger_bytes(history, i));
    }
}

static void enter_workload(caller_t *caller, size_t workload)
{
    caller->invariant = WORKLOADS[workload]->invariant;
    caller->ledger = caller->history->ledgers[workload];
}

void workloads_run_step(caller_t *caller, int64_t step)
{
    const size_t workload = (size_t)(step % CYCLE_STEPS / BURST_STEPS);
    const int64_t turn = step / CYCLE_STEPS * BURST_STEPS + step % BURST_STEPS;
    enter_workload(caller, workload);
    caller->random = random_sequence(caller->history, step);
    if (WORKLOADS[workload]->step(caller, turn)) {
        caller->history->conclusive_steps[workload]++;
    }
}

void workloads_check_at_rest(caller_t *caller)
{
    const int64_t steps = BSON_MIN(caller->history->next_step, caller->history->max_steps);
    for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
        enter_workload(caller, i);
        WORKLOADS[i]->check_at_rest(caller, max_turns(steps));
    }
}
