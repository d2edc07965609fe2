#include "server/time_limit.h"

#include "base/clock.h"
#include "base/invariant.h"

static time_limit_t *limit_of(call_t *call)
{
    return &call_root(call)->time_limit;
}

static bool is_in_force(const time_limit_t *limit)
{
    return limit->deadline != 0 && limit->suspensions == 0;
}

void time_limit_start(call_t *call, const bson_t *opts)
{
    bson_iter_t option;
    if (!doc_find(opts, "maxTimeMS", &option)) {
        return;
    }
    const int64_t milliseconds = doc_int(opts, "maxTimeMS");
    const bool has_fraction =
        BSON_ITER_HOLDS_DOUBLE(&option) && bson_iter_double(&option) > (double)milliseconds;
    if (milliseconds > 0 && milliseconds <= INT32_MAX && !has_fraction) {
        limit_of(call)->deadline = clock_now() + milliseconds * MICROSECONDS_PER_MILLISECOND;
    }
}

int64_t time_limit_left(call_t *call)
{
    const time_limit_t *limit = limit_of(call);
    if (!is_in_force(limit)) {
        return 0;
    }
    /* This rounds up, so that the server never ends a command before the call's own deadline. */
    const int64_t microseconds = limit->deadline - clock_now();
    return BSON_MAX(microseconds - 1, 0) / MICROSECONDS_PER_MILLISECOND + 1;
}

status_t time_limit_check(call_t *call)
{
    time_limit_t *limit = limit_of(call);
    if (!is_in_force(limit) || !clock_passed(limit->deadline)) {
        return STATUS_OK;
    }
    limit->has_stopped_work = true;
    return status_time_limit_expired(call, MONGOC_ERROR_SERVER);
}

const bson_t *time_limit_apply(call_t *call, const bson_t *doc)
{
    if (limit_of(call)->deadline == 0) {
        return doc;
    }
    bson_t *limited = doc_except(&call->arena, doc, NAMES("maxTimeMS"));
    const int64_t left = time_limit_left(call);
    const int64_t own = doc_int(doc, "maxTimeMS");
    if (left > 0) {
        BSON_APPEND_INT64(limited, "maxTimeMS", own > 0 ? BSON_MIN(own, left) : left);
    }
    return limited;
}

void time_limit_suspend(call_t *call)
{
    limit_of(call)->suspensions++;
}

void time_limit_resume(call_t *call)
{
    time_limit_t *limit = limit_of(call);
    INVARIANT(limit->suspensions > 0);
    limit->suspensions--;
}

void time_limit_pause(call_t *call)
{
    time_limit_t *limit = limit_of(call);
    if (limit->deadline != 0) {
        limit->paused_at = clock_now();
    }
}

void time_limit_unpause(call_t *call)
{
    time_limit_t *limit = limit_of(call);
    if (limit->deadline != 0) {
        limit->deadline += clock_now() - limit->paused_at;
    }
}
