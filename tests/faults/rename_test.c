/* A rename of a logical collection dies, or meets a reshard. */
#include "support/rival.h"

#define SECTION(name) "[collection " name "]\nnamespace = @." name "\nkey = uid\nbuckets = 2\n"
#define LAYOUT "key = uid\nbuckets = 2\n" SECTION("moved") SECTION("third")

static bool rename_on(const side_t *side, const char *from, const char *to, bson_error_t *error)
{
    appshard_collection_t *source =
        appshard_get_collection(side->shard, side->client, side->database, from);
    const bool ok = appshard_collection_rename(source, NULL, to, true, error);
    appshard_collection_destroy(source);
    return ok;
}

static side_t own_side(const live_t *live)
{
    return (side_t){run_on_library, live->client, live->database, live->shard, NULL};
}

static void rename_things(const side_t *side, const void *context)
{
    (void)context;
    rename_on(side, "things", "moved", NULL);
}

static void fill(live_t *live, const char *collection, const char *docs)
{
    expect_done(step_through(
        live, json("{'op': 'insert_many', 'on': '%s', 'docs': %s}", collection, docs)));
}

static live_t *set_up(void **state)
{
    live_t *live = *state;
    use_layout(live, LAYOUT);
    fill(live, "things", "[{'uid': 0}, {'uid': 1}]");
    fill(live, "moved", "[{'uid': 0}]");
    return live;
}

static int64_t locked_records(live_t *live)
{
    return number_at(step_around(live, json("{'op': 'count_documents', 'on': 'appshard_layouts', "
                                            "'filter': {'busy': {'$exists': true}}}")),
                     "count");
}

static void a_rename_that_dies_anywhere_is_finished_by_the_next(void **state)
{
    live_t *live = set_up(state);
    const side_t side = own_side(live);
    for (int position = 1; dies_before_command(live, position, rename_things, NULL); position++) {
        assert_ok(rename_on(&side, "things", "moved", &live->error), live->error);
        assert_int_equal(locked_records(live), 0);
        assert_int_equal(count_of(live, "moved"), 2);
        assert_ok(rename_on(&side, "moved", "things", &live->error), live->error);
        fill(live, "moved", "[{'uid': 0}]");
    }
}

static void a_rename_out_of_the_layout_is_finished_by_the_next(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    fill(live, "things", "[{'uid': 0}, {'uid': 1}]");
    const side_t side = own_side(live);
    fail_next_commands(live, "listIndexes", 1, 8);
    assert_false(rename_on(&side, "things", "plain", &live->error));
    assert_ok(rename_on(&side, "things", "plain", &live->error), live->error);
    assert_string_equal(collection_names(live), "appshard_layouts plain");
    assert_int_equal(count_of(live, "plain"), 2);
}

static void rename_elsewhere_midway(live_t *live, const char *name)
{
    if (strcmp(name, "renameCollection") != 0) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, LAYOUT);
    bson_error_t error;
    assert_false(rename_on(&rival, "things", "third", &error));
    assert_false(rename_on(&rival, "third", "moved", &error));
    assert_contains(error.message, "finish that rename");
    rival_close(&rival);
}

static void a_rename_does_not_take_the_locks_of_another(void **state)
{
    live_t *live = set_up(state);
    fill(live, "third", "[{'uid': 0}]");
    const side_t side = own_side(live);
    live->before_command = rename_elsewhere_midway;
    assert_ok(rename_on(&side, "things", "moved", &live->error), live->error);
    assert_int_equal(locked_records(live), 0);
    assert_int_equal(count_of(live, "moved"), 2);
    assert_int_equal(count_of(live, "third"), 1);
}

static bool stop_at_once(const char *step, int64_t done, int64_t total, void *context)
{
    (void)done;
    (void)total;
    (void)context;
    return strcmp(step, "making collections") != 0;
}

/* Leaves a reshard under way, unless it is refused. */
static bson_error_t begin_reshard(const side_t *side)
{
    appshard_collection_t *things =
        appshard_get_collection(side->shard, side->client, side->database, STEP_COLLECTION);
    bson_error_t error;
    assert_false(appshard_admin_reshard(things, NULL, &(appshard_progress_t){stop_at_once, NULL},
                                        NULL, &error));
    appshard_collection_destroy(things);
    return error;
}

static void reshard_before_first_write(live_t *live, const char *name)
{
    if (strcmp(name, "findAndModify") != 0 && strcmp(name, "renameCollection") != 0) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, PLAIN_SPLIT);
    assert_int_equal(begin_reshard(&rival).code, APPSHARD_ERROR_STOPPED);
    rival_close(&rival);
}

static void a_rename_yields_to_a_reshard_that_has_just_begun(void **state)
{
    live_t *live = set_up(state);
    const side_t side = own_side(live);
    live->before_command = reshard_before_first_write;
    assert_false(rename_on(&side, "things", "moved", &live->error));
    assert_int_equal(locked_records(live), 0);
    assert_int_equal(count_of(live, "things"), 2);
    assert_int_equal(count_of(live, "moved"), 1);
}

static void a_rename_out_of_the_layout_yields_to_a_reshard_too(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    fill(live, "things", "[{'uid': 0}, {'uid': 1}]");
    const side_t side = own_side(live);
    live->before_command = reshard_before_first_write;
    assert_false(rename_on(&side, "things", "plain", &live->error));
    assert_int_equal(count_of(live, "things"), 2);
}

static void fail_rename_before_reshard_begins(live_t *live, const char *name)
{
    if (strcmp(name, "findAndModify") != 0) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, LAYOUT);
    assert_true(mongoc_client_command_simple(
        rival.client, "admin",
        json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, "
             "'data': {'failCommands': ['renameCollection'], 'errorCode': 8}}"),
        NULL, NULL, NULL));
    assert_false(rename_on(&rival, "things", "moved", NULL));
    rival_close(&rival);
}

static void a_reshard_yields_to_a_rename_that_has_just_begun(void **state)
{
    live_t *live = set_up(state);
    use_layout(live, PLAIN_SPLIT);
    side_t side = own_side(live);
    live->before_command = fail_rename_before_reshard_begins;
    assert_int_equal(begin_reshard(&side).code, APPSHARD_ERROR_LAYOUT);
    use_layout(live, LAYOUT);
    side = own_side(live);
    assert_ok(rename_on(&side, "things", "moved", &live->error), live->error);
    assert_int_equal(count_of(live, "moved"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_rename_that_dies_anywhere_is_finished_by_the_next),
        ON_STANDALONE(a_rename_out_of_the_layout_is_finished_by_the_next),
        ON_STANDALONE(a_rename_does_not_take_the_locks_of_another),
        ON_STANDALONE(a_rename_yields_to_a_reshard_that_has_just_begun),
        ON_STANDALONE(a_rename_out_of_the_layout_yields_to_a_reshard_too),
        ON_STANDALONE(a_reshard_yields_to_a_rename_that_has_just_begun),
    };
    return RUN_LIVE_TESTS(tests);
}
