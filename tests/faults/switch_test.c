/* A reshard switches in the midst of a call, just before one of its commands. */
#include "support/live.h"

static const char *const LAYOUTS[] = {PLAIN_SPLIT, "key = uid\nbuckets = 2\n"};

static struct {
    mongoc_client_t *other;
    size_t switches;
    const char *command; /* the one to wait for, or NULL for any */
    int countdown;
    void (*act)(live_t *live);
} trap;

static void spring_trap(live_t *live, const char *name)
{
    if ((!trap.command || strcmp(name, trap.command) == 0) && --trap.countdown == 0) {
        trap.act(live);
    }
}

static void set_trap(const char *command, int position, void (*act)(live_t *live))
{
    trap.command = command;
    trap.countdown = position;
    trap.act = act;
}

static bool until_copying(const char *step, int64_t done, int64_t total, void *context)
{
    (void)done;
    (void)total;
    (void)context;
    return strcmp(step, "copying") != 0;
}

static bool run_reshard(live_t *live, const appshard_progress_t *progress)
{
    appshard_t *shard = shard_with(live, LAYOUTS[(trap.switches + 1) % 2]);
    appshard_collection_t *things =
        appshard_get_collection(shard, trap.other, live->database, STEP_COLLECTION);
    const bool ok = appshard_admin_reshard(things, NULL, progress, NULL, &live->error);
    appshard_collection_destroy(things);
    appshard_destroy(shard);
    return ok;
}

static void switch_now(live_t *live)
{
    assert_ok(run_reshard(live, NULL), live->error);
    trap.switches++;
}

/* Leaves a reshard under way, and the test's shard aware of it. */
static void announce(live_t *live)
{
    assert_false(run_reshard(live, &(appshard_progress_t){until_copying, NULL}));
    assert_int_equal(live->error.code, APPSHARD_ERROR_STOPPED);
    use_layout(live, LAYOUTS[trap.switches % 2]);
    expect_same(live, json("{'op': 'count_documents'}"));
}

static live_t *begin(void **state)
{
    live_t *live = *state;
    mongoc_client_destroy(trap.other);
    trap.other = mongoc_client_new(live->uri);
    trap.switches = 0;
    trap.countdown = 0;
    live->before_command = spring_trap;
    use_layout(live, LAYOUTS[0]);
    insert_numbered(live, 4);
    return live;
}

static void on_other(const char *database, const bson_t *command)
{
    bson_error_t error;
    assert_ok(mongoc_client_command_simple(trap.other, database, command, NULL, NULL, &error),
              error);
}

static void a_write_is_applied_once_wherever_the_switch_falls(void **state)
{
    static const char *const WRITES[] = {
        "{'op': 'update_many', 'filter': {'uid': {'$in': ['u0', 'u1']}}, 'doc': {'$inc': {'v': "
        "1}}}",
        "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}, '$set': {'uid': "
        "'u1'}}}",
        "{'op': 'update_one', 'filter': {'_id': {'$gte': 9}, 'uid': 'u2'}, 'doc': {'$inc': {'v': "
        "1}, '$setOnInsert': {'_id': 9}}, 'opts': {'upsert': true}}",
    };
    live_t *live = begin(state);
    for (size_t i = 0; i < COUNT_OF(WRITES); i++) {
        for (int position = 1; trap.countdown <= 0; position++) {
            expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': 9}}"));
            announce(live);
            const bson_t *expected = step_on_oracle(live, json("%s", WRITES[i]));
            set_trap(NULL, position, switch_now);
            const bson_t *result = expect_done(step_through(live, json("%s", WRITES[i])));
            const int left = trap.countdown;
            trap.countdown = 0;
            assert_string_equal(json_text(part(result, "reply")),
                                json_text(part(expected, "reply")));
            expect_same(live, json("{'op': 'find'}"));
            trap.countdown = left;
        }
        trap.countdown = 0;
    }
    print_message("  %zu switches\n", trap.switches);
}

static void switch_and_kill(live_t *live)
{
    switch_now(live);
    on_other("admin", json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, 'data': "
                           "{'failCommands': ['update'], 'errorCode': 175}}"));
}

static void an_update_of_many_that_may_have_begun_is_not_repeated(void **state)
{
    live_t *live = begin(state);
    const bson_t *update = json("{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}");
    set_trap("update", 1, switch_and_kill);
    expect_refusal(step_through(live, update), APPSHARD_ERROR_LAYOUT, "may have changed only some");
    expect_same(live, json("{'op': 'find'}"));
    if (is_standalone(live)) {
        announce(live);
        set_trap("update", 1, switch_and_kill);
        expect_refusal(step_through(live, update), APPSHARD_ERROR_LAYOUT,
                       "may have changed only some");
        expect_same(live, json("{'op': 'find'}"));
    }
    set_trap("update", 2, switch_now);
    expect_refusal(step_through(live, update), APPSHARD_ERROR_LAYOUT, "may have changed only some");
    assert_int_equal(
        number_at(step_through(live, json("{'op': 'count_documents', 'filter': {'$expr': {'$gt': "
                                          "['$v', {'$add': ['$_id', 1]}]}}}")),
                  "count"),
        0);
}

/* The instant between a switch's rename and its fence. */
static void take_bucket_away(live_t *live)
{
    on_other("admin", json("{'renameCollection': '%s.things_002', 'to': '%s.away'}", live->database,
                           live->database));
}

static void an_upsert_does_not_take_a_renamed_collection_for_an_empty_one(void **state)
{
    live_t *live = begin(state);
    announce(live);
    expect_same(live, json("{'op': 'update_one', 'filter': {'_id': 1, 'uid': 'u1', 'v': 50}, "
                           "'doc': {'$set': {'w': 1}}, 'opts': {'upsert': true}}"));
    set_trap("update", 2, take_bucket_away); /* the first is tried without the upsert */
    assert_false(
        number_at(step_through(live, json("{'op': 'update_one', 'filter': {'uid': 'u1', 'v': 50}, "
                                          "'doc': {'$set': {'w': 1}}, 'opts': {'upsert': true}}")),
                  "ok"));
    assert_null(strstr(collection_names(live), "things_002"));
}

static void a_merge_gets_one_try(void **state)
{
    live_t *live = begin(state);
    const bson_t *merge = json("{'op': 'aggregate', 'pipeline': [{'$merge': 'copies'}]}");
    switch_now(live);
    expect_done(step_through(live, merge));
    assert_int_equal(bson_count_keys(stored_in(live, "copies")), 4);
    set_trap("aggregate", 1, switch_now);
    expect_refusal(step_through(live, merge), APPSHARD_ERROR_LAYOUT, "a pipeline with $merge");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_write_is_applied_once_wherever_the_switch_falls),
        ON_BOTH(an_update_of_many_that_may_have_begun_is_not_repeated),
        ON_STANDALONE(an_upsert_does_not_take_a_renamed_collection_for_an_empty_one),
        ON_REPLICA_SET(a_merge_gets_one_try),
    };
    live_begin();
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mongoc_client_destroy(trap.other);
    return live_end(failures);
}
