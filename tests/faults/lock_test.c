/* The holder of a lock dies, is suspended or fails. Programs go on without an operator. */
#include "base/clock.h"
#include "server/error_codes.h"
#include "support/migration.h"
#include "support/rival.h"

#include <stdatomic.h>

#define VIEWED "key = uid\nbuckets = 2\nview = yes\n"
#define ONE_ROW_TABLE "[query things.by_v]\nkey = v\nbuckets = 1\nfields = v\n"
#define MOVED "[collection moved]\nnamespace = @.moved\n" PLAIN_SPLIT

typedef struct {
    job_fn job;
    const char *from; /* The programs' layout. An adoption starts from a plain collection. */
    const char *to;
} migration_t;

static const migration_t MIGRATIONS[] = {
    {appshard_admin_reshard, VIEWED ONE_ROW_TABLE, "key = uid\nbuckets = 1\nview = yes\n"},
    {appshard_admin_adopt, VIEWED, VIEWED},
    {appshard_admin_unsplit, VIEWED, VIEWED}};

static void fill(live_t *live, const migration_t *migration)
{
    command_around(live, live->database, json("{'dropDatabase': 1}"));
    command_around(live, live->oracle_database, json("{'dropDatabase': 1}"));
    if (migration->job == appshard_admin_adopt) {
        on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 'first'}}");
    }
    use_layout(live, migration->from);
    insert_numbered(live, 8);
}

/* ---- A run is suspended before one command of its switch, and a program meets its lock ---- */

static struct {
    const migration_t *migration;
    bool is_locked;
    int countdown;
} suspension;

static void work_meanwhile(live_t *live)
{
    const side_t program = rival_open(live, suspension.migration->from);
    const side_t oracle = {run_on_driver, program.client, live->oracle_database, NULL, NULL};
    const bson_t *const steps[] = {json("{'op': 'insert_one', 'doc': {'_id': 50, 'uid': 'a'}}"),
                                   json("{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}")};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        expect_done(rival_step(&program, steps[i]));
        expect_done(run_on_driver(&oracle, steps[i]));
    }
    rival_close(&program);
}

static void suspend_within_switch(live_t *live, const char *name)
{
    const bson_t *command = item(live->commands, bson_count_keys(live->commands) - 1);
    const bool changes_anything =
        strstr("create drop collMod findAndModify renameCollection", name) &&
        strcmp(name, "find") != 0;
    if (suspension.is_locked && changes_anything && --suspension.countdown == 0) {
        work_meanwhile(live);
    }
    suspension.is_locked |= has(command, "update.$set.busy");
    suspension.is_locked &= !has(command, "update.$unset.reshard");
    commands_forget(live);
}

/* The run then wakes with that command in hand, which is worse than if it had died. */
static void a_program_mends_a_switch_wherever_it_stops(void **state)
{
    live_t *live = *state;
    for (size_t i = 0; i < COUNT_OF(MIGRATIONS); i++) {
        const migration_t *migration = suspension.migration = &MIGRATIONS[i];
        int position = 0;
        do {
            fill(live, migration);
            suspension.countdown = ++position;
            live->before_command = suspend_within_switch;
            (void)try_job(live, migration->job, migration->to, "{}", (interruption_t){0});
            live->before_command = NULL;
            suspension.is_locked = false;
            expect_same(live, json("{'op': 'find'}"));
            run_elsewhere(live, migration->job, migration->to, "{}");
            use_layout(live, migration->to);
            expect_same_around(live, "{'op': 'find'}");
            expect_clean(live);
        } while (suspension.countdown <= 0);
        assert_true(position > 5);
    }
}

static void drop_two_connections_at_the_commit(live_t *live, const char *name)
{
    (void)name;
    if (has(item(live->commands, bson_count_keys(live->commands) - 1), "update.$unset.reshard")) {
        live->before_command = NULL;
        const side_t other = rival_open(live, "");
        assert_true(mongoc_client_command_simple(
            other.client, "admin",
            json("{'configureFailPoint': 'failCommand', 'mode': {'times': 2}, 'data': "
                 "{'failCommands': ['findAndModify'], 'closeConnection': true}}"),
            NULL, NULL, NULL));
        rival_close(&other);
    }
    commands_forget(live);
}

static void a_run_mends_its_own_commit(void **state)
{
    live_t *live = *state;
    fill(live, &MIGRATIONS[0]);
    live->before_command = drop_two_connections_at_the_commit;
    run_elsewhere(live, appshard_admin_reshard, MIGRATIONS[0].to, "{}");
    assert_null(live->before_command);
    assert_false(has(stored_record(live), "busy"));
    expect_same(live, json("{'op': 'find'}"));
}

/* ---- Drop and rename ---- */

static void drop_things(const side_t *side, const void *context)
{
    (void)context;
    rival_step(side, json("{'op': 'drop'}"));
}

static void rename_things(const side_t *side, const void *context)
{
    (void)context;
    appshard_collection_t *things =
        appshard_get_collection(side->shard, side->client, side->database, STEP_COLLECTION);
    appshard_collection_rename(things, NULL, "moved", true, NULL);
    appshard_collection_destroy(things);
}

static void a_program_finishes_a_drop_or_a_rename_that_has_died(void **state)
{
    live_t *live = *state;
    for (int renames = 0; renames < 2; renames++) {
        bool has_died = true;
        for (int position = 1; has_died; position++) {
            command_around(live, live->database, json("{'dropDatabase': 1}"));
            use_layout(live, PLAIN_SPLIT MOVED);
            expect_done(step_through(
                live, json("{'op': 'insert_many', 'docs': [{'uid': 0}, {'uid': 1}]}")));
            expect_done(step_through(live, json("{'op': 'insert_one', 'on': 'moved', 'doc': {}}")));
            has_died =
                dies_before_command(live, position, renames ? rename_things : drop_things, NULL);
            use_layout(live, PLAIN_SPLIT MOVED);
            const int64_t left = count_of(live, "things");
            assert_true(left == 0 || left == 2);
            assert_int_equal(count_of(live, "moved"), renames && left == 0 ? 2 : 1);
        }
    }
}

/* No listing shows a collection until the transaction that makes it has committed. */
static void a_drop_and_a_rename_wait_for_a_transaction_that_makes_a_bucket(void **state)
{
    live_t *live = *state;
    for (int renames = 0; renames < 2; renames++) {
        use_layout(live, PLAIN_SPLIT MOVED);
        expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'a'}}")));
        side_t side = rival_open(live, PLAIN_SPLIT);
        side.session = mongoc_client_start_session(side.client, NULL, NULL);
        assert_true(mongoc_client_session_start_transaction(side.session, NULL, NULL));
        expect_done(rival_step(&side, json("{'op': 'insert_one', 'doc': {'uid': 'b'}}")));
        const pthread_t commit = rival_commit_later(&side);
        const side_t own = {run_on_library, live->client, live->database, live->shard, NULL};
        (renames ? rename_things : drop_things)(&own, NULL);
        pthread_join(commit, NULL);
        mongoc_client_session_destroy(side.session);
        rival_close(&side);
        assert_int_equal(count_of(live, "things"), 0);
        assert_int_equal(count_of(live, "moved"), renames ? 2 : 0);
    }
}

/* ---- Index commands beside a run ---- */

/* A dropIndexes aborts the build of whoever is giving that index to another collection. */
static void a_write_and_a_reshard_go_on_after_an_aborted_index_build(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                           "'indexes': [{'key': {'uid': 1, 'v': 1}, 'name': 'u'}]}}"));
    fail_next_commands(live, "createIndexes", 1, SERVER_INDEX_BUILD_ABORTED);
    insert_numbered(live, 20);
    fail_next_commands(live, "createIndexes", 1, SERVER_INDEX_BUILD_ABORTED);
    run_elsewhere(live, appshard_admin_reshard, "key = uid\nbuckets = 2\n", "{}");
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
}

enum { RESHARDS = 4 };
static atomic_bool is_over;
static const live_t *racing;

static void reshard_or_change_indexes(const side_t *side, int number)
{
    for (int round = 0; number == 0 && round < RESHARDS; round++) {
        const side_t run = rival_open(racing, round % 2 ? PLAIN_SPLIT : "key = uid\nbuckets = 2\n");
        appshard_collection_t *things =
            appshard_get_collection(run.shard, run.client, run.database, STEP_COLLECTION);
        bson_error_t error;
        if (!appshard_admin_reshard(things, NULL, NULL, NULL, &error)) {
            rival_checked_step(side, json("{'op': 'command', 'doc': {'failed': %d}}", error.code));
            fprintf(stderr, "%s\n", error.message);
        }
        appshard_collection_destroy(things);
        rival_close(&run);
    }
    is_over |= number == 0;
    while (!is_over) {
        rival_checked_step(side, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                      "'indexes': [{'key': {'uid': 1}, 'name': 'u'}]}}"));
        rival_checked_step(
            side, json("{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': 'u'}}"));
        json_release();
    }
}

static void a_reshard_ends_beside_index_commands(void **state)
{
    live_t *live = *state;
    racing = live;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 200);
    clock_skip_sleeps(false);
    run_rivals(live, PLAIN_SPLIT, 2, reshard_or_change_indexes);
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_program_mends_a_switch_wherever_it_stops),
        ON_REPLICA_SET(a_run_mends_its_own_commit),
        ON_STANDALONE(a_program_finishes_a_drop_or_a_rename_that_has_died),
        ON_REPLICA_SET(a_drop_and_a_rename_wait_for_a_transaction_that_makes_a_bucket),
        ON_REPLICA_SET(a_write_and_a_reshard_go_on_after_an_aborted_index_build),
        ON_REPLICA_SET(a_reshard_ends_beside_index_commands),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
