/* Deadlines, sleeps and the time of day. A deadline is monotonic time in microseconds, as
 * bson_get_monotonic_time() gives it. */
#ifndef APPSHARD_BASE_CLOCK_H
#define APPSHARD_BASE_CLOCK_H

#include <bson/bson.h>
#include <time.h>

#define MICROSECONDS_PER_SECOND INT64_C(1000000)

/* Returns the deadline that lies so many seconds from now. */
static inline int64_t clock_after_seconds(int64_t seconds)
{
    return bson_get_monotonic_time() + seconds * MICROSECONDS_PER_SECOND;
}

static inline bool clock_passed(int64_t moment)
{
    return bson_get_monotonic_time() > moment;
}

/* A signal may end the sleep early. */
static inline void clock_sleep_milliseconds(int64_t milliseconds)
{
    const struct timespec length = {(time_t)(milliseconds / 1000),
                                    (long)(milliseconds % 1000) * 1000000};
    nanosleep(&length, NULL);
}

/* Returns the time of day, in milliseconds since 1970. */
static inline int64_t clock_wall_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif
