#include "concurrent/episodes.h"

#include "concurrent/disturbance.h"
#include "concurrent/workload.h"

enum {
    /* A phase ends after so many steps, or after so long if a disturbance holds the workers up. */
    PHASE_STEPS = 2 * WORKERS,
    PHASE_MILLISECONDS = 250,
    MAX_PENDING_MILLISECONDS = 1000,
    /* The library gives up a call after 120 seconds without progress. */
    STALL_TIMEOUT_MILLISECONDS = 150000,
    MAX_GROUP_SIZE = 6,
    MAX_HITS_BEFORE_GATE = 2
};

/* The disturbances of a group take turns. One that is listed twice comes twice as often. */
static const disturbance_t *const GROUPS[][MAX_GROUP_SIZE] = {
    {&KILL, &PAUSE, &KILL},
    {&COMMAND_ERRORS, &FAILING_COLLECTION, &WRITE_CONCERN_ERRORS, &DROPPED_CONNECTIONS,
     &FRONT_KILL},
    {&LAGGING_SECONDARY},
    {&MIGRATION},
};

enum { GROUP_COUNT = COUNT_OF(GROUPS), MAX_DISTURBANCES = GROUP_COUNT * MAX_GROUP_SIZE };

typedef struct {
    const disturbance_t *disturbance;
    int64_t hits;
} score_t;

typedef struct {
    history_t *history;
    uint64_t random;
    size_t turns[GROUP_COUNT];
    const disturbance_t *active[GROUP_COUNT]; /* NULL for a group that sits the episode out. */
    score_t scores[MAX_DISTURBANCES];         /* One for each disturbance that applies. */
    size_t score_count;
} schedule_t;

static score_t *score_of(schedule_t *schedule, const disturbance_t *disturbance)
{
    for (size_t i = 0; i < schedule->score_count; i++) {
        if (schedule->scores[i].disturbance == disturbance) {
            return &schedule->scores[i];
        }
    }
    return NULL;
}

static size_t group_size(size_t group)
{
    size_t size = 1;
    while (size < MAX_GROUP_SIZE && GROUPS[group][size]) {
        size++;
    }
    return size;
}

static schedule_t make_schedule(history_t *history)
{
    schedule_t schedule = {.history = history, .random = random_sequence(history, -1)};
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        schedule.turns[group] = (size_t)random_below(&schedule.random, (int64_t)group_size(group));
        for (size_t i = 0; i < MAX_GROUP_SIZE && GROUPS[group][i]; i++) {
            const disturbance_t *disturbance = GROUPS[group][i];
            const bool applies = !disturbance->applies || disturbance->applies(history);
            if (applies && !score_of(&schedule, disturbance)) {
                schedule.scores[schedule.score_count++].disturbance = disturbance;
            }
        }
    }
    return schedule;
}

/* ---- One episode ---- */

static void let_workers_run(const history_t *history)
{
    const int64_t last_step = history->next_step + PHASE_STEPS;
    const int64_t deadline = now_in_milliseconds() + PHASE_MILLISECONDS;
    while (history->next_step < last_step && now_in_milliseconds() < deadline) {
        sleep_milliseconds(2);
    }
}

static void wait_for_pending(const schedule_t *schedule)
{
    const int64_t deadline = now_in_milliseconds() + MAX_PENDING_MILLISECONDS;
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        const disturbance_t *disturbance = schedule->active[group];
        while (disturbance && disturbance->is_pending &&
               disturbance->is_pending(schedule->history) && now_in_milliseconds() < deadline) {
            sleep_milliseconds(2);
        }
    }
}

/* A switch waits ten seconds for each writer that could not sign off. So once a disturbance
 * that leaves such writers has hit a few times, it is left out to let the migration end. */
static bool would_starve_migration(const schedule_t *schedule, const score_t *score)
{
    const disturbance_t *disturbance = score->disturbance;
    const bool is_harmless =
        disturbance == &PAUSE || disturbance == &LAGGING_SECONDARY || disturbance == &MIGRATION;
    return !is_harmless && schedule->history->target->is_adopted &&
           score->hits >= MAX_HITS_BEFORE_GATE;
}

static void begin_disturbances(schedule_t *schedule)
{
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        const disturbance_t *next = GROUPS[group][schedule->turns[group]++ % group_size(group)];
        const score_t *score = score_of(schedule, next);
        schedule->active[group] = score && !would_starve_migration(schedule, score) ? next : NULL;
        if (schedule->active[group]) {
            next->begin(schedule->history, &schedule->random);
        }
    }
}

static void end_disturbances(schedule_t *schedule)
{
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        const disturbance_t *disturbance = schedule->active[group];
        if (disturbance && disturbance->end(schedule->history)) {
            score_of(schedule, disturbance)->hits++;
        }
    }
}

/* An episode begins without disturbances, so that the workers also race at full speed. No call may
 * fail in that phase. */
static void run_episode(schedule_t *schedule)
{
    let_workers_run(schedule->history);
    begin_disturbances(schedule);
    wait_for_pending(schedule);
    let_workers_run(schedule->history);
    end_disturbances(schedule);
    json_release();
}

/* ---- Until enough is proved ---- */

/* Returns what the history has yet to show, or NULL. */
static const char *what_is_lacking(const schedule_t *schedule, int64_t steps)
{
    for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
        const int64_t conclusive = schedule->history->conclusive_steps[i];
        if (conclusive * WORKLOAD_COUNT < steps) {
            return text_of("only %" PRId64 " steps showed that %s", conclusive,
                           WORKLOADS[i]->invariant);
        }
    }
    for (size_t i = 0; i < schedule->score_count; i++) {
        if (schedule->scores[i].hits == 0) {
            return text_of("no %s hit a call", schedule->scores[i].disturbance->name);
        }
    }
    return NULL;
}

static void summarize(const schedule_t *schedule, char *summary, size_t summary_size)
{
    const char *text = "";
    for (size_t i = 0; i < schedule->score_count; i++) {
        text = text_of("%s%s%" PRId64 " %s", text, i > 0 ? ", " : "", schedule->scores[i].hits,
                       schedule->scores[i].disturbance->name);
    }
    bson_strncpy(summary, text, summary_size);
}

void episodes_run(history_t *history, int64_t steps, char *summary, size_t summary_size)
{
    schedule_t schedule = make_schedule(history);
    int64_t last_progress = now_in_milliseconds();
    while (!history->has_violation && what_is_lacking(&schedule, steps)) {
        const int64_t step = history->next_step;
        if (step >= history->max_steps ||
            now_in_milliseconds() - last_progress > STALL_TIMEOUT_MILLISECONDS) {
            history_fail(history, "a history does enough to prove something",
                         what_is_lacking(&schedule, steps));
            break;
        }
        run_episode(&schedule);
        if (history->next_step != step) {
            last_progress = now_in_milliseconds();
        }
    }
    summarize(&schedule, summary, summary_size);
}
