/* Numbers, progress and charts for people, shared by the command and the demo. */
#ifndef APPSHARD_TOOLS_TERMINAL_H
#define APPSHARD_TOOLS_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Short text by value, so that several can stand in one printf(). */
typedef struct {
    char text[40];
} figure_t;

figure_t figure_count(int64_t count);    /* 6,000,000 */
figure_t figure_bytes(int64_t bytes);    /* 3.8 GB */
figure_t figure_seconds(double seconds); /* 0.25 ms, 19.0 s, 3 min 20 s */

double seconds_now(void);

/* A line on standard error that rewrites itself; nothing where that is no terminal. Starts zeroed.
 */
typedef struct {
    double started_at;
    double drawn_at;
    int64_t first_done;
    char step[64];
} progress_t;

/* `total` is -1 where it is not known. `note` stands in place of the counts, if it is not NULL. */
void progress_draw(progress_t *progress, const char *step, int64_t done, int64_t total,
                   const char *note);
void progress_clear(progress_t *progress);

/* A column chart of the buckets on standard output, with its emptiest, mean and fullest. */
void chart_buckets(const int64_t *counts, size_t bucket_count);

#endif
