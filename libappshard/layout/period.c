/* Converts between times, periods and their labels. */
#include "layout/period.h"

#include <ctype.h>
#include <time.h>

static const int64_t YEAR_0_STARTS = -62167219200000;
static const int64_t YEAR_9999_ENDS = 253402300799999;
static const char UNDATED[] = "undated";

static int64_t unit_milliseconds(period_unit_t unit)
{
    return unit == PERIOD_HOUR ? 3600000 : 86400000;
}

int32_t period_of(period_unit_t unit, int64_t milliseconds)
{
    const int64_t clamped = BSON_MAX(YEAR_0_STARTS, BSON_MIN(milliseconds, YEAR_9999_ENDS));
    const int64_t length = unit_milliseconds(unit);
    /* C's division rounds toward zero, which is wrong before 1970. Counting from the year 0 keeps
     * the dividend from being negative. */
    return (int32_t)((clamped - YEAR_0_STARTS) / length + YEAR_0_STARTS / length);
}

int64_t period_start(period_unit_t unit, int32_t period)
{
    return period * unit_milliseconds(unit);
}

void period_label(period_unit_t unit, int32_t period, char label[PERIOD_LABEL_BYTES])
{
    if (period == PERIOD_UNDATED) {
        bson_strncpy(label, UNDATED, PERIOD_LABEL_BYTES);
        return;
    }
    const time_t seconds = (time_t)(period_start(unit, period) / 1000);
    struct tm time;
    gmtime_r(&seconds, &time);
    bson_snprintf(label, PERIOD_LABEL_BYTES, "%04d%02d%02d%02d", time.tm_year + 1900,
                  time.tm_mon + 1, time.tm_mday, time.tm_hour);
    if (unit == PERIOD_DAY) {
        label[8] = '\0';
    }
}

static int read_digits(const char *text, size_t count)
{
    int number = 0;
    for (size_t i = 0; i < count; i++) {
        number = number * 10 + (isdigit((unsigned char)text[i]) ? text[i] - '0' : 0);
    }
    return number;
}

bool period_parse(period_unit_t unit, const char *label, size_t length, int32_t *period)
{
    *period = PERIOD_UNDATED;
    if (length == (unit == PERIOD_HOUR ? 10U : 8U)) {
        struct tm time = {.tm_year = read_digits(label, 4) - 1900,
                          .tm_mon = read_digits(label + 4, 2) - 1,
                          .tm_mday = read_digits(label + 6, 2),
                          .tm_hour = read_digits(label + 8, length - 8)};
        *period = period_of(unit, (int64_t)timegm(&time) * 1000);
    }
    /* The reading above accepts stray characters and dates such as 30 February. So the label is
     * valid only if its period prints as the same text. */
    char written[PERIOD_LABEL_BYTES];
    period_label(unit, *period, written);
    return strlen(written) == length && memcmp(written, label, length) == 0;
}

period_window_t layout_window(const layout_t *layout, period_unit_t unit, int64_t now)
{
    enum { WEEK_MILLISECONDS = 7 * 24 * 3600 * 1000 };
    return (period_window_t){period_of(unit, now - layout->retain_seconds * 1000),
                             period_of(unit, now + WEEK_MILLISECONDS)};
}

bool layout_window_has(const layout_t *layout, const table_t *table, int32_t period, int64_t now)
{
    if (table->period == PERIOD_NONE || period == PERIOD_UNDATED) {
        return true;
    }
    const period_window_t window = layout_window(layout, table->period, now);
    return period >= window.first && period <= window.last;
}

void periods_insert(arena_t *arena, periods_t *periods, int32_t period)
{
    size_t position = periods->count;
    while (position > 0 && periods->items[position - 1] > period) {
        position--;
    }
    if (position > 0 && periods->items[position - 1] == period) {
        return;
    }
    VEC_PUSH(arena, *periods, period);
    memmove(&periods->items[position + 1], &periods->items[position],
            (periods->count - 1 - position) * sizeof period);
    periods->items[position] = period;
}

static int compare_periods(const void *left, const void *right)
{
    const int32_t a = *(const int32_t *)left;
    const int32_t b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

bool periods_contain(const periods_t *periods, int32_t period)
{
    return periods->count > 0 &&
           bsearch(&period, periods->items, periods->count, sizeof period, compare_periods);
}
