/* The library's own transactions, for a client that may send each command to either mongos. */
#include "support/rival.h"

enum { CALLS = 30, WRITE_CONFLICT = 112 };

/* A connection to each mongos alone, on which the test sets fail points. */
static live_t mongos[2];
static int updates_sent;

static int on_both_mongos(void **state)
{
    const char *first = getenv("TEST_CLUSTER");
    const char *second = getenv("TEST_CLUSTER_SECOND_MONGOS");
    if (!first || !second) {
        fputs("Run this test with \"make test-cluster\"\n", stderr);
        return -1;
    }
    mongos[0].client = mongoc_client_new(first);
    mongos[1].client = mongoc_client_new(second);
    /* The wide latency window keeps both in the driver's choice on a busy machine. */
    const char *second_host = second + strlen("mongodb://");
    setenv("TEST_BOTH_MONGOS", text_of("%s,%s/?localThresholdMS=60000", first, second_host), 1);
    return connect_to(state, "TEST_BOTH_MONGOS");
}

static void stop_failing(void)
{
    for (size_t i = 0; i < COUNT_OF(mongos); i++) {
        command_around(&mongos[i], "admin",
                       json("{'configureFailPoint': 'failCommand', 'mode': 'off'}"));
    }
}

static int disconnect(void **state)
{
    stop_failing();
    mongoc_client_destroy(mongos[0].client);
    mongoc_client_destroy(mongos[1].client);
    return live_teardown(state);
}

/* A call's first update changes the log, and its second the row. The second fails at mongos, so the
 * transaction stays open on the shard, and could still be committed. */
static void fail_second_update(live_t *live, const char *name)
{
    if (strcmp(name, "update") == 0 && ++updates_sent == 2) {
        fail_next_commands(&mongos[0], "update", 1, WRITE_CONFLICT);
        fail_next_commands(&mongos[1], "update", 1, WRITE_CONFLICT);
    } else if (updates_sent >= 2) {
        stop_failing();
        live->before_command = NULL;
    }
}

static int occurrences(const char *text, const char *word)
{
    int count = 0;
    for (const char *at = strstr(text, word); at; at = strstr(at + 1, word)) {
        count++;
    }
    return count;
}

static void a_failed_transaction_is_never_committed(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 1);
    const bson_t *increment =
        json("{'op': 'update_one', 'filter': {'_id': 0}, 'doc': {'$inc': {'v': 1}}}");
    int commits = 0;
    for (int i = 0; i < CALLS; i++) {
        expect_done(step_on_oracle(live, increment));
        commands_forget(live);
        updates_sent = 0;
        live->before_command = fail_second_update;
        expect_done(step_through(live, increment));
        assert_int_equal(occurrences(commands_sent(live), "abortTransaction"), 1);
        commits += occurrences(commands_sent(live), "commitTransaction");
    }
    assert_int_equal(number_at(expect_same(live, json("{'op': 'find'}")), "docs.0.v"), CALLS);
    assert_int_equal(commits, CALLS);
    expect_clean(live);
}

static side_t open_on_mongos(const live_t *live, const char *variable)
{
    live_t on_one = *live;
    on_one.uri = getenv(variable);
    side_t side = rival_open(&on_one, PLAIN_SPLIT);
    side.database = live->database;
    return side;
}

/* The two callers share no clock, and the second mongos has not heard of the first one's write. */
static void a_snapshot_has_what_another_mongos_has_just_stored(void **state)
{
    static const char *const WRITES[] = {
        "'op': 'update_many', 'doc': {'$set': {'v': 1}}",
        "'op': 'update_one', 'doc': {'$set': {'uid': 'b'}}, 'opts': {'upsert': true}",
    };
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    run_job(live, appshard_admin_init, "{}");
    const side_t first = open_on_mongos(live, "TEST_CLUSTER");
    const side_t second = open_on_mongos(live, "TEST_CLUSTER_SECOND_MONGOS");
    for (size_t id = 0; id < CALLS; id++) {
        expect_done(rival_step(
            &first, json("{'op': 'insert_one', 'doc': {'_id': %zu, 'uid': %zu}}", id, id / 2)));
        const bson_t *result = expect_done(rival_step(
            &second, json("{%s, 'filter': {'_id': %zu}}", WRITES[id % COUNT_OF(WRITES)], id)));
        assert_int_equal(number_at(result, "reply.matchedCount"), 1);
    }
    rival_close(&first);
    rival_close(&second);
    assert_int_equal(count_of(live, "things"), CALLS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_failed_transaction_is_never_committed, on_both_mongos,
                                        disconnect),
        cmocka_unit_test_setup_teardown(a_snapshot_has_what_another_mongos_has_just_stored,
                                        on_both_mongos, disconnect)};
    return RUN_LIVE_TESTS(tests);
}
