/* A writer dies in a transaction of the library's, which the server would keep for a minute. Each
 * call after it has a time limit far below that. */
#include "support/migration.h"
#include "support/rival.h"

#include <sys/wait.h>
#include <unistd.h>

#define LIMIT "'maxTimeMS': 15000"
#define BY_DAY "time_field = ts\nperiod = day\n"
#define COMMAND(name, fields)                                                                      \
    "'op': 'command', 'doc': {'" name "': 'things', " fields ", " LIMIT "}"
#define RAISE_V "'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}}"

static void die_at_commit(const mongoc_apm_command_started_t *event)
{
    if (strcmp(mongoc_apm_command_started_get_command_name(event), "commitTransaction") == 0) {
        _exit(0);
    }
}

static void kill_before_commit(live_t *live, const char *write)
{
    const pid_t child = fork();
    if (child == 0) {
        const side_t side = {run_on_library, mongoc_client_new(live->uri), live->database,
                             live->shard, NULL};
        mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
        mongoc_apm_set_command_started_cb(callbacks, die_at_commit);
        mongoc_client_set_apm_callbacks(side.client, callbacks, NULL);
        rival_step(&side, json("{%s}", write));
        _exit(1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void expect_answer(live_t *live, const char *step)
{
    const int64_t start = bson_get_monotonic_time();
    expect_done(expect_same(live, json("{%s}", step)));
    print_message("  %.1f s until the answer\n", (double)(bson_get_monotonic_time() - start) / 1e6);
}

static void each_kind_of_write_gets_the_dead_writers_document(void **state)
{
    static const char *const WRITES[] = {
        COMMAND("update", "'updates': [{'q': {'_id': 1}, 'u': {'$inc': {'v': 1}}}]"),
        COMMAND("update", "'updates': [{'q': {'_id': 1}, 'u': {'$inc': {'w': 1}}}]"),
        COMMAND("update", "'updates': [{'q': {}, 'u': {'$inc': {'w': 1}}, 'multi': true}]"),
        COMMAND("findAndModify", "'query': {'_id': 1}, 'update': {'$inc': {'w': 1}}"),
        COMMAND("delete", "'deletes': [{'q': {'_id': 1}, 'limit': 1}]")};
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 4);
    for (size_t i = 0; i < COUNT_OF(WRITES); i++) {
        kill_before_commit(live, RAISE_V);
        expect_answer(live, WRITES[i]);
    }
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
}

static void an_insert_or_an_upsert_is_sent_again(void **state)
{
    static const char *const WRITES[] = {
        "'op': 'insert_one', 'doc': {'_id': 'a', 'uid': 'a'}, 'opts': {" LIMIT "}",
        COMMAND("update",
                "'updates': [{'q': {'uid': 'b'}, 'u': {'$inc': {'v': 1}}, 'upsert': true}]")};
    live_t *live = *state;
    use_layout(live, BY_DAY LOG_AND_QUERY);
    insert_numbered(live, 4);
    for (size_t i = 0; i < COUNT_OF(WRITES); i++) {
        kill_before_commit(live, WRITES[i]);
        expect_answer(live, WRITES[i]);
    }
    expect_same(live, json("{'op': 'count_documents'}"));
    expect_clean(live);
}

static _Atomic bool is_done;
static _Atomic int failed_inserts;

static void *insert_others(void *argument)
{
    const side_t *side = argument;
    while (!is_done) {
        const bson_t *result = rival_step(
            side, json("{'op': 'insert_one', 'doc': {'uid': 'u1'}, 'opts': {" LIMIT "}}"));
        failed_inserts += !number_at(result, "ok");
        json_release();
        usleep(20000);
    }
    return NULL;
}

/* A command that waits for a collection's lock makes every later write wait behind it. */
static void beside_other_writers(live_t *live, void (*change)(live_t *live))
{
    use_layout(live, PLAIN_SPLIT LOG_AND_QUERY);
    insert_numbered(live, 4);
    kill_before_commit(live, RAISE_V);
    side_t rival = rival_open(live, PLAIN_SPLIT LOG_AND_QUERY);
    is_done = false;
    failed_inserts = 0;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, insert_others, &rival), 0);
    change(live);
    is_done = true;
    pthread_join(thread, NULL);
    rival_close(&rival);
    assert_int_equal(failed_inserts, 0);
    expect_clean(live);
}

static void make_index(live_t *live)
{
    expect_done(step_through(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                        "'indexes': [{'key': {'v': 1}, 'name': 'v_1'}]}}")));
}

static void reshard(live_t *live)
{
    use_layout(live, "key = uid\nbuckets = 2\n" LOG_AND_QUERY);
    run_job(live, appshard_admin_reshard, "{}");
}

static void no_write_queues_behind_a_new_index(void **state)
{
    beside_other_writers(*state, make_index);
}

static void no_write_queues_behind_a_switch(void **state)
{
    beside_other_writers(*state, reshard);
}

static void a_callers_idle_transaction_is_never_ended(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 4);
    side_t caller = rival_open(live, LOG_AND_QUERY);
    caller.session = mongoc_client_start_session(caller.client, NULL, NULL);
    assert_true(mongoc_client_session_start_transaction(caller.session, NULL, NULL));
    expect_done(rival_step(&caller, json("{" RAISE_V "}")));
    expect_done(step_on_oracle(live, json("{" RAISE_V "}")));
    /* The write gives up only after it has ended the dead writer's transaction. */
    kill_before_commit(live, "'op': 'delete_one', 'filter': {'_id': 2}");
    const bson_t *blocked =
        step_through(live, json("{'op': 'find_and_modify', 'filter': {'_id': 1}, 'doc': {'$inc': "
                                "{'v': 1}}, 'opts': {'maxTimeMS': 4000}}"));
    assert_false(number_at(blocked, "ok"));
    expect_answer(live, COMMAND("delete", "'deletes': [{'q': {'_id': 2}, 'limit': 1}]"));
    assert_ok(mongoc_client_session_commit_transaction(caller.session, NULL, &live->error),
              live->error);
    mongoc_client_session_destroy(caller.session);
    rival_close(&caller);
    expect_same(live, json("{'op': 'find'}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(each_kind_of_write_gets_the_dead_writers_document),
        ON_REPLICA_SET(an_insert_or_an_upsert_is_sent_again),
        ON_REPLICA_SET(no_write_queues_behind_a_new_index),
        ON_REPLICA_SET(no_write_queues_behind_a_switch),
        ON_REPLICA_SET(a_callers_idle_transaction_is_never_ended),
    };
    return RUN_LIVE_TESTS(tests);
}
