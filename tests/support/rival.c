#include "support/rival.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_RIVALS = 8, EXIT_DIED = 42 };

static _Atomic int failed_steps;

side_t rival_open(const live_t *live, const char *layout)
{
    mongoc_client_t *client = mongoc_client_new(live->uri);
    mongoc_client_set_error_api(client, MONGOC_ERROR_API_VERSION_2);
    return (side_t){run_on_library, client, live->database, shard_with(live, layout), NULL};
}

void rival_close(const side_t *rival)
{
    appshard_destroy(rival->shard);
    mongoc_client_destroy(rival->client);
}

const bson_t *rival_step(const side_t *rival, const bson_t *step)
{
    return run_on_library(rival, step);
}

const bson_t *rival_checked_step(const side_t *rival, const bson_t *step)
{
    const bson_t *result = rival_step(rival, step);
    if (!number_at(result, "ok")) {
        fprintf(stderr, "%s gave %s\n", json_text(step), json_text(result));
        failed_steps++;
    }
    return result;
}

static void *commit_after_a_while(void *session)
{
    sleep(5);
    BSON_ASSERT(mongoc_client_session_commit_transaction(session, NULL, NULL));
    return NULL;
}

pthread_t rival_commit_later(const side_t *rival)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, commit_after_a_while, rival->session), 0);
    return thread;
}

static void count_down_to_death(const mongoc_apm_command_started_t *event)
{
    int *remaining = mongoc_apm_command_started_get_context(event);
    --*remaining;
    if (*remaining == 0) {
        _exit(EXIT_DIED);
    }
}

bool dies_before_command(live_t *live, int position,
                         void (*work)(const side_t *side, const void *context), const void *context)
{
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        const side_t side = {run_on_library, mongoc_client_new(live->uri), live->database,
                             live->shard, NULL};
        mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
        mongoc_apm_set_command_started_cb(callbacks, count_down_to_death);
        mongoc_client_set_apm_callbacks(side.client, callbacks, &position);
        work(&side, context);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) &&
                (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == EXIT_DIED));
    /* The server would keep the child's open transaction for a minute. This command kills its own
     * session too, and so may report a failure. */
    (void)mongoc_client_command_simple(live->client, "admin", json("{'killAllSessions': []}"), NULL,
                                       NULL, NULL);
    return WEXITSTATUS(status) == EXIT_DIED;
}

typedef struct {
    side_t rival;
    int number;
    void (*work)(const side_t *rival, int number);
    pthread_barrier_t *start;
} rival_thread_t;

static void *run_rival_thread(void *argument)
{
    const rival_thread_t *thread = argument;
    pthread_barrier_wait(thread->start);
    thread->work(&thread->rival, thread->number);
    json_release();
    return NULL;
}

void run_rivals(const live_t *live, const char *layout, int count,
                void (*work)(const side_t *rival, int number))
{
    assert_in_range(count, 1, MAX_RIVALS);
    failed_steps = 0;
    rival_thread_t rivals[MAX_RIVALS];
    pthread_t threads[MAX_RIVALS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        rivals[i] = (rival_thread_t){rival_open(live, layout), i, work, &start};
        assert_int_equal(pthread_create(&threads[i], NULL, run_rival_thread, &rivals[i]), 0);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        rival_close(&rivals[i].rival);
    }
    pthread_barrier_destroy(&start);
    assert_int_equal(failed_steps, 0);
}
