/* Parses ISO dates, seconds since 1970 and ages. Each take_ function moves `*text` past what it
 * has read. */
#include "input/dates.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_AGE_AMOUNT = 1000000 };

/* As seconds this is the year 5138, and as milliseconds it is 1973. */
static const double MAX_SECONDS = 1e11;

/* Takes exactly this many digits. */
static bool take_number(const char **text, int digits, int max, int *number)
{
    *number = 0;
    for (int i = 0; i < digits; i++, ++*text) {
        if (!isdigit((unsigned char)**text)) {
            return false;
        }
        *number = *number * 10 + (**text - '0');
    }
    return *number <= max;
}

static bool take_one_of(const char **text, const char *characters)
{
    if (**text == '\0' || !strchr(characters, **text)) {
        return false;
    }
    (*text)++;
    return true;
}

/* Takes one of the separators, and then two digits. */
static bool take_next_part(const char **text, const char *separators, int max, int *number)
{
    if (!take_one_of(text, separators)) {
        return false;
    }
    return take_number(text, 2, max, number);
}

/* Leaves the year and the month as they are written, not as struct tm counts them. */
static bool take_date(const char **text, struct tm *time)
{
    if (!take_number(text, 4, 9999, &time->tm_year)) {
        return false;
    }
    if (!take_next_part(text, "-/", 12, &time->tm_mon)) {
        return false;
    }
    return take_next_part(text, "-/", 31, &time->tm_mday);
}

/* Takes all digits of a fraction of a second, and returns the first three as thousandths. */
static int take_fraction(const char **text)
{
    int thousandths = 0;
    for (int weight = 100; isdigit((unsigned char)**text); weight /= 10) {
        thousandths += (**text - '0') * weight;
        (*text)++;
    }
    return thousandths;
}

/* Takes H:MM or HH:MM, then any seconds, and then any fraction. */
static bool take_time(const char **text, struct tm *time, int *thousandths)
{
    const int hour_digits = isdigit((unsigned char)(*text)[0]) && (*text)[1] == ':' ? 1 : 2;
    if (!take_number(text, hour_digits, 23, &time->tm_hour)) {
        return false;
    }
    if (!take_next_part(text, ":", 59, &time->tm_min)) {
        return false;
    }
    if (**text == ':' && !take_next_part(text, ":", 60, &time->tm_sec)) {
        return false;
    }
    if (take_one_of(text, ".,")) {
        *thousandths = take_fraction(text);
    }
    return true;
}

/* Takes UTC, GMT, Z, or an offset such as +02, +0200 or +02:00, if one is there. */
static bool take_zone(const char **text, int *offset_minutes)
{
    (void)take_one_of(text, " ");
    if (strcmp(*text, "UTC") == 0 || strcmp(*text, "GMT") == 0) {
        *text += 3;
        return true;
    }
    if (take_one_of(text, "Zz")) {
        return true;
    }
    const int sign = **text == '-' ? -1 : 1;
    if (!take_one_of(text, "+-")) {
        return true;
    }
    int hours;
    if (!take_number(text, 2, 23, &hours)) {
        return false;
    }
    int minutes = 0;
    if (**text != '\0') {
        (void)take_one_of(text, ":");
        if (!take_number(text, 2, 59, &minutes)) {
            return false;
        }
    }
    *offset_minutes = sign * (hours * 60 + minutes);
    return true;
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " ")] == '\0';
}

static bool parse_iso(const char *text, struct tm *time, int *thousandths, int *offset_minutes)
{
    text += strspn(text, " ");
    if (!take_date(&text, time)) {
        return false;
    }
    if (is_blank(text)) {
        return true;
    }
    if (!take_one_of(&text, "Tt ")) {
        return false;
    }
    if (!take_time(&text, time, thousandths)) {
        return false;
    }
    if (!take_zone(&text, offset_minutes)) {
        return false;
    }
    return is_blank(text);
}

bool date_from_iso(const char *text, int64_t *milliseconds)
{
    struct tm time = {0};
    int thousandths = 0;
    int offset_minutes = 0;
    if (!parse_iso(text, &time, &thousandths, &offset_minutes)) {
        return false;
    }
    time.tm_year -= 1900;
    time.tm_mon -= 1;
    /* timegm() moves a day that does not exist into another month, which is how it is detected. A
     * leap second could change the month too, so the seconds are added afterwards. */
    const int month = time.tm_mon;
    const int second = time.tm_sec;
    time.tm_sec = 0;
    const int64_t seconds = (int64_t)timegm(&time) + second - (int64_t)offset_minutes * 60;
    *milliseconds = seconds * 1000 + thousandths;
    return time.tm_mon == month;
}

bool date_from_seconds(double seconds, int64_t *milliseconds)
{
    const bool plausible = fabs(seconds) < MAX_SECONDS;
    *milliseconds = plausible ? llround(seconds * 1000) : 0;
    return plausible;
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
    return strcmp(unit, "d") == 0 ? 24 * 60 * 60 : 0;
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
