/* Index builds that fail, or that meet another process which builds the same index. */
#include "support/live.h"

enum { BUCKETS = 4, MAX_TIME_EXPIRED = 50, INDEX_BUILD_ABORTED = 276 };

/* Another process, which acts just before one of the test's own createIndexes commands. */
static struct {
    live_t process;
    int commands_to_skip;
    void (*act)(void);
} rival;

static const bson_t *create_index(const char *key)
{
    return json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                "'indexes': [{'key': {'%s': 1}, 'name': 'wanted'}]}}",
                key);
}

static void interpose(live_t *live, const char *name)
{
    if (strcmp(name, "createIndexes") == 0 && rival.commands_to_skip-- == 0) {
        live->before_command = NULL;
        rival.act();
    }
}

static const bson_t *create_beside_rival(live_t *live, int commands_to_skip, void (*act)(void))
{
    rival.process = *live;
    rival.process.client = mongoc_client_new(live->uri);
    mongoc_client_set_error_api(rival.process.client, MONGOC_ERROR_API_VERSION_2);
    rival.process.shard = shard_with(live, PLAIN_SPLIT);
    rival.commands_to_skip = commands_to_skip;
    rival.act = act;
    live->before_command = interpose;
    const bson_t *result = step_through(live, create_index("v"));
    assert_null(live->before_command);
    appshard_destroy(rival.process.shard);
    mongoc_client_destroy(rival.process.client);
    return result;
}

static void start_with_all_buckets(live_t *live)
{
    use_layout(live, PLAIN_SPLIT);
    run_job(live, appshard_admin_init, "{}");
}

/* Asserts that every bucket and the record have the index, or that none has. */
static void expect_index(live_t *live, bool present)
{
    for (int i = 0; i < BUCKETS; i++) {
        const bson_t *listed =
            step_around(live, json("{'op': 'list_indexes', 'on': 'things_00%d'}", i));
        assert_int_equal(strstr(json_text(listed), "wanted") != NULL, present);
    }
    assert_int_equal(has(stored_in(live, "appshard_layouts"), "0.indexes.0"), present);
}

static void time_out(void)
{
    fail_next_commands(&rival.process, "createIndexes", 1, MAX_TIME_EXPIRED);
}

static void finish_first(void)
{
    expect_done(step_through(&rival.process, create_index("v")));
    time_out();
}

static void take_the_name(void)
{
    expect_done(step_through(&rival.process, create_index("other")));
}

static void a_timeout_leaves_the_index_that_a_rival_has_finished(void **state)
{
    live_t *live = *state;
    start_with_all_buckets(live);
    for (int bucket = 0; bucket < BUCKETS; bucket += BUCKETS - 1) {
        const bson_t *result = create_beside_rival(live, bucket, finish_first);
        assert_int_equal(number_at(result, "code"), MAX_TIME_EXPIRED);
        expect_index(live, true);
        expect_done(step_through(
            live, json("{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': 'wanted'}}")));
    }
}

static void a_conflict_leaves_the_rivals_index_of_that_name(void **state)
{
    live_t *live = *state;
    start_with_all_buckets(live);
    const bson_t *result = create_beside_rival(live, 0, take_the_name);
    expect_done(step_on_oracle(live, create_index("other")));
    assert_int_equal(number_at(result, "code"),
                     number_at(step_on_oracle(live, create_index("v")), "code"));
    expect_index(live, true);
}

static void a_timeout_without_a_rival_leaves_no_index(void **state)
{
    live_t *live = *state;
    start_with_all_buckets(live);
    for (int bucket = 0; bucket < BUCKETS; bucket += BUCKETS - 1) {
        assert_int_equal(number_at(create_beside_rival(live, bucket, time_out), "code"),
                         MAX_TIME_EXPIRED);
        expect_index(live, false);
    }
}

/* This is what a rival does to an unfinished index after its own call has failed. */
static void roll_back(void)
{
    expect_done(step_through(
        &rival.process, json("{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': '*'}}")));
}

static void abort_the_build(void)
{
    roll_back();
    fail_next_commands(&rival.process, "createIndexes", 1, INDEX_BUILD_ABORTED);
}

static void an_index_that_a_rival_rolls_back_is_built_again(void **state)
{
    live_t *live = *state;
    start_with_all_buckets(live);
    expect_done(create_beside_rival(live, BUCKETS - 1, roll_back));
    expect_index(live, true);
}

static void a_build_that_a_rival_aborts_starts_again(void **state)
{
    live_t *live = *state;
    start_with_all_buckets(live);
    expect_done(create_beside_rival(live, BUCKETS - 1, abort_the_build));
    expect_index(live, true);
}

static void raise_revision_at_each_listing(live_t *live, const char *name)
{
    static int changes;
    if (strcmp(name, "listCollections") != 0 || ++changes > 1000) {
        return;
    }
    const side_t other = {run_on_driver, rival.process.client, live->database, NULL, NULL};
    expect_done(run_on_driver(&other, json("{'op': 'update_one', 'on': 'appshard_layouts', "
                                           "'filter': {'_id': 'things'}, "
                                           "'doc': {'$inc': {'revision': 1}}}")));
}

static void a_write_gives_up_if_the_indexes_never_stop_changing(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    rival.process.client = mongoc_client_new(live->uri);
    live->before_command = raise_revision_at_each_listing;
    const bson_t *result = step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 1}}"));
    live->before_command = NULL;
    mongoc_client_destroy(rival.process.client);
    expect_refusal(result, APPSHARD_ERROR_LAYOUT, "changing its indexes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_timeout_leaves_the_index_that_a_rival_has_finished),
        ON_STANDALONE(a_conflict_leaves_the_rivals_index_of_that_name),
        ON_STANDALONE(a_timeout_without_a_rival_leaves_no_index),
        ON_STANDALONE(an_index_that_a_rival_rolls_back_is_built_again),
        ON_STANDALONE(a_build_that_a_rival_aborts_starts_again),
        ON_STANDALONE(a_write_gives_up_if_the_indexes_never_stop_changing),
    };
    return RUN_LIVE_TESTS(tests);
}
