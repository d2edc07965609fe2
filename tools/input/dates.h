/* Parses times as people write them. Each function gives milliseconds since 1970, or false. */
#ifndef APPSHARD_INPUT_DATES_H
#define APPSHARD_INPUT_DATES_H

#include <stdbool.h>
#include <stdint.h>

/* Reads a date such as 2026-12-25. A time may follow after "T" or a space, and a zone after that.
 * Without a zone the time is in UTC. */
bool date_from_iso(const char *text, int64_t *milliseconds);

/* Takes seconds since 1970. A number so large that it is more likely milliseconds is refused. */
bool date_from_seconds(double seconds, int64_t *milliseconds);

/* Reads an age such as 90m, 36h or 2d, and gives the time that long before the present. */
bool date_from_age(const char *text, int64_t *milliseconds);

#endif
