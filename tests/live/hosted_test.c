/* Servers and stored data that differ from the usual ones. */
#include "base/clock.h"
#include "support/migration.h"

#define SHIPPED_LOG "time_field = ts\nretain = 2d\nperiod = day\nview = yes\n"
#define ROWS(buckets)                                                                              \
    "[query things.by_uid]\nkey = uid\nbuckets = " #buckets "\nfields = uid, ts, v\n"

static int allow_scans_and_tear_down(void **state)
{
    command_around(*state, "admin", json("{'setParameter': 1, 'notablescan': false}"));
    return live_teardown(state);
}

static void every_job_runs_where_table_scans_are_forbidden(void **state)
{
    live_t *live = *state;
    command_around(live, "admin", json("{'setParameter': 1, 'notablescan': true}"));
    expect_done(step_around(
        live, json("{'op': 'insert_one', 'doc': {'uid': 'a', 'ts': %s}}", hours_ago(200))));
    use_layout(live, SHIPPED_LOG ROWS(2));
    run_job(live, appshard_admin_adopt, "{}");
    expect_done(step_through(
        live, json("{'op': 'insert_one', 'doc': {'uid': 'b', 'ts': %s}}", hours_ago(0))));
    assert_true(has(run_job(live, appshard_admin_status, "{}"), "oldest"));
    assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "documents"), 1);
    run_job(live, appshard_admin_repair, text_of("{'since': %s}", hours_ago(5)));
    use_layout(live, SHIPPED_LOG ROWS(4));
    run_job(live, appshard_admin_reshard, "{'dryRun': true}");
    run_job(live, appshard_admin_reshard, "{}");
    expect_done(step_through(live, json("{'op': 'command', 'doc': {'listCollections': 1}}")));
    assert_true(has(expect_done(step_through(live, json("{'op': 'find', 'filter': {'uid': 'b'}}"))),
                    "docs.0"));
    expect_clean(live);
    expect_done(step_through(live, json("{'op': 'drop'}")));
}

static void a_job_goes_on_where_atlas_denies_a_right(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    fail_next_commands(live, "update", 1, 8000);
    expect_clean(live);
}

static void a_copy_keeps_an_empty_timestamp(void **state)
{
    live_t *live = *state;
    on_both_without_library(
        live, "{'op': 'update_one', 'filter': {'_id': 1}, 'opts': {'upsert': true}, "
              "'doc': {'$set': {'uid': 'a', 'v': {'$timestamp': {'t': 0, 'i': 0}}}}}");
    use_layout(live, PLAIN_SPLIT ROWS(2));
    if (!appshard_admin_adopt(live->things, NULL, NULL, NULL, &live->error)) {
        /* Only the later patch releases of MongoDB 6.0 can store such a document. */
        assert_int_equal(server_major_version(live), 6);
        assert_contains(live->error.message, "bypassEmptyTsReplacement");
        return;
    }
    assert_int_equal(number_at(expect_same(live, json("{'op': 'count_documents', 'filter': {'v': "
                                                      "{'$timestamp': {'t': 0, 'i': 0}}}}")),
                               "count"),
                     1);
    expect_clean(live);
}

static void an_unknown_hash_asks_for_an_upgrade(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    command_around(live, live->database,
                   json("{'findAndModify': 'appshard_layouts', 'query': {'_id': 'things'}, "
                        "'update': {'$set': {'tables.0.hash': 'later'}}}"));
    use_layout(live, PLAIN_SPLIT);
    expect_refusal(step_through(live, json("{'op': 'find'}")), APPSHARD_ERROR_LAYOUT,
                   "upgrade libappshard");
}

static void a_fetch_of_very_many_ids_obeys_scatter(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = v\nbuckets = 2\nscatter = reject\n" ROWS(2));
    bson_t *docs = blank();
    for (int i = 0; i < 5; i++) {
        push(docs, json("{'_id': '%01000000d', 'uid': 'a', 'v': %d, 'w': 1}", i, i));
    }
    expect_done(step_through(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)))));
    expect_refusal(step_through(live, json("{'op': 'find', 'filter': {'uid': 'a'}}")),
                   APPSHARD_ERROR_REFUSED, "scatter is reject");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_job_runs_where_table_scans_are_forbidden,
                                        on_replica_set, allow_scans_and_tear_down),
        ON_STANDALONE(a_job_goes_on_where_atlas_denies_a_right),
        ON_BOTH(a_copy_keeps_an_empty_timestamp),
        ON_STANDALONE(an_unknown_hash_asks_for_an_upgrade),
        ON_STANDALONE(a_fetch_of_very_many_ids_obeys_scatter)};
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
