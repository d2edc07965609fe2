/* Adopts the collection, and perhaps unsplits it again. The first run of each job is killed. */
#include "concurrent/disturbance.h"

#include "support/json.h"

#include <appshard.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The minimum is about what a migration's checks take, so that the kill comes after them. */
enum { MIN_COMMANDS_BEFORE_KILL = 25, MAX_MORE_COMMANDS = 200 };

/* The steps are an adoption that is killed, one that is not, and then the same for an unsplit. */
static struct {
    int step;
    pid_t process; /* It is 0 between two steps. */
} mover;

static bool applies(const history_t *history)
{
    return history->target->is_adopted;
}

static void count_down_to_kill(const mongoc_apm_command_started_t *event)
{
    int64_t *commands_left = mongoc_apm_command_started_get_context(event);
    if (--*commands_left == 0) {
        raise(SIGKILL);
    }
}

static void run_step(history_t *history, int64_t commands_left)
{
    const side_t side = target_open(history->target, history->deployment, "mover");
    mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
    mongoc_apm_set_command_started_cb(callbacks, count_down_to_kill);
    mongoc_client_set_apm_callbacks(side.client, callbacks, &commands_left);
    appshard_collection_t *things =
        appshard_get_collection(side.shard, side.client, side.database, STEP_COLLECTION);
    bson_error_t error;
    const bool ok = mover.step < 2 ? appshard_admin_adopt(things, NULL, NULL, NULL, &error)
                                   : appshard_admin_unsplit(things, NULL, NULL, NULL, &error);
    if (!ok) {
        history_fail(history, "a migration succeeds beside the calls", error.message);
    }
}

static int step_count(const history_t *history)
{
    return history->target->is_unsplit ? 4 : 2;
}

static void begin(history_t *history, uint64_t *random)
{
    if (history->migration_steps == step_count(history) || mover.process != 0) {
        return;
    }
    mover.step = history->migration_steps;
    const int64_t commands_left =
        mover.step % 2 == 0 ? MIN_COMMANDS_BEFORE_KILL + random_below(random, MAX_MORE_COMMANDS)
                            : -1;
    fflush(NULL);
    mover.process = fork();
    BSON_ASSERT(mover.process >= 0);
    if (mover.process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run_step(history, commands_left);
        _exit(0);
    }
}

static bool end(history_t *history)
{
    int status = 0;
    if (mover.process == 0 || waitpid(mover.process, &status, WNOHANG) == 0) {
        return false;
    }
    /* A job may end before its count of commands runs out, and is then not killed. */
    const bool was_killed_on_purpose =
        mover.step % 2 == 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (status != 0 && !was_killed_on_purpose) {
        history_fail(history, "a migration does not crash", text_of("wait status %d", status));
    }
    mover.process = 0;
    history->migration_steps++;
    return history->migration_steps == step_count(history);
}

const disturbance_t MIGRATION = {"migrations", applies, begin, NULL, end};
