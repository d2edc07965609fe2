/* Formats numbers, progress and charts for people. The command and the demo share it. */
#ifndef APPSHARD_TOOLS_TERMINAL_H
#define APPSHARD_TOOLS_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A short text that is returned by value, so that one printf() can take several and free none. */
typedef struct {
    char text[64];
} figure_t;

figure_t figure_count(int64_t count);    /* 6,000,000 */
figure_t figure_bytes(int64_t bytes);    /* 3.8 GB */
figure_t figure_seconds(double seconds); /* 0.25 ms, 19.0 s, 3 min 20 s */
/* Returns a count with its noun, such as "1 row" or "2,000 rows". */
figure_t figure_of(int64_t count, const char *noun);

/* Reads a monotonic clock, for measuring durations. */
double monotonic_seconds(void);

/* A line on standard error that rewrites itself, drawn only on a terminal. It starts zeroed. */
typedef struct {
    double started_at; /* when the present step began */
    double drawn_at;
    int64_t first_done; /* how much was done by then */
    char step[64];      /* empty while there is no line */
} progress_t;

/* Redraws the line, for one step at most ten times a second. `total` is -1 where it is not known.
 * `note` stands in place of the count, if it is not NULL. */
void progress_draw(progress_t *progress, const char *step, int64_t done, int64_t total,
                   const char *note);
/* Erases the line, so that other output can follow. */
void progress_clear(progress_t *progress);

/* Prints a column chart of the buckets to standard output, and their mean, fullest and emptiest. */
void chart_buckets(const int64_t *counts, size_t bucket_count);

#endif
