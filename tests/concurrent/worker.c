#include "concurrent/worker.h"

#include "concurrent/workload.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* One command in so many is held back for a moment, which widens the gaps within a call. */
    COMMANDS_PER_DELAY = 6,
    MAX_DELAY_MILLISECONDS = 12,
    /* Without this rest, a lasting fail point would use up the history's steps. */
    REST_AFTER_FAILURE_MILLISECONDS = 10,
    /* A migration takes many seconds, and the steps must last until its end. */
    REST_BESIDE_MIGRATION_MILLISECONDS = 20,
    /* The library gives up a call after 120 seconds without progress. */
    STOP_TIMEOUT_MILLISECONDS = 150000
};

/* ---- In the worker ---- */

typedef struct {
    history_t *history;
    worker_t *worker;
    uint64_t random;
} observer_t;

/* The controller may withdraw the signal at any time, so the countdown changes by exchange. */
static void pass_boundary(worker_t *worker)
{
    int64_t left = worker->signal_countdown;
    if (left == 0 || worker->write_edges % 2 == 0) {
        return;
    }
    const bool has_counted =
        atomic_compare_exchange_strong(&worker->signal_countdown, &left, left - 1);
    if (has_counted && left == 1) {
        raise(worker->signal);
    }
}

static void note_transaction(worker_t *worker, const bson_t *command)
{
    bson_iter_t fields;
    bson_iter_t id;
    if (bson_has_field(command, "startTransaction") && bson_iter_init(&fields, command) &&
        bson_iter_find_descendant(&fields, "lsid.id", &id)) {
        memcpy(worker->transaction_session, bson_iter_value(&id)->value.v_binary.data, UUID_BYTES);
        worker->has_used_transaction = true;
    }
}

static void add_to_commands(worker_t *worker, const char *text)
{
    const size_t length = strlen(worker->commands);
    bson_strncpy(worker->commands + length, text, sizeof worker->commands - length);
}

static void note_command(worker_t *worker, const char *name, const bson_t *command)
{
    const char *collection = string_at(command, name);
    add_to_commands(worker, text_of("\n    %s%s %s", has(command, "autocommit") ? "| " : "", name,
                                    collection ? collection : ""));
}

static void before_command(const mongoc_apm_command_started_t *event)
{
    observer_t *observer = mongoc_apm_command_started_get_context(event);
    const bson_t *command = mongoc_apm_command_started_get_command(event);
    note_command(observer->worker, mongoc_apm_command_started_get_command_name(event), command);
    note_transaction(observer->worker, command);
    if (mongoc_apm_command_started_get_host(event)->port == observer->history->lagging_port) {
        observer->history->lagging_reads++;
    }
    if (random_below(&observer->random, COMMANDS_PER_DELAY) == 0) {
        sleep_milliseconds(1 + random_below(&observer->random, MAX_DELAY_MILLISECONDS));
    }
    pass_boundary(observer->worker);
}

static void after_command(const mongoc_apm_command_succeeded_t *event)
{
    const observer_t *observer = mongoc_apm_command_succeeded_get_context(event);
    pass_boundary(observer->worker);
}

static void after_failed_command(const mongoc_apm_command_failed_t *event)
{
    const observer_t *observer = mongoc_apm_command_failed_get_context(event);
    bson_error_t error;
    mongoc_apm_command_failed_get_error(event, &error);
    add_to_commands(observer->worker, text_of(" (error %" PRIu32 ")", error.code));
}

static void observe_commands(mongoc_client_t *client, observer_t *observer)
{
    mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
    mongoc_apm_set_command_started_cb(callbacks, before_command);
    mongoc_apm_set_command_succeeded_cb(callbacks, after_command);
    mongoc_apm_set_command_failed_cb(callbacks, after_failed_command);
    mongoc_client_set_apm_callbacks(client, callbacks, observer);
    mongoc_apm_callbacks_destroy(callbacks);
}

static side_t open_side(history_t *history, worker_t *worker)
{
    worker->known_front = history->front_starts;
    if (!history->target->is_behind_front) {
        return target_open(history->target, history->deployment, WORKER_APPLICATION);
    }
    return (side_t){.run = run_on_driver,
                    .client = deployment_connect(&(deployment_t){.uri = history->front_uri},
                                                 WORKER_APPLICATION),
                    .database = history->target->name};
}

static void take_steps(history_t *history, worker_t *worker)
{
    caller_t caller = {.history = history, .worker = worker, .side = open_side(history, worker)};
    observer_t observer = {.history = history, .worker = worker};
    observe_commands(caller.side.client, &observer);
    while (!history->should_stop) {
        const int64_t step = history->next_step++;
        if (step >= history->max_steps) {
            break;
        }
        if (worker->known_front != history->front_starts) {
            target_close(&caller.side);
            caller.side = open_side(history, worker);
            observe_commands(caller.side.client, &observer);
        }
        const int64_t failures = history->failed_calls;
        observer.random = ~random_sequence(history, step);
        worker->commands[0] = '\0';
        workloads_run_step(&caller, step);
        json_release();
        if (history->failed_calls != failures) {
            sleep_milliseconds(REST_AFTER_FAILURE_MILLISECONDS);
        }
        if (history->target->is_adopted) {
            sleep_milliseconds(REST_BESIDE_MIGRATION_MILLISECONDS);
        }
    }
    target_close(&caller.side);
}

/* ---- In the controller ---- */

void worker_start(history_t *history, worker_t *worker)
{
    fflush(NULL);
    const pid_t child = fork();
    BSON_ASSERT(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        take_steps(history, worker);
        _exit(0);
    }
    worker->pid = child;
}

void worker_arm_signal(worker_t *worker, int signal, int64_t boundaries)
{
    worker->signal = signal;
    worker->signal_countdown = boundaries;
}

bool worker_disarm_signal(worker_t *worker)
{
    if (atomic_exchange(&worker->signal_countdown, 0) != 0) {
        return false;
    }
    /* A worker that has ended in another way must stay there for workers_stop() to find. */
    siginfo_t ending;
    const int flags = worker->signal == SIGKILL ? WEXITED : WSTOPPED | WEXITED | WNOWAIT;
    waitid(P_PID, (id_t)worker->pid, &ending, flags);
    return true;
}

/* The server would keep a dead worker's transaction open, and its documents locked, until the
 * transaction's lifetime is over. Ending it only saves that wait. */
static void end_transaction(const history_t *history, const worker_t *worker)
{
    if (worker->has_used_transaction) {
        must_run(history->deployment->client, "admin",
                 keep(BCON_NEW("killSessions", "[", "{", "id",
                               BCON_BIN(BSON_SUBTYPE_UUID, worker->transaction_session, UUID_BYTES),
                               "}", "]")));
    }
}

void worker_replace(history_t *history, worker_t *worker)
{
    history->unfinished_writes++;
    worker->write_edges++;
    end_transaction(history, worker);
    worker_start(history, worker);
}

static void wait_for_end(history_t *history, const worker_t *worker, int64_t deadline)
{
    int status = 0;
    while (waitpid(worker->pid, &status, WNOHANG) == 0) {
        if (now_in_milliseconds() > deadline) {
            history_fail(history, "every call returns", "a worker hangs");
            kill(worker->pid, SIGKILL);
        }
        sleep_milliseconds(2);
    }
    if (status != 0) {
        history_fail(history, "every call returns",
                     text_of("a worker ended with the wait status %d", status));
    }
}

void workers_stop(history_t *history)
{
    history->should_stop = true;
    const int64_t deadline = now_in_milliseconds() + STOP_TIMEOUT_MILLISECONDS;
    for (size_t i = 0; i < WORKERS; i++) {
        wait_for_end(history, &history->workers[i], deadline);
    }
}
