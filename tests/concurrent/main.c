/* Runs seeded histories on several processes, first on a plain collection and then on each layout.
 * history.h describes a history, workload.h its invariants, and disturbance.h what befalls it. */
#include "concurrent/at_rest.h"
#include "concurrent/episodes.h"
#include "concurrent/front.h"
#include "concurrent/mirror.h"
#include "concurrent/worker.h"
#include "concurrent/workload.h"

/* A history may take this many steps beyond a multiple of its size, to become conclusive. */
enum { SPARE_STEPS = 5000, STEPS_BESIDE_MIGRATION = 15000, MAX_STEPS_PER_CONCLUSIVE_STEP = 10 };

typedef struct {
    const char *config;
    const char *uri;
    int64_t steps;
    uint64_t first_seed;
    uint64_t histories;
    const char *only_target; /* NULL for all. */
} arguments_t;

static void print_outcome(const history_t *history, const char *disturbances, int64_t milliseconds)
{
    if (history->has_violation) {
        printf("Seed %" PRIu64 " on a %s, layout %s, violates: %s\n    %s\n", history->seed,
               history->deployment->name, history->target->name, history->invariant,
               history->violation);
        return;
    }
    printf("  seed %" PRIu64 ", %s: %" PRId64 " calls, %" PRId64 " failed; %s (%.1f s)\n",
           history->seed, history->target->name, (int64_t)history->calls,
           (int64_t)history->failed_calls, disturbances, (double)milliseconds / 1000);
}

/* Returns whether every invariant held. */
static bool run_history(const deployment_t *deployment, const target_t *target, uint64_t seed,
                        int64_t steps)
{
    const int64_t start = now_in_milliseconds();
    history_t *history = shared_new(sizeof *history);
    history->deployment = deployment;
    history->target = target;
    history->seed = seed;
    history->max_steps = steps * MAX_STEPS_PER_CONCLUSIVE_STEP + SPARE_STEPS;
    if (target->is_adopted) {
        history->max_steps += STEPS_BESIDE_MIGRATION;
    }
    workloads_make_ledgers(history);
    /* Under an even seed, the workers also race to make the physical collections. */
    target_reset(target, deployment, seed % 2 == 1);

    front_start(history);
    for (size_t i = 0; i < WORKERS; i++) {
        worker_start(history, &history->workers[i]);
    }
    char disturbances[256];
    episodes_run(history, steps, disturbances, sizeof disturbances);
    workers_stop(history);
    front_stop(history);
    if (!history->has_violation) {
        check_at_rest(history);
    }

    print_outcome(history, disturbances, now_in_milliseconds() - start);
    const bool has_held = !history->has_violation;
    workloads_destroy_ledgers(history);
    shared_destroy(history, sizeof *history);
    json_release();
    return has_held;
}

/* Stops at the first violation. A run without any history fails too. */
static bool run_histories(const arguments_t *arguments, const deployment_t *deployment)
{
    target_t targets[MAX_TARGETS];
    const size_t target_count = targets_read(arguments->config, deployment, targets);
    size_t passed = 0;
    for (uint64_t i = 0; i < arguments->histories; i++) {
        for (size_t t = 0; t < target_count; t++) {
            if (arguments->only_target && strcmp(arguments->only_target, targets[t].name) != 0) {
                continue;
            }
            if (!run_history(deployment, &targets[t], arguments->first_seed + i,
                             arguments->steps)) {
                return false;
            }
            passed++;
        }
        if (deployment->has_transactions &&
            (!arguments->only_target || strcmp(arguments->only_target, "mirror") == 0)) {
            if (!mirror_run(deployment, arguments->first_seed + i)) {
                return false;
            }
            passed++;
        }
    }
    printf("concurrent: %zu histories passed on a %s\n", passed, deployment->name);
    return passed > 0;
}

int main(int argc, char **argv)
{
    if (argc < 6 || argc > 7 || strtoll(argv[3], NULL, 10) <= 0) {
        fputs("Usage: concurrent LAYOUTS.ini URI STEPS FIRST_SEED SEEDS [LAYOUT]\n", stderr);
        return 2;
    }
    const arguments_t arguments = {.config = argv[1],
                                   .uri = argv[2],
                                   .steps = strtoll(argv[3], NULL, 10),
                                   .first_seed = strtoull(argv[4], NULL, 10),
                                   .histories = strtoull(argv[5], NULL, 10),
                                   .only_target = argv[6]};
    setvbuf(stdout, NULL, _IOLBF, 0);
    mongoc_init();
    mongoc_log_set_handler(NULL, NULL);
    deployment_t deployment = deployment_open(arguments.uri);
    const bool has_passed = run_histories(&arguments, &deployment);
    deployment_close(&deployment);
    json_release();
    mongoc_cleanup();
    return has_passed ? 0 : 1;
}
