/* Kills or pauses a worker in the middle of a write. */
#include "concurrent/disturbance.h"
#include "concurrent/worker.h"

#include <signal.h>

/* A write has two boundaries for each command, and few writes have more than eight commands. */
enum { MAX_BOUNDARIES = 16 };

static worker_t *victim;

static void arm_any_worker(history_t *history, uint64_t *random, int signal)
{
    victim = &history->workers[random_below(random, WORKERS)];
    worker_arm_signal(victim, signal, 1 + random_below(random, MAX_BOUNDARIES));
}

static bool signal_is_pending(const history_t *history)
{
    (void)history;
    return victim->signal_countdown != 0;
}

static void begin_kill(history_t *history, uint64_t *random)
{
    arm_any_worker(history, random, SIGKILL);
}

static bool end_kill(history_t *history)
{
    if (!worker_disarm_signal(victim)) {
        return false;
    }
    worker_replace(history, victim);
    return true;
}

static void begin_pause(history_t *history, uint64_t *random)
{
    arm_any_worker(history, random, SIGSTOP);
}

static bool end_pause(history_t *history)
{
    (void)history;
    if (!worker_disarm_signal(victim)) {
        return false;
    }
    kill(victim->pid, SIGCONT);
    return true;
}

const disturbance_t KILL = {"kills", NULL, begin_kill, signal_is_pending, end_kill};
const disturbance_t PAUSE = {"pauses", NULL, begin_pause, signal_is_pending, end_pause};
