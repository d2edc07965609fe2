/* A reshard switches in the midst of a call, just before one of its commands. */
#include "base/clock.h"
#include "support/live.h"

static const char *const LAYOUTS[] = {PLAIN_SPLIT, "key = uid\nbuckets = 2\n"};

/* An action that is to run just before one command of the call under test. */
static struct {
    mongoc_client_t *other; /* The action uses it, since the test's client is busy sending. */
    size_t switches;        /* so far; the layout in force is LAYOUTS[switches % 2] */
    const char *command;    /* the name of the commands to count, or NULL for all */
    int countdown;          /* The action runs before the command that takes this to zero. */
    void (*act)(live_t *live);
} hook;

static void count_down_to_hook(live_t *live, const char *name)
{
    if (hook.command && strcmp(name, hook.command) != 0) {
        return;
    }
    hook.countdown--;
    if (hook.countdown == 0) {
        hook.act(live);
    }
}

static void before_nth_command(const char *command, int position, void (*act)(live_t *live))
{
    hook.command = command;
    hook.countdown = position;
    hook.act = act;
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
    appshard_t *router = shard_with(live, LAYOUTS[(hook.switches + 1) % 2]);
    appshard_collection_t *things =
        appshard_get_collection(router, hook.other, live->database, STEP_COLLECTION);
    const bool ok = appshard_admin_reshard(things, NULL, progress, NULL, &live->error);
    appshard_collection_destroy(things);
    appshard_destroy(router);
    return ok;
}

static void switch_now(live_t *live)
{
    assert_ok(run_reshard(live, NULL), live->error);
    hook.switches++;
}

/* Leaves a reshard under way, and gives the test a router that knows of it. */
static void start_unfinished_reshard(live_t *live)
{
    assert_false(run_reshard(live, &(appshard_progress_t){until_copying, NULL}));
    assert_int_equal(live->error.code, APPSHARD_ERROR_STOPPED);
    use_layout(live, LAYOUTS[hook.switches % 2]);
    expect_same(live, json("{'op': 'count_documents'}"));
}

static live_t *set_up(void **state)
{
    live_t *live = *state;
    mongoc_client_destroy(hook.other);
    hook.other = mongoc_client_new(live->uri);
    hook.switches = 0;
    hook.countdown = 0;
    live->before_command = count_down_to_hook;
    use_layout(live, LAYOUTS[0]);
    insert_numbered(live, 4);
    return live;
}

static void command_on_other_client(const char *database, const bson_t *command)
{
    bson_error_t error;
    assert_ok(mongoc_client_command_simple(hook.other, database, command, NULL, NULL, &error),
              error);
}

static void a_write_is_applied_once_wherever_the_switch_falls(void **state)
{
    static const char *const WRITES[] = {
        "{'op': 'update_many', 'filter': {'uid': {'$in': ['u0', 'u1']}}, "
        "'doc': {'$inc': {'v': 1}}}",
        "{'op': 'update_one', 'filter': {'_id': 1}, "
        "'doc': {'$inc': {'v': 1}, '$set': {'uid': 'u1'}}}",
        "{'op': 'update_one', 'filter': {'_id': {'$gte': 9}, 'uid': 'u2'}, "
        "'doc': {'$inc': {'v': 1}, '$setOnInsert': {'_id': 9}}, 'opts': {'upsert': true}}",
    };
    live_t *live = set_up(state);
    for (size_t i = 0; i < COUNT_OF(WRITES); i++) {
        for (int position = 1; hook.countdown <= 0; position++) {
            expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': 9}}"));
            start_unfinished_reshard(live);
            const bson_t *expected = step_on_oracle(live, json("%s", WRITES[i]));
            before_nth_command(NULL, position, switch_now);
            const bson_t *result = expect_done(step_through(live, json("%s", WRITES[i])));
            const int left = hook.countdown;
            hook.countdown = 0;
            assert_string_equal(json_text(part(result, "reply")),
                                json_text(part(expected, "reply")));
            expect_same(live, json("{'op': 'find'}"));
            hook.countdown = left;
        }
        hook.countdown = 0;
    }
    print_message("  %zu switches\n", hook.switches);
}

static void an_index_command_answers_as_if_it_had_run_once(void **state)
{
    static const struct {
        const char *name;
        const char *fields;
    } COMMANDS[] = {{"createIndexes", "'indexes': [{'key': {'v': 1}, 'name': 'v_1'}]"},
                    {"dropIndexes", "'index': 'v_1'"}};
    live_t *live = set_up(state);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        before_nth_command(COMMANDS[i].name, 2, switch_now);
        expect_done(expect_same(live, json("{'op': 'command', 'doc': {'%s': 'things', %s}}",
                                           COMMANDS[i].name, COMMANDS[i].fields)));
        assert_int_equal(hook.switches, i + 1);
        expect_same(live, json("{'op': 'list_indexes'}"));
    }
}

static void switch_and_fail_next_update(live_t *live)
{
    switch_now(live);
    command_on_other_client("admin",
                            json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, "
                                 "'data': {'failCommands': ['update'], 'errorCode': 175}}"));
}

static void an_update_of_many_that_may_have_begun_is_not_repeated(void **state)
{
    live_t *live = set_up(state);
    const bson_t *update = json("{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}");
    before_nth_command("update", 1, switch_and_fail_next_update);
    expect_refusal(step_through(live, update), APPSHARD_ERROR_LAYOUT, "may have changed only some");
    expect_same(live, json("{'op': 'find'}"));
    start_unfinished_reshard(live);
    before_nth_command("update", 1, switch_and_fail_next_update);
    expect_refusal(step_through(live, update), APPSHARD_ERROR_LAYOUT, "may have changed only some");
    expect_same(live, json("{'op': 'find'}"));
    before_nth_command("update", 2, switch_now);
    expect_refusal(step_through(live, update), APPSHARD_ERROR_LAYOUT, "may not have been applied");
    assert_int_equal(
        number_at(step_through(live, json("{'op': 'count_documents', 'filter': "
                                          "{'$expr': {'$gt': ['$v', {'$add': ['$_id', 1]}]}}}")),
                  "count"),
        0);
}

/* The switch comes between the search and the first change, where the transaction holds no lock. */
static void an_update_of_many_in_transactions_crosses_a_switch(void **state)
{
    live_t *live = set_up(state);
    before_nth_command("update", 1, switch_and_fail_next_update);
    const bson_t *update = json("{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}");
    assert_int_equal(number_at(step_through(live, update), "reply.modifiedCount"), 4);
    assert_int_equal(hook.switches, 1);
    expect_done(step_on_oracle(live, update));
    expect_same(live, json("{'op': 'find'}"));
}

static void an_update_of_many_keeps_its_own_error_across_a_switch(void **state)
{
    live_t *live = set_up(state);
    /* This document is in the last bucket, which the update reaches after the switch. */
    expect_same(live,
                json("{'op': 'update_one', 'filter': {'_id': 2}, 'doc': {'$set': {'v': 'x'}}}"));
    start_unfinished_reshard(live);
    const bson_t *update = json("{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}");
    before_nth_command("update", 2, switch_now);
    assert_int_equal(number_at(step_through(live, update), "code"),
                     number_at(step_on_oracle(live, update), "code"));
    assert_int_equal(hook.switches, 1);
}

/* This fails if the upsert has made a new collection under the name. */
static void rename_bucket_back(live_t *live)
{
    command_on_other_client("admin", json("{'renameCollection': '%s.away', 'to': '%s.things_002'}",
                                          live->database, live->database));
}

/* Recreates the instant in a switch when a collection is renamed and its fence is not yet there.
 * It lasts for one command. */
static void rename_bucket_away(live_t *live)
{
    command_on_other_client("admin", json("{'renameCollection': '%s.things_002', 'to': '%s.away'}",
                                          live->database, live->database));
    before_nth_command(NULL, 1, rename_bucket_back);
}

static void an_upsert_does_not_take_a_renamed_collection_for_an_empty_one(void **state)
{
    live_t *live = set_up(state);
    start_unfinished_reshard(live);
    const bson_t *upsert = json("{'op': 'update_one', 'filter': {'uid': 'u1', 'v': 50}, "
                                "'doc': {'$set': {'w': 1}}, 'opts': {'upsert': true}}");
    /* The library first tries the update without its upsert, and then claims the filter. */
    before_nth_command("update", 3, rename_bucket_away);
    expect_done(step_through(live, upsert));
    assert_ptr_equal(hook.act, rename_bucket_back);
    expect_done(step_on_oracle(live, upsert));
    expect_same(live, json("{'op': 'count_documents', 'filter': {'uid': 'u1'}}"));
}

static void a_merge_gets_one_try(void **state)
{
    live_t *live = set_up(state);
    const bson_t *merge = json("{'op': 'aggregate', 'pipeline': [{'$merge': 'copies'}]}");
    switch_now(live);
    expect_done(step_through(live, merge));
    assert_int_equal(bson_count_keys(stored_in(live, "copies")), 4);
    before_nth_command("aggregate", 1, switch_now);
    expect_refusal(step_through(live, merge), APPSHARD_ERROR_LAYOUT, "a pipeline with $merge");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(an_index_command_answers_as_if_it_had_run_once),
        ON_STANDALONE(a_write_is_applied_once_wherever_the_switch_falls),
        ON_STANDALONE(an_update_of_many_that_may_have_begun_is_not_repeated),
        ON_REPLICA_SET(an_update_of_many_in_transactions_crosses_a_switch),
        ON_STANDALONE(an_upsert_does_not_take_a_renamed_collection_for_an_empty_one),
        ON_STANDALONE(an_update_of_many_keeps_its_own_error_across_a_switch),
        ON_REPLICA_SET(a_merge_gets_one_try),
    };
    clock_skip_sleeps(true);
    live_begin();
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mongoc_client_destroy(hook.other);
    return live_end(failures);
}
