#include "concurrent/caller.h"

static void report(const caller_t *caller, const char *invariant, const char *details)
{
    if (caller->worker) {
        details = text_of("%s\n  The commands of the step, with | for those in a transaction:%s",
                          details, caller->worker->commands);
    }
    history_fail(caller->history, invariant, details);
}

static const bson_t *call(caller_t *caller, const bson_t *step)
{
    history_t *history = caller->history;
    const int64_t edges = history->fail_point_edges;
    history->calls++;
    const bson_t *result = caller->side.run(&caller->side, step);
    if (number_at(result, "ok")) {
        return result;
    }
    history->failed_calls++;
    if (edges % 2 == 0 && edges == history->fail_point_edges) {
        report(caller, "a call fails only under a fail point",
               text_of("%s gave %s", json_text(step), json_text(result)));
    }
    return NULL;
}

const bson_t *call_write(caller_t *caller, const bson_t *step)
{
    if (!caller->worker) {
        return call(caller, step);
    }
    caller->worker->write_edges++;
    const bson_t *result = call(caller, step);
    if (!result) {
        caller->history->unfinished_writes++;
    }
    caller->worker->write_edges++;
    return result;
}

const bson_t *call_find(caller_t *caller, const bson_t *filter, projection_t projection)
{
    bson_t *step = json("{'op': 'find', 'opts': {%s}}",
                        projection == ROW_FIELDS ? "'projection': {'uid': 1, 'v': 1}" : "");
    BSON_APPEND_DOCUMENT(step, "filter", filter);
    return part(call(caller, step), "docs");
}

void wait_for_racing_writes(const caller_t *caller)
{
    const history_t *history = caller->history;
    for (size_t i = 0; i < WORKERS; i++) {
        const int64_t edges = history->workers[i].write_edges;
        while (edges % 2 == 1 && edges == history->workers[i].write_edges &&
               !history->has_violation) {
            sleep_milliseconds(1);
        }
    }
}

void wait_for_racing_commits(const caller_t *caller)
{
    if (caller->history->target->commits_shard_by_shard) {
        wait_for_racing_writes(caller);
    }
}

bool expect(caller_t *caller, bool holds, const char *format, ...)
{
    if (holds) {
        return true;
    }
    va_list arguments;
    va_start(arguments, format);
    char *details = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    report(caller, caller->invariant, details);
    bson_free(details);
    return false;
}

int64_t choose(caller_t *caller, int64_t bound)
{
    return random_below(&caller->random, bound);
}
