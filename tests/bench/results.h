/* Collects the benchmark's measurements, and prints them as text and as JSON. */
#ifndef TESTS_BENCH_RESULTS_H
#define TESTS_BENCH_RESULTS_H

#include "samples.h"

#include <stdbool.h>
#include <stdint.h>

/* Records the samples' median and p99, clears them, and returns the median. */
double record(const char *work, const char *contender, samples_t *samples, const char *unit);
/* The same without a line of its own, for a part that prints a table. */
double record_quietly(const char *work, const char *contender, samples_t *samples,
                      const char *unit);
double record_one(const char *work, const char *contender, double value, const char *unit);

typedef struct {
    const char *work;
    double ratio;
    double must; /* the ratio that is required */
    double aim;  /* the ratio that is hoped for; it shows which direction is better */
} target_t;

void record_target(target_t target);
void print_targets(void);
void write_json(const char *path, int64_t clicks);

#endif
