/* Parses times as people write them. Each function gives milliseconds since 1970, or false. */
#ifndef APPSHARD_INPUT_DATES_H
#define APPSHARD_INPUT_DATES_H

#include <stdbool.h>
#include <stdint.h>

/* Reads a date such as 2026-12-25. A time may follow after "T" or a space, and a zone after that.
 * Without a zone the time is in UTC. */
bool date_from_iso(const char *text, int64_t *milliseconds);
/* The same, but the time and the zone are required, as in RFC 3339. */
bool date_from_zoned_iso(const char *text, int64_t *milliseconds);

/* Reads the whole text by a format of strptime(). The format must give a year, a month and a day.
 */
bool date_from_format(const char *text, const char *format, int64_t *milliseconds);

/* Returns why a format would silently drop a part of the time, or NULL. */
const char *date_format_problem(const char *format);

/* Takes seconds or milliseconds since 1970. No number is a plausible date as both, and one that is
 * plausible as neither is refused. */
bool date_from_number(double number, int64_t *milliseconds);

/* Reads an age such as 90m, 36h or 2d, and gives the time that long before the present. */
bool date_from_age(const char *text, int64_t *milliseconds);

#endif
