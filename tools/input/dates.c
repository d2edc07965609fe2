#include "input/dates.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool take_number(const char **text, int digits, int most, int *number)
{
    *number = 0;
    for (int i = 0; i < digits; i++, ++*text) {
        if (!isdigit((unsigned char)**text)) {
            return false;
        }
        *number = *number * 10 + (**text - '0');
    }
    return *number <= most;
}

static bool take(const char **text, const char *characters)
{
    const bool found = **text && strchr(characters, **text);
    *text += found ? 1 : 0;
    return found;
}

static bool take_time(const char **text, struct tm *time, int *thousandths)
{
    if (!take_number(text, isdigit((unsigned char)(*text)[0]) && (*text)[1] == ':' ? 1 : 2, 23,
                     &time->tm_hour) ||
        !take(text, ":") || !take_number(text, 2, 59, &time->tm_min) ||
        (take(text, ":") && !take_number(text, 2, 60, &time->tm_sec))) {
        return false;
    }
    for (int worth = take(text, ".,") ? 100 : -1; worth >= 0 && isdigit((unsigned char)**text);
         worth /= 10) {
        *thousandths += (*(*text)++ - '0') * worth;
    }
    return true;
}

static bool take_zone(const char **text, int *minutes)
{
    (void)take(text, " ");
    if (strcmp(*text, "UTC") == 0 || strcmp(*text, "GMT") == 0) {
        *text += 3;
    }
    const int sign = **text == '-' ? -1 : 1;
    int hours = 0;
    if (take(text, "Zz") || !take(text, "+-")) {
        return true;
    }
    const bool ok = take_number(text, 2, 23, &hours) &&
                    (!(take(text, ":") || **text) || take_number(text, 2, 59, minutes));
    *minutes = sign * (hours * 60 + *minutes);
    return ok;
}

bool date_from_iso(const char *text, int64_t *milliseconds)
{
    struct tm time = {0};
    int thousandths = 0;
    int zone = 0;
    text += strspn(text, " ");
    if (!take_number(&text, 4, 9999, &time.tm_year) || !take(&text, "-/") ||
        !take_number(&text, 2, 12, &time.tm_mon) || !take(&text, "-/") ||
        !take_number(&text, 2, 31, &time.tm_mday) ||
        (text[strspn(text, " ")] && !(take(&text, "Tt ") && take_time(&text, &time, &thousandths) &&
                                      take_zone(&text, &zone))) ||
        text[strspn(text, " ")]) {
        return false;
    }
    const int month = --time.tm_mon;
    const int second = time.tm_sec;
    time.tm_year -= 1900;
    time.tm_sec = 0;
    *milliseconds = ((int64_t)timegm(&time) + second - (int64_t)zone * 60) * 1000 + thousandths;
    return time.tm_mon == month; /* timegm() moves a day that does not exist */
}

bool date_from_seconds(double seconds, int64_t *milliseconds)
{
    const bool plausible = fabs(seconds) < 1e11;
    *milliseconds = plausible ? llround(seconds * 1000) : 0;
    return plausible;
}

bool date_from_age(const char *text, int64_t *milliseconds)
{
    char *unit;
    const long long amount = strtoll(text, &unit, 10);
    if (!isdigit((unsigned char)text[0]) || amount > 1000000 || strlen(unit) != 1 ||
        !strchr("mhd", *unit)) {
        return false;
    }
    const int64_t hours = *unit == 'd' ? 24 : 1;
    *milliseconds = ((int64_t)time(NULL) - amount * 60 * (*unit == 'm' ? 1 : 60 * hours)) * 1000;
    return true;
}
