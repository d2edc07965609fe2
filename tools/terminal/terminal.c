/* Formats figures, and draws the progress line and the chart of buckets. */
#include "terminal/terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 24,
    CHART_WIDTH = 64,
    CHART_HEIGHT = 6,
    STEPS_PER_ROW = 8, /* the block characters come in eighths of a line */
};

static const double REDRAW_SECONDS = 0.1;

figure_t figure_count(int64_t count)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    figure_t figure = {{0}};
    char *to = figure.text;
    const int first_digit = count < 0 ? 1 : 0;
    for (int i = 0; i < length; i++) {
        if (i > first_digit && (length - i) % 3 == 0) {
            *to++ = ',';
        }
        *to++ = digits[i];
    }
    return figure;
}

figure_t figure_of(int64_t count, const char *noun)
{
    figure_t figure = figure_count(count);
    const size_t length = strlen(figure.text);
    const char *plural = noun[strlen(noun) - 1] == 'x' ? "es" : "s";
    snprintf(figure.text + length, sizeof figure.text - length, " %s%s", noun,
             count == 1 ? "" : plural);
    return figure;
}

figure_t figure_bytes(int64_t bytes)
{
    static const char *const UNITS[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000 && unit < 4; unit++) {
        amount /= 1000;
    }
    figure_t figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit > 0 ? 1 : 0, amount, UNITS[unit]);
    return figure;
}

figure_t figure_seconds(double seconds)
{
    figure_t figure;
    if (seconds < 1) {
        snprintf(figure.text, sizeof figure.text, "%.*f ms", seconds < 0.01 ? 2 : 0,
                 seconds * 1000);
    } else if (seconds < 120) {
        snprintf(figure.text, sizeof figure.text, "%.1f s", seconds);
    } else {
        snprintf(figure.text, sizeof figure.text, "%ld min %ld s", (long)seconds / 60,
                 (long)seconds % 60);
    }
    return figure;
}

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void progress_draw(progress_t *progress, const char *step, int64_t done, int64_t total,
                   const char *note)
{
    const double now = monotonic_seconds();
    if (strncmp(progress->step, step, sizeof progress->step - 1) != 0) {
        snprintf(progress->step, sizeof progress->step, "%s", step);
        progress->started_at = now;
        progress->first_done = done;
    } else if (now - progress->drawn_at < REDRAW_SECONDS) {
        return;
    }
    progress->drawn_at = now;
    if (!isatty(STDERR_FILENO)) {
        return;
    }
    fprintf(stderr, "\r\033[K%s ", step);
    if (total > 0) {
        const int filled = (int)((double)(done < total ? done : total) / (double)total * BAR_WIDTH);
        fprintf(stderr, "[%.*s%*s] ", filled, "########################", BAR_WIDTH - filled, "");
    }
    fputs(note ? note : figure_count(done).text, stderr);
    if (total > done && done > progress->first_done && now - progress->started_at > 1) {
        const double left = (now - progress->started_at) * (double)(total - done) /
                            (double)(done - progress->first_done);
        fprintf(stderr, ", %s left", figure_seconds(left < 1 ? 1 : left).text);
    }
}

void progress_clear(progress_t *progress)
{
    if (progress->step[0] && isatty(STDERR_FILENO)) {
        fputs("\r\033[K", stderr);
    }
    *progress = (progress_t){0};
}

static int64_t max_count(const int64_t *counts, size_t first, size_t end)
{
    int64_t max = 0;
    for (size_t i = first; i < end; i++) {
        if (counts[i] > max) {
            max = counts[i];
        }
    }
    return max;
}

/* The character that a column of this count has in a row; row 0 is the lowest. Heights are rounded
 * up, so that a bucket with any document shows. */
static const char *block_in_row(int64_t count, int64_t fullest, int row)
{
    static const char *const BLOCKS[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const int64_t height = (count * CHART_HEIGHT * STEPS_PER_ROW + fullest - 1) / fullest;
    const int64_t steps = height - (int64_t)row * STEPS_PER_ROW;
    if (steps < 0) {
        return BLOCKS[0];
    }
    return BLOCKS[steps > STEPS_PER_ROW ? STEPS_PER_ROW : steps];
}

/* Where several buckets share a column, it shows the fullest of them, so that a hot bucket is never
 * averaged away. Where there are few buckets, their columns are widened to fill the chart. */
static void draw_row(const int64_t *counts, size_t bucket_count, size_t per_column, int64_t fullest,
                     int row)
{
    const size_t column_width = per_column == 1 ? CHART_WIDTH / bucket_count : 1;
    printf("  %9s │", row == CHART_HEIGHT - 1 ? figure_count(fullest).text : "");
    for (size_t first = 0; first < bucket_count; first += per_column) {
        const size_t end = first + per_column < bucket_count ? first + per_column : bucket_count;
        const char *block = block_in_row(max_count(counts, first, end), fullest, row);
        for (size_t i = 0; i < column_width; i++) {
            fputs(block, stdout);
        }
    }
    putchar('\n');
}

void chart_buckets(const int64_t *counts, size_t bucket_count)
{
    size_t fullest = 0;
    size_t emptiest = 0;
    size_t used = 0;
    int64_t total = 0;
    for (size_t i = 0; i < bucket_count; i++) {
        if (counts[i] > counts[fullest]) {
            fullest = i;
        }
        if (counts[i] < counts[emptiest]) {
            emptiest = i;
        }
        if (counts[i] > 0) {
            used++;
        }
        total += counts[i];
    }
    if (total == 0) {
        puts("  Every bucket is empty.");
        return;
    }
    const size_t per_column = (bucket_count + CHART_WIDTH - 1) / CHART_WIDTH;
    const size_t width = per_column == 1 ? CHART_WIDTH / bucket_count * bucket_count
                                         : (bucket_count + per_column - 1) / per_column;
    for (int row = CHART_HEIGHT - 1; row >= 0; row--) {
        draw_row(counts, bucket_count, per_column, counts[fullest], row);
    }
    const double mean = (double)total / (double)bucket_count;
    printf("  %9s  0%*zu\n", "bucket", (int)width - 1, bucket_count - 1);
    printf("  %zu of %s used; mean %.1f; fullest %s (bucket %zu, %.2f times the mean); "
           "emptiest %s\n",
           used, figure_of((int64_t)bucket_count, "bucket").text, mean,
           figure_count(counts[fullest]).text, fullest, (double)counts[fullest] / mean,
           figure_count(counts[emptiest]).text);
}
