#include "concurrent/front.h"

#include "concurrent/disturbance.h"
#include "support/front_process.h"
#include "support/json.h"

#include <signal.h>

enum { MAX_RECONNECT_MILLISECONDS = 150000 };

static front_process_t front;

/* The front has the workers' application name, so that the fail points hit it. */
static void start_on(history_t *history, const char *port)
{
    const char *uri = history->deployment->uri;
    const char *named =
        text_of("%s%sappName=" WORKER_APPLICATION, uri, strchr(uri, '?') ? "&" : "/?");
    front = front_process_start(history->target->config, named, "--port", port);
    bson_strncpy(history->front_uri, front.uri, sizeof history->front_uri);
    history->front_starts++;
}

void front_start(history_t *history)
{
    if (history->target->is_behind_front) {
        start_on(history, "0");
    }
}

void front_stop(history_t *history)
{
    if (history->target->is_behind_front && !front_process_stop(&front, SIGTERM)) {
        history_fail(history, "the front does not crash", "it did not end with the code 0");
    }
}

static bool applies(const history_t *history)
{
    return history->target->is_behind_front;
}

static bool has_hit_write;

static void begin_kill(history_t *history, uint64_t *random)
{
    sleep_milliseconds(random_below(random, 20));
    history->fail_point_edges++;
    has_hit_write = false;
    for (size_t i = 0; i < WORKERS; i++) {
        has_hit_write |= history->workers[i].write_edges % 2 == 1;
    }
    if (!front_process_stop(&front, SIGKILL)) {
        history_fail(history, "the front does not crash", "it had ended before it was killed");
    }
    start_on(history, text_of("%s", strrchr(front.uri, ':') + 1));
}

/* A worker's calls may fail for as long as it has a connection to the dead front. */
static bool end_kill(history_t *history)
{
    const int64_t deadline = now_in_milliseconds() + MAX_RECONNECT_MILLISECONDS;
    for (size_t i = 0; i < WORKERS; i++) {
        while (history->workers[i].known_front != history->front_starts && !history->should_stop &&
               history->next_step < history->max_steps && now_in_milliseconds() < deadline) {
            sleep_milliseconds(2);
        }
    }
    history->fail_point_edges++;
    return has_hit_write;
}

const disturbance_t FRONT_KILL = {"kills of the front", applies, begin_kill, NULL, end_kill};
