/* Times as people write them. Each gives milliseconds since 1970. */
#ifndef APPSHARD_TOOL_DATES_H
#define APPSHARD_TOOL_DATES_H

#include <stdbool.h>
#include <stdint.h>

/* 2026-12-25, with perhaps a time after "T" or a space, and perhaps a zone; else in UTC. */
bool date_from_iso(const char *text, int64_t *milliseconds);

/* Seconds since 1970. A number too large for that, as milliseconds are, is refused. */
bool date_from_seconds(double seconds, int64_t *milliseconds);

/* 90m, 36h or 2d before now. */
bool date_from_age(const char *text, int64_t *milliseconds);

#endif
