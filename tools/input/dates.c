/* Parses dates with strptime(), and reads numbers since 1970 and ages. */
#include "input/dates.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_AGE_AMOUNT = 1000000,
    SECONDS_PER_DAY = 24 * 60 * 60,
    TM_YEAR_BASE = 1900,
    MIN_FORMATTED_YEAR = 1000, /* %Y also takes "26", and gives the year 26 for it. */
};

/* The lower limits are in 1973 and 1980, so that a day or a minute in digits, such as 20261225 or
 * 202612250800, is not taken for seconds or milliseconds. The upper limit is in 2200. */
static const double MIN_SECONDS = 1e8;
static const double MIN_MILLISECONDS = 315532800e3;
static const double MAX_SECONDS = 7258118400;

typedef struct {
    const char *rest; /* the text that is not yet parsed */
    struct tm time;
    int thousandths;
    bool has_zone;
} date_t;

/* Parses the start of the remaining text by a format of strptime(). A failure changes nothing. */
static bool take(date_t *date, const char *format)
{
    struct tm time = date->time;
    const char *rest = strptime(date->rest, format, &time);
    if (rest) {
        date->rest = rest;
        date->time = time;
    }
    return rest != NULL;
}

static bool is_at_end(const date_t *date)
{
    return date->rest[strspn(date->rest, " ")] == '\0';
}

/* strptime() has no conversion for a fraction of a second. */
static void take_fraction(date_t *date)
{
    if (*date->rest != '.' && *date->rest != ',') {
        return;
    }
    date->rest++;
    for (int weight = 100; isdigit((unsigned char)*date->rest); weight /= 10) {
        date->thousandths += (*date->rest - '0') * weight;
        date->rest++;
    }
}

static bool take_time(date_t *date)
{
    if (!take(date, "T%H:%M") && !take(date, "t%H:%M") && !take(date, " %H:%M")) {
        return false;
    }
    if (take(date, ":%S")) {
        take_fraction(date);
    }
    date->has_zone =
        take(date, " %z") || take(date, " z") || take(date, " UTC") || take(date, " GMT");
    return true;
}

/* timegm() moves a day that does not exist into another month, which is how it is detected. A leap
 * second could change the month too, so the seconds are added afterwards. */
static bool to_milliseconds(const date_t *date, int64_t *milliseconds)
{
    const struct tm *given = &date->time;
    if (!is_at_end(date) || given->tm_sec > 60 || labs(given->tm_gmtoff) >= SECONDS_PER_DAY) {
        return false;
    }
    struct tm minute = *given;
    minute.tm_sec = 0;
    const int64_t seconds = (int64_t)timegm(&minute) + given->tm_sec - given->tm_gmtoff;
    *milliseconds = seconds * 1000 + date->thousandths;
    return minute.tm_mon == given->tm_mon;
}

static bool parse_iso(const char *text, date_t *date)
{
    *date = (date_t){.rest = text + strspn(text, " ")};
    if (strspn(date->rest, "0123456789") != strlen("2026")) {
        return false;
    }
    if (!take(date, "%Y-%m-%d") && !take(date, "%Y/%m/%d")) {
        return false;
    }
    if (is_at_end(date)) {
        return true;
    }
    if (isdigit((unsigned char)*date->rest)) {
        return false;
    }
    return take_time(date);
}

bool date_from_iso(const char *text, int64_t *milliseconds)
{
    date_t date;
    if (!parse_iso(text, &date)) {
        return false;
    }
    return to_milliseconds(&date, milliseconds);
}

bool date_from_zoned_iso(const char *text, int64_t *milliseconds)
{
    date_t date;
    if (!parse_iso(text, &date) || !date.has_zone) {
        return false;
    }
    return to_milliseconds(&date, milliseconds);
}

/* Each conversion of strptime() with the parts of a time that it sets. */
static const struct {
    const char *conversions;
    const char *parts;
} PARTS_SET[] = {{"Yy", "Y"}, {"mbBh", "m"}, {"de", "d"},  {"Hk", "H"}, {"Il", "I"},
                 {"M", "M"},  {"S", "S"},    {"p", "p"},   {"Z", "Z"},  {"FD", "Ymd"},
                 {"R", "HM"}, {"T", "HMS"},  {"r", "IMSp"}};

const char *date_format_problem(const char *format)
{
    int times_set[CHAR_MAX + 1] = {0};
    for (const char *at = format; (at = strchr(at, '%')) && at[1] != '\0'; at += *at != '\0') {
        at += 1 + strspn(at + 1, "_-^#0123456789EO");
        for (size_t i = 0; *at && i < sizeof PARTS_SET / sizeof PARTS_SET[0]; i++) {
            const char *parts = strchr(PARTS_SET[i].conversions, *at) ? PARTS_SET[i].parts : "";
            for (; *parts; parts++) {
                if (times_set[(unsigned char)*parts]++ > 0) {
                    return "it reads one part of the time twice; %m is the month, and %M the "
                           "minute";
                }
            }
        }
    }
    if (times_set['Z'] > 0) {
        return "strptime ignores the zone that %Z reads; write UTC or GMT itself, or use %z for an "
               "offset";
    }
    if (times_set['I'] != times_set['p']) {
        return "it would drop AM and PM; use %I with %p, or %H without";
    }
    return NULL;
}

bool date_from_format(const char *text, const char *format, int64_t *milliseconds)
{
    /* What the format does not set keeps a value that no date has. */
    date_t date = {.rest = text, .time = {.tm_year = -TM_YEAR_BASE, .tm_mon = -1}};
    if (!take(&date, format) || date.time.tm_year + TM_YEAR_BASE < MIN_FORMATTED_YEAR) {
        return false;
    }
    return to_milliseconds(&date, milliseconds);
}

bool date_from_number(double number, int64_t *milliseconds)
{
    const bool is_seconds = number >= MIN_SECONDS && number < MAX_SECONDS;
    const bool is_milliseconds = number >= MIN_MILLISECONDS && number < MAX_SECONDS * 1000;
    if (!is_seconds && !is_milliseconds) {
        return false;
    }
    *milliseconds = llround(is_seconds ? number * 1000 : number);
    return true;
}

/* The seconds in a unit of age, or 0 for what is no such unit. */
static int unit_seconds(const char *unit)
{
    if (strcmp(unit, "m") == 0) {
        return 60;
    }
    if (strcmp(unit, "h") == 0) {
        return 60 * 60;
    }
    return strcmp(unit, "d") == 0 ? SECONDS_PER_DAY : 0;
}

bool date_from_age(const char *text, int64_t *milliseconds)
{
    char *unit;
    const long long amount = strtoll(text, &unit, 10);
    if (!isdigit((unsigned char)text[0]) || amount > MAX_AGE_AMOUNT || unit_seconds(unit) == 0) {
        return false;
    }
    *milliseconds = ((int64_t)time(NULL) - amount * unit_seconds(unit)) * 1000;
    return true;
}
