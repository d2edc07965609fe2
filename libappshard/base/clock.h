/* Deadlines, sleeps and the time of day. A deadline is a value of clock_now(). */
#ifndef APPSHARD_BASE_CLOCK_H
#define APPSHARD_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#define MICROSECONDS_PER_SECOND INT64_C(1000000)
#define MICROSECONDS_PER_MILLISECOND INT64_C(1000)

/* Returns monotonic time, in microseconds. */
int64_t clock_now(void);
/* Returns the time of day, in milliseconds since 1970. */
int64_t clock_wall_milliseconds(void);
/* A signal may end the sleep early. */
void clock_sleep_milliseconds(int64_t milliseconds);

/* Returns the deadline that lies so many seconds from now. */
static inline int64_t clock_after_seconds(int64_t seconds)
{
    return clock_now() + seconds * MICROSECONDS_PER_SECOND;
}

static inline bool clock_passed(int64_t moment)
{
    return clock_now() > moment;
}

/* ---- For the tests, which link the library's objects. The server's clock does not follow. ---- */

void clock_step_milliseconds(int64_t milliseconds);
/* While this is on, a sleep of the calling thread steps the clock and returns at once. */
void clock_skip_sleeps(bool skips);
/* A stopped clock_now() moves only by steps. Any sleep starts it again, so that every wait ends. */
void clock_stop(bool stops);

#endif
