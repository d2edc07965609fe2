/* Going back to one plain collection, and bringing a log home to the logical name. */
#include "support/migration.h"

#define BY_DAY "time_field = ts\nperiod = day\nview = yes\n" LOG_AND_QUERY

static void unsplit_under_stale_routers(live_t *live, const char *layout)
{
    use_layout(live, layout);
    expect_done(expect_same(
        live, json("{'op': 'command', 'doc': {'create': 'things', 'validator': {'v': {'$not': "
                   "{'$gt': 99}}}, 'collation': {'locale': 'en', 'strength': 2}}}")));
    expect_done(expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                       "'indexes': [{'key': {'v': 1}, 'name': 'by_v'}]}}")));
    insert_numbered(live, 20);
    assert_json(part(run_job(live, appshard_admin_unsplit, "{'dryRun': true}"), "unindexed_keys"),
                "['uid']");
    migrate_under_stale_routers(live, appshard_admin_unsplit, layout, layout, "{}");
    assert_string_equal(collection_names(live), "appshard_layouts system.views things");
    expect_same_around(live, "{'op': 'list_indexes'}");
    expect_same_around(live, "{'op': 'find', 'filter': {'uid': 'U1'}}");
    expect_same_around(live, "{'op': 'insert_one', 'doc': {'_id': 200, 'v': 100}}");
    expect_same_around(live, "{'op': 'insert_one', 'doc': {'_id': 201, 'uid': 'u1'}}");
    expect_same(live, json("{'op': 'find', 'filter': {'uid': 'u1'}}"));
    assert_string_equal(string_at(run_job(live, appshard_admin_unsplit, "{}"), "outcome"),
                        "unchanged");
}

static void a_split_log_becomes_one_collection(void **state)
{
    unsplit_under_stale_routers(*state, BY_DAY);
}

static void an_unsplit_log_loses_its_query_table(void **state)
{
    unsplit_under_stale_routers(*state, "index = w\n" LOG_AND_QUERY);
}

static void it_stays_plain_when_empty_and_can_be_adopted_again(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 5);
    run_job(live, appshard_admin_unsplit, "{}");
    expect_same(live, json("{'op': 'delete_many'}"));
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 9);
    expect_same_around(live, "{'op': 'find'}");
    run_job(live, appshard_admin_adopt, "{}");
    assert_contains(collection_names(live), "things_g2_003");
    assert_int_equal(number_at(stored_record(live), "format"), 3);
    expect_same(live, json("{'op': 'find'}"));
    expect_done(step_through(live, json("{'op': 'drop'}")));
    assert_string_equal(collection_names(live), "appshard_layouts system.views");
}

static void it_can_be_abandoned_and_keeps_what_went_around_it(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 9);
    const char *before = collection_names(live);
    assert_null(try_job(live, appshard_admin_unsplit, PLAIN_SPLIT, "{}",
                        (interruption_t){.stop_at = "copying"}));
    assert_false(appshard_admin_reshard(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "\"unsplit\" has not finished");
    run_job(live, appshard_admin_unsplit, "{'abandon': true}");
    assert_string_equal(collection_names(live), before);
    assert_int_equal(number_at(stored_record(live), "format"), 3);
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 50, 'uid': 'a'}}");
    assert_false(appshard_admin_unsplit(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "went around the library");
}

/* The first release renames the log for every new query table, as `renameLog` does. */
static void a_renamed_log_is_brought_home(void **state)
{
    live_t *live = *state;
    use_layout(live, "");
    insert_numbered(live, 20);
    run_elsewhere(live, appshard_admin_reshard, LOG_AND_QUERY, "{'renameLog': true}");
    assert_false(number_at(step_around(live, json("{'op': 'find'}")), "ok"));
    migrate_under_stale_routers(live, appshard_admin_reshard, LOG_AND_QUERY, LOG_AND_QUERY, "{}");
    expect_same_around(live, "{'op': 'find'}");
    assert_int_equal(number_at(stored_record(live), "format"), 3);
    assert_string_equal(string_at(run_job(live, appshard_admin_reshard, "{}"), "outcome"),
                        "unchanged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_split_log_becomes_one_collection),
        ON_REPLICA_SET(an_unsplit_log_loses_its_query_table),
        ON_REPLICA_SET(it_stays_plain_when_empty_and_can_be_adopted_again),
        ON_STANDALONE(it_can_be_abandoned_and_keeps_what_went_around_it),
        ON_BOTH(a_renamed_log_is_brought_home),
    };
    return RUN_LIVE_TESTS(tests);
}
