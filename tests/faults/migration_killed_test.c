/* Kills an adoption and an unsplit at commands all through their runs, and runs them again.
 *
 * A run spends most of its time in waits. So each kill has a collection of its own, and all of them
 * run at once. */
#include "support/migration.h"

#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_DIED = 9, EARLY_KILLS = 6, EARLY_STRIDE = 9, MAX_KILLS = 60, DOCUMENTS = 12 };

#define SPLIT "key = uid\nbuckets = 2\nview = yes\n"
#define QUERY "[query many.by_v]\nkey = v\nbuckets = 1\nfields = v\n"

typedef struct {
    job_fn job;
    const char *layout;
} migration_t;

/* The first few kills count commands from the start. The others count the writes from the lock on,
 * since a kill before a read leaves what one before the next write does. */
typedef struct {
    int left;
    bool counts_all;
    bool is_locked;
} countdown_t;

static void count_down(const mongoc_apm_command_started_t *event)
{
    countdown_t *countdown = mongoc_apm_command_started_get_context(event);
    const bson_t *command = mongoc_apm_command_started_get_command(event);
    const bool is_read = has(command, "find") || has(command, "listCollections") ||
                         has(command, "listIndexes") || has(command, "getMore");
    if ((countdown->counts_all || (countdown->is_locked && !is_read)) && --countdown->left == 0) {
        _exit(EXIT_DIED);
    }
    countdown->is_locked |= has(command, "update.$set.busy");
}

static const char *name_of(int number)
{
    return text_of("c%dx", number);
}

/* Runs the job in a child, which dies when the countdown ends, if it has one. */
static pid_t start_job(const live_t *live, const migration_t *migration, int number,
                       countdown_t countdown)
{
    fflush(NULL);
    const pid_t child = fork();
    if (child != 0) {
        return child;
    }
    mongoc_client_t *client = mongoc_client_new(live->uri);
    mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
    mongoc_apm_set_command_started_cb(callbacks, count_down);
    mongoc_client_set_apm_callbacks(client, callbacks, &countdown);
    appshard_collection_t *collection =
        appshard_get_collection(live->shard, client, live->database, name_of(number));
    bson_error_t error;
    if (migration->job(collection, NULL, NULL, NULL, &error)) {
        _exit(0);
    }
    fprintf(stderr, "%s: %s\n", name_of(number), error.message);
    _exit(1);
}

/* Returns how many of the children died. */
static int run_all(const live_t *live, const migration_t *migration, int count, bool kills)
{
    pid_t children[MAX_KILLS];
    for (int i = 0; i < count; i++) {
        countdown_t countdown = {.left = -1};
        if (kills) {
            countdown.counts_all = i < EARLY_KILLS;
            countdown.left = i < EARLY_KILLS ? (i + 1) * EARLY_STRIDE : i - EARLY_KILLS + 1;
        }
        children[i] = start_job(live, migration, i, countdown);
    }
    int died = 0;
    for (int i = 0; i < count; i++) {
        int status;
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_true(WIFEXITED(status) && WEXITSTATUS(status) != 1);
        died += WEXITSTATUS(status) == EXIT_DIED ? 1 : 0;
    }
    return died;
}

static const bson_t *insert_step(int number, int first, int end)
{
    const char *docs = "";
    for (int id = first; id < end; id++) {
        docs = text_of("%s%s{'_id': %d, 'uid': 'u%d', 'v': %d}", docs, id > first ? ", " : "", id,
                       id, id);
    }
    return json("{'op': 'insert_many', 'on': '%s', 'docs': [%s]}", name_of(number), docs);
}

static void expect_whole(live_t *live, int number)
{
    const char *name = name_of(number);
    expect_done(step_through(live, insert_step(number, DOCUMENTS, DOCUMENTS + 1)));
    assert_int_equal(count_of(live, name), DOCUMENTS + 1);
    assert_int_equal(bson_count_keys(stored_in(live, name)), DOCUMENTS + 1);
    assert_contains(json_text(step_through(live, json("{'op': 'list_indexes', 'on': '%s'}", name))),
                    "by_w");
    appshard_collection_t *collection =
        appshard_get_collection(live->shard, live->client, live->database, name);
    bson_t *report = blank();
    assert_ok(appshard_admin_verify(collection, NULL, NULL, report, &live->error), live->error);
    assert_true(number_at(report, "clean"));
    assert_ok(appshard_admin_status(collection, NULL, NULL, blank(), &live->error), live->error);
    appshard_collection_destroy(collection);
}

static void kill_and_resume(live_t *live, migration_t migration, int count)
{
    const bool starts_plain = migration.job == appshard_admin_adopt;
    use_layout(live, text_of("[collection many]\nnamespace = @.c*x\n%s", migration.layout));
    for (int i = 0; i < count; i++) {
        const bson_t *(*run)(live_t *, const bson_t *) = starts_plain ? step_around : step_through;
        expect_done(run(live, insert_step(i, 0, DOCUMENTS)));
        expect_done(run(live, json("{'op': 'command', 'doc': {'createIndexes': '%s', 'indexes': "
                                   "[{'key': {'w': 1}, 'name': 'by_w'}]}}",
                                   name_of(i))));
    }
    /* Some runs outlive their countdown, which shows that the kills reach to the end. */
    assert_in_range(run_all(live, &migration, count, true), EARLY_KILLS + 3, count - 1);
    assert_int_equal(run_all(live, &migration, count, false), 0);
    for (int i = 0; i < count; i++) {
        expect_whole(live, i);
    }
    const bson_t *unfinished =
        json("{'count': 'appshard_layouts', 'query': {'tables': {'$exists': true}, '$or': "
             "[{'reshard': {'$exists': true}}, {'plain': {'$exists': %s}}]}}",
             starts_plain ? "true" : "false");
    assert_int_equal(number_at(command_around(live, live->database, unfinished), "n"), 0);
}

static void an_adoption_into_buckets(void **state)
{
    kill_and_resume(*state, (migration_t){appshard_admin_adopt, SPLIT QUERY}, 36);
}

static void an_adoption_that_keeps_the_log(void **state)
{
    kill_and_resume(*state, (migration_t){appshard_admin_adopt, QUERY}, 26);
}

static void an_unsplit(void **state)
{
    kill_and_resume(*state, (migration_t){appshard_admin_unsplit, SPLIT QUERY}, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(an_adoption_into_buckets),
        ON_REPLICA_SET(an_adoption_that_keeps_the_log),
        ON_BOTH(an_unsplit),
    };
    return RUN_LIVE_TESTS(tests);
}
