/* Converts between times, periods and their labels. */
#include "layout/period.h"

#include <ctype.h>
#include <time.h>

static const int64_t YEAR_0_STARTS = -62167219200000;
static const int64_t YEAR_9999_ENDS = 253402300799999;
static const char UNDATED[] = "undated";

static const int64_t HOUR = 3600000;
static const int64_t DAY = 86400000;

static struct tm calendar_at(int64_t milliseconds)
{
    const time_t seconds = (time_t)(milliseconds / 1000);
    struct tm time;
    gmtime_r(&seconds, &time);
    return time;
}

/* C's division rounds toward zero, which is wrong before 1970. */
static int64_t divide_down(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

/* A week starts on a Monday, and belongs to the year of its Thursday. The first day of 1970 was a
 * Thursday, and the year 0 began two days before its first week. */
int32_t period_of(period_unit_t unit, int64_t milliseconds)
{
    const int64_t first = unit == PERIOD_WEEK ? YEAR_0_STARTS + 2 * DAY : YEAR_0_STARTS;
    const int64_t clamped = BSON_MAX(first, BSON_MIN(milliseconds, YEAR_9999_ENDS));
    const int64_t day = divide_down(clamped, DAY);
    if (unit == PERIOD_MONTH) {
        const struct tm time = calendar_at(day * DAY);
        return (time.tm_year - 70) * 12 + time.tm_mon;
    }
    if (unit == PERIOD_WEEK) {
        return (int32_t)divide_down(day + 3, 7);
    }
    return (int32_t)(unit == PERIOD_HOUR ? divide_down(clamped, HOUR) : day);
}

int64_t period_start(period_unit_t unit, int32_t period)
{
    if (unit == PERIOD_MONTH) {
        return (int64_t)timegm(&(struct tm){.tm_year = 70, .tm_mon = period, .tm_mday = 1}) * 1000;
    }
    if (unit == PERIOD_WEEK) {
        return ((int64_t)period * 7 - 3) * DAY;
    }
    return period * (unit == PERIOD_HOUR ? HOUR : DAY);
}

const char *period_pattern(period_unit_t unit)
{
    static const char *const PATTERNS[PERIOD_UNITS] = {"", "YYYYMMDDHH", "YYYYMMDD", "YYYYwWW",
                                                       "YYYYMM"};
    return PATTERNS[unit];
}

void period_label(period_unit_t unit, int32_t period, char label[PERIOD_LABEL_BYTES])
{
    if (period == PERIOD_UNDATED) {
        bson_strncpy(label, UNDATED, PERIOD_LABEL_BYTES);
    } else if (unit == PERIOD_WEEK) {
        const struct tm thursday = calendar_at(period_start(unit, period) + 3 * DAY);
        bson_snprintf(label, PERIOD_LABEL_BYTES, "%04dw%02d", thursday.tm_year + 1900,
                      thursday.tm_yday / 7 + 1);
    } else {
        const struct tm time = calendar_at(period_start(unit, period));
        bson_snprintf(label, PERIOD_LABEL_BYTES, "%04d%02d%02d%02d", time.tm_year + 1900,
                      time.tm_mon + 1, time.tm_mday, time.tm_hour);
        label[strlen(period_pattern(unit))] = '\0';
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

/* Returns a moment within the label's period. The fourth of January is in a year's first week. */
static int64_t time_within(period_unit_t unit, const char *label)
{
    struct tm time = {.tm_year = read_digits(label, 4) - 1900};
    if (unit == PERIOD_WEEK) {
        time.tm_mday = 4 + 7 * (read_digits(label + 5, 2) - 1);
    } else {
        time.tm_mon = read_digits(label + 4, 2) - 1;
        time.tm_mday = unit == PERIOD_MONTH ? 1 : read_digits(label + 6, 2);
        time.tm_hour = unit == PERIOD_HOUR ? read_digits(label + 8, 2) : 0;
    }
    return (int64_t)timegm(&time) * 1000;
}

bool period_parse(period_unit_t unit, const char *label, size_t length, int32_t *period)
{
    *period = PERIOD_UNDATED;
    if (unit != PERIOD_NONE && length == strlen(period_pattern(unit)) &&
        isdigit((unsigned char)label[0])) {
        *period = period_of(unit, time_within(unit, label));
    }
    /* The reading above accepts stray characters and dates such as 30 February. So the label is
     * valid only if its period prints as the same text. */
    char written[PERIOD_LABEL_BYTES];
    period_label(unit, *period, written);
    return strlen(written) == length && memcmp(written, label, length) == 0;
}

period_window_t layout_window(const layout_t *layout, period_unit_t unit, int64_t now)
{
    return (period_window_t){period_of(unit, now - layout->retain_seconds * 1000),
                             BSON_MAX(period_of(unit, now + 7 * DAY), period_of(unit, now) + 1)};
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
