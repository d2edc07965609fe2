/* The view that shows a split log to clients without the library. */
#include "base/clock.h"
#include "support/migration.h"
#include "support/rival.h"

#define BY_DAY "time_field = ts\nretain = 2d\nperiod = day\n"
#define WITH_VIEW BY_DAY "view = yes\n"

static void insert_aged(live_t *live, int id, int64_t hours)
{
    insert_all(live, text_of("[{'_id': %d, 'uid': 'u%d', 'ts': %s}]", id, id, hours_ago(hours)));
}

static bool view_is_reported_complete(live_t *live)
{
    const bson_t *status = run_job(live, appshard_admin_status, "{}");
    assert_true(has(status, "view_complete"));
    return number_at(status, "view_complete") != 0;
}

static void it_follows_the_periods_and_refuses_writes(void **state)
{
    live_t *live = *state;
    use_layout(live, WITH_VIEW LOG_AND_QUERY);
    insert_aged(live, 1, 0);
    expect_same_around(live, "{'op': 'find'}");
    /* The record makes a process keep the view, whatever its own shard.ini says. */
    use_layout(live, BY_DAY LOG_AND_QUERY);
    insert_aged(live, 2, 99);
    insert_all(live, "[{'_id': 3, 'uid': 'undated'}]");
    expect_same_around(live, "{'op': 'find'}");
    assert_int_equal(
        number_at(step_around(live, json("{'op': 'insert_one', 'doc': {'_id': 4}}")), "code"), 166);
    run_job(live, appshard_admin_purge, "{}");
    expect_done(step_on_oracle(live, json("{'op': 'delete_one', 'filter': {'_id': 2}}")));
    expect_same_around(live, "{'op': 'find'}");
    /* The purge has made tomorrow, so its first writer need not change the view. */
    commands_forget(live);
    insert_aged(live, 5, -24);
    assert_null(strstr(commands_sent(live), "collMod"));
    expect_same_around(live, "{'op': 'find'}");
    expect_clean(live);
    expect_same(live, json("{'op': 'drop'}"));
    assert_string_equal(collection_names(live), "appshard_layouts system.views");
}

static void a_filter_uses_the_index_of_each_collection(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\nbuckets = 64\n" WITH_VIEW);
    insert_numbered(live, 500);
    command_around(live, live->database, json("{'profile': 2}"));
    expect_same_around(live, "{'op': 'find', 'filter': {'uid': 'u7'}}");
    command_around(live, live->database, json("{'profile': 0}"));
    const bson_t *entry =
        part(command_around(live, live->database,
                            json("{'find': 'system.profile', 'filter': {'op': 'query'}}")),
             "cursor.firstBatch.0");
    /* The other one is the record. */
    assert_in_range(number_at(entry, "docsExamined"), 1, 2);
}

static void a_view_that_lacks_a_period_fails(void **state)
{
    static const char *const READS[] = {
        "{'op': 'find'}", "{'op': 'find', 'filter': {'uid': 'u2'}}", "{'op': 'count_documents'}",
        "{'op': 'aggregate', 'pipeline': [{'$match': {'_id': 2}}, {'$project': {'ts': 1}}]}"};
    live_t *live = *state;
    use_layout(live, WITH_VIEW);
    insert_aged(live, 1, 0);
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': 'alwaysOn', 'data': "
                        "{'failCommands': ['collMod', 'drop'], 'errorCode': 13}}"));
    insert_aged(live, 2, 48);
    fail_next_commands(live, "collMod", 0, 13);
    for (size_t i = 0; i < COUNT_OF(READS); i++) {
        assert_contains(json_text(step_around(live, json("%s", READS[i]))), "lacks a period");
    }
    assert_false(view_is_reported_complete(live));
    run_job(live, appshard_admin_init, "{}");
    assert_true(view_is_reported_complete(live));
    expect_same_around(live, "{'op': 'find'}");
}

/* Atlas denies a right with the second code. */
static void a_user_without_collmod_makes_the_view_anew(void **state)
{
    live_t *live = *state;
    static const int CODES[] = {13, 8000};
    use_layout(live, WITH_VIEW);
    insert_aged(live, 0, 0);
    for (int i = 0; i < 2; i++) {
        fail_next_commands(live, "collMod", 99, CODES[i]);
        insert_aged(live, i + 1, INT64_C(24) * (i + 1));
        expect_same_around(live, "{'op': 'find'}");
    }
}

static void it_obeys_max_union(void **state)
{
    live_t *live = *state;
    use_layout(live, WITH_VIEW "max_union = 2\n");
    insert_aged(live, 1, 0);
    insert_aged(live, 2, 24);
    expect_same_around(live, "{'op': 'find'}");
    insert_aged(live, 3, 240);
    assert_contains(json_text(step_around(live, json("{'op': 'find'}"))), "max_union");
}

static void init_turns_it_on_and_off(void **state)
{
    live_t *live = *state;
    on_both_without_library(
        live, "{'op': 'command', 'doc': {'create': 'things', 'collation': {'locale': 'en', "
              "'strength': 2}}}");
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 9);
    use_layout(live, PLAIN_SPLIT "view = yes\n");
    assert_false(view_is_reported_complete(live));
    run_job(live, appshard_admin_init, "{}");
    assert_int_equal(number_at(stored_record(live), "format"), 2);
    expect_same_around(live, "{'op': 'find', 'filter': {'uid': 'U3'}}");
    use_layout(live, PLAIN_SPLIT);
    run_job(live, appshard_admin_init, "{}");
    assert_string_equal(
        collection_names(live),
        "appshard_layouts system.views things_000 things_001 things_002 things_003");
}

static void insert_in_own_period(const side_t *rival, int number)
{
    const bson_t *insert =
        json("{'op': 'insert_one', 'doc': {'ts': %s}}", hours_ago((int64_t)number * 24));
    rival_checked_step(rival, insert);
}

static void writers_that_race_to_new_periods_leave_it_complete(void **state)
{
    live_t *live = *state;
    run_rivals(live, WITH_VIEW, 8, insert_in_own_period);
    const bson_t *counted = expect_done(step_around(live, json("{'op': 'count_documents'}")));
    assert_int_equal(number_at(counted, "count"), 8);
}

static int commands_until_rival;

/* Writers that race to new periods may undo each other's change to the view, which then fails its
 * readers until one of them looks again. */
static void leave_a_failing_view(live_t *live, const char *command)
{
    (void)command;
    commands_until_rival--;
    if (commands_until_rival > 0) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, WITH_VIEW);
    expect_done(rival_step(&rival, json("{'op': 'insert_one', 'doc': {'_id': 'rival'}}")));
    expect_done(rival_step(&rival, json("{'op': 'delete_one', 'filter': {'_id': 'rival'}}")));
    const bson_t *add_period = json("{'findAndModify': 'appshard_layouts', 'query': {'_id': "
                                    "'things'}, 'update': {'$push': {'periods.day': '20200101'}}}");
    bson_error_t error;
    assert_ok(
        mongoc_client_command_simple(rival.client, live->database, add_period, NULL, NULL, &error),
        error);
    assert_contains(json_text(run_on_driver(&rival, json("{'op': 'find', 'filter': {'_id': 0}}"))),
                    "lacks a period");
    rival_close(&rival);
}

/* The rival acts before each of the write's commands in turn. The hook removes itself when it acts,
 * so it stays set once the position is past the last command. */
static void write_first_beside_a_rival(live_t *live, bool has_empty_collection)
{
    for (int position = 1; !live->before_command; position++) {
        command_around(live, live->database, json("{'dropDatabase': 1}"));
        if (has_empty_collection) {
            command_around(live, live->database, json("{'create': 'things'}"));
        }
        use_layout(live, WITH_VIEW);
        commands_until_rival = position;
        live->before_command = leave_a_failing_view;
        expect_done(step_through(
            live, json("{'op': 'insert_one', 'doc': {'_id': 1, 'ts': %s}}", hours_ago(0))));
        if (!live->before_command) {
            assert_int_equal(
                number_at(step_through(live, json("{'op': 'count_documents'}")), "count"), 1);
        }
    }
    live->before_command = NULL;
}

static void a_first_write_succeeds_whenever_a_failing_view_takes_the_name(void **state)
{
    write_first_beside_a_rival(*state, false);
}

static void a_first_write_succeeds_whenever_a_failing_view_replaces_the_collection(void **state)
{
    write_first_beside_a_rival(*state, true);
}

static side_t reader;
static int readings;

static void read_the_view(live_t *live, const char *command)
{
    (void)live;
    const bson_t *counted = run_on_driver(&reader, json("{'op': 'count_documents'}"));
    if (!number_at(counted, "ok") || number_at(counted, "count") != 20) {
        fail_msg("before %s: %s", command, json_text(counted));
    }
    readings++;
}

static void it_is_complete_before_each_command_of_a_reshard(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT "view = yes\n");
    insert_numbered(live, 20);
    reader = (side_t){run_on_driver, mongoc_client_new(live->uri), live->database, NULL, NULL};
    live->before_command = read_the_view;
    run_elsewhere(live, appshard_admin_reshard, WITH_VIEW, "{}");
    run_elsewhere(live, appshard_admin_reshard, WITH_VIEW, "{'cleanUp': true}");
    live->before_command = NULL;
    mongoc_client_destroy(reader.client);
    assert_true(readings > 50);
    insert_aged(live, 50, 24);
    expect_same_around(live, "{'op': 'find'}");
}

static void a_rename_takes_it_along(void **state)
{
    live_t *live = *state;
    use_layout(live, WITH_VIEW "[collection other]\nnamespace = @.other\n" WITH_VIEW);
    insert_aged(live, 1, 0);
    assert_ok(
        appshard_collection_rename(live->things, live->database, "other", false, &live->error),
        live->error);
    assert_int_equal(bson_count_keys(stored_in(live, "other")), 1);
    assert_null(strstr(collection_names(live), "things"));
}

static void read_all_or_nothing(live_t *live, const char *command)
{
    (void)live;
    const bson_t *counted = run_on_driver(&reader, json("{'op': 'count_documents'}"));
    if (number_at(counted, "count") != 0 && number_at(counted, "count") != 20) {
        fail_msg("before %s: %s", command, json_text(counted));
    }
}

static void it_shows_no_part_of_a_log_that_is_being_dropped_or_renamed(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT "view = yes\n[collection other]\nnamespace = @.other\n" PLAIN_SPLIT
                                 "view = yes\n");
    reader = (side_t){run_on_driver, mongoc_client_new(live->uri), live->database, NULL, NULL};
    insert_numbered(live, 20);
    live->before_command = read_all_or_nothing;
    expect_same(live, json("{'op': 'drop'}"));
    live->before_command = NULL;
    insert_numbered(live, 20);
    live->before_command = read_all_or_nothing;
    assert_ok(
        appshard_collection_rename(live->things, live->database, "other", false, &live->error),
        live->error);
    live->before_command = NULL;
    mongoc_client_destroy(reader.client);
}

static void drop_before_view_is_made(live_t *live, const char *command)
{
    if (strcmp(command, "create") != 0) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, WITH_VIEW);
    const bson_t *result = rival_step(&rival, json("{'op': 'drop'}"));
    /* Before 7.0 the drop of a collection that does not exist yet is an error. */
    if (!number_at(result, "ok")) {
        assert_contains(json_text(result), "ns not found");
    }
    rival_close(&rival);
}

static void a_drop_beside_a_first_write_leaves_the_collection_usable(void **state)
{
    live_t *live = *state;
    use_layout(live, WITH_VIEW);
    live->before_command = drop_before_view_is_made;
    (void)step_through(live, json("{'op': 'insert_one', 'doc': {'ts': %s}}", hours_ago(0)));
    assert_null(live->before_command);
    expect_done(step_through(live, json("{'op': 'delete_many'}")));
    insert_aged(live, 1, 0);
    expect_same(live, json("{'op': 'find'}"));
    expect_same_around(live, "{'op': 'find'}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(it_follows_the_periods_and_refuses_writes),
        ON_STANDALONE(a_filter_uses_the_index_of_each_collection),
        ON_REPLICA_SET(a_view_that_lacks_a_period_fails),
        ON_REPLICA_SET(a_user_without_collmod_makes_the_view_anew),
        ON_STANDALONE(it_obeys_max_union),
        ON_BOTH(init_turns_it_on_and_off),
        ON_BOTH(writers_that_race_to_new_periods_leave_it_complete),
        ON_STANDALONE(a_first_write_succeeds_whenever_a_failing_view_takes_the_name),
        ON_STANDALONE(a_first_write_succeeds_whenever_a_failing_view_replaces_the_collection),
        ON_REPLICA_SET(it_is_complete_before_each_command_of_a_reshard),
        ON_STANDALONE(a_rename_takes_it_along),
        ON_STANDALONE(it_shows_no_part_of_a_log_that_is_being_dropped_or_renamed),
        ON_STANDALONE(a_drop_beside_a_first_write_leaves_the_collection_usable),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
