#include "base/clock.h"

#include <bson/bson.h>

#include <stdatomic.h>
#include <time.h>

static _Atomic int64_t stepped_milliseconds;
static _Atomic int64_t stopped_at; /* It is 0 while the clock runs. */
static _Thread_local bool skips_sleeps;

int64_t clock_now(void)
{
    const int64_t stopped = stopped_at;
    return (stopped ? stopped : bson_get_monotonic_time()) +
           stepped_milliseconds * MICROSECONDS_PER_MILLISECOND;
}

int64_t clock_wall_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000 + stepped_milliseconds;
}

void clock_sleep_milliseconds(int64_t milliseconds)
{
    clock_stop(false);
    if (skips_sleeps) {
        clock_step_milliseconds(milliseconds);
        return;
    }
    const struct timespec length = {(time_t)(milliseconds / 1000),
                                    (long)(milliseconds % 1000) * 1000000};
    nanosleep(&length, NULL);
}

void clock_step_milliseconds(int64_t milliseconds)
{
    stepped_milliseconds += milliseconds;
}

void clock_skip_sleeps(bool skips)
{
    skips_sleeps = skips;
}

void clock_stop(bool stops)
{
    int64_t running = 0;
    if (stops) {
        atomic_compare_exchange_strong(&stopped_at, &running, bson_get_monotonic_time());
    } else {
        stopped_at = running;
    }
}
