/* The benchmark. Each contender has a server of its own, with the same cache and the same clicks.
 * docs/performance.md describes the method. Any failure ends the program. */
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include "bench/call_table.h"
#include "bench/child.h"
#include "bench/contender.h"
#include "bench/results.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A set of contenders that hold the same clicks, in a database of the same name. */
typedef struct {
    click_log_t log;
    contender_t *contenders[CONTENDER_COUNT];
    size_t count;
} lineup_t;

/* Stores two days in each contender. Then, for one after another, a third day arrives while the
 * first expires and finds run. It sets each one's `steady`, and records the figures as `work`. */
void measure_steady_state(const lineup_t *lineup, const char *work);

/* These need the state that measure_steady_state() leaves, with the baseline first. */
void measure_reports(const lineup_t *lineup);
void measure_finds(const lineup_t *lineup);
void measure_writes(const lineup_t *lineup);
void measure_real_pace(const lineup_t *lineup);

/* These make their own data on the contender's server, and drop it again. */
void measure_routing(contender_t *shipped, const char *program);
void measure_reshard(contender_t *shipped, int64_t clicks);
void measure_calls(contender_t contenders[CONTENDER_COUNT], const char *program);
void measure_front(contender_t contenders[CONTENDER_COUNT], int64_t clicks);
/* The parts of measure_routing() and measure_calls() that run under the preload library. */
void measure_preloaded_routing(void);
void serve_preloaded_steps(void);
/* The end of measure_calls(), which removes the clicks. */
void measure_verbs(const contender_t contenders[CONTENDER_COUNT], const history_t *history,
                   const char *work);

/* Measures the memory that calls over thousands of collections add to a server. */
void measure_wide_calls(void);

/* Draws the `steady` figures and the times of a report and a find as an SVG file. */
void chart_write(const lineup_t *lineup, const char *path);

#endif
