/* The faults that verify finds, and what repair does about each. */
#include "base/clock.h"
#include "support/live.h"

static void change_without_library(live_t *live, const char *op, const char *collection,
                                   const char *rest)
{
    expect_done(step_around(live, json("{'op': '%s', 'on': '%s', %s}", op, collection, rest)));
}

static void each_fault_of_a_row_is_found_and_repaired(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'v': 1}, {'_id': 2, 'uid': 'a', 'v': 2}, "
                     "{'_id': 3, 'uid': 'b'}, {'_id': {'x': 4}, 'uid': 'c', 'v': 4}]");
    expect_clean(live);
    change_without_library(live, "delete_one", "things_by_uid_001", "'filter': {'_id': 1}");
    change_without_library(live, "update_one", "things_by_uid_003", "'doc': {'$set': {'v': 4.0}}");
    change_without_library(live, "insert_one", "things_by_uid_001",
                           "'doc': {'_id': 9, 'uid': 'a'}");
    change_without_library(live, "insert_one", "things_by_uid_001",
                           "'doc': {'_id': 3, 'uid': 'b'}");
    change_without_library(live, "drop_index", "things_by_uid_002", "'name': 'appshard_uid_1'");
    const char *found =
        "{'missing_rows': 1, 'stale_rows': 1, 'orphaned_rows': 1, 'misplaced_rows': 1, "
        "'misplaced_documents': 0, 'unplaceable_documents': 0, 'repeated_ids': 0, "
        "'unplaced_documents': 0, 'missing_indexes': 1, 'surplus_indexes': 0, "
        "'unrecorded_collections': 0}";
    const bson_t *report = run_job(live, appshard_admin_verify, "{}");
    assert_json(part(report, "found"), found);
    assert_false(number_at(report, "clean"));
    report = run_job(live, appshard_admin_repair, "{}");
    assert_json(part(report, "found"), found);
    assert_true(number_at(report, "clean"));
    expect_clean(live);
    assert_json(stored_in(live, "things_by_uid_001"),
                "[{'_id': 1, 'uid': 'a', 'v': 1}, {'_id': 2, 'uid': 'a', 'v': 2}]");
    expect_same(live, json("{'op': 'find'}"));
}

static void a_log_document_is_moved_but_never_changed(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT "[query things.by_v]\nkey = v\nbuckets = 2\nfields = v\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'v': 1}]");
    change_without_library(live, "insert_one", "things_001",
                           "'doc': {'_id': 2, 'uid': 'b', 'v': 2}");
    change_without_library(live, "insert_one", "things", "'doc': {'_id': 3, 'uid': 'c', 'v': 3}");
    change_without_library(live, "insert_one", "things_001", "'doc': {'_id': 4, 'uid': ['a']}");
    expect_done(
        step_through(live, json("{'op': 'insert_one', 'doc': {'_id': 1.0, 'uid': 'd', 'v': 2}}")));
    const bson_t *report = run_job(live, appshard_admin_repair, "{}");
    assert_false(number_at(report, "clean"));
    assert_int_equal(number_at(report, "found.misplaced_documents"), 1);
    assert_int_equal(number_at(report, "found.unplaced_documents"), 1);
    assert_json(stored_in(live, "things_000"), "[{'_id': 1.0, 'uid': 'd', 'v': 2}]");
    assert_json(stored_in(live, "things_001"),
                "[{'_id': 1, 'uid': 'a', 'v': 1}, {'_id': 4, 'uid': ['a']}]");
    assert_json(stored_in(live, "things_002"), "[{'_id': 2, 'uid': 'b', 'v': 2}]");
    assert_json(stored_in(live, "things_003"), "[{'_id': 3, 'uid': 'c', 'v': 3}]");
    assert_json(part(run_job(live, appshard_admin_verify, "{}"), "found"),
                "{'missing_rows': 0, 'stale_rows': 0, 'orphaned_rows': 0, 'misplaced_rows': 0, "
                "'misplaced_documents': 0, 'unplaceable_documents': 1, 'repeated_ids': 1, "
                "'unplaced_documents': 0, 'missing_indexes': 0, 'surplus_indexes': 0, "
                "'unrecorded_collections': 0}");
}

static void a_query_table_is_rebuilt_from_nothing(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 12000);
    for (int bucket = 0; bucket < 4; bucket++) {
        command_around(live, live->database, json("{'drop': 'things_by_uid_00%d'}", bucket));
    }
    assert_int_equal(number_at(run_job(live, appshard_admin_repair, "{}"), "found.missing_rows"),
                     12000);
    assert_int_equal(count_of(live, "things_by_uid"), 12000);
    expect_clean(live);
}

static void since_looks_at_recent_documents_alone(void **state)
{
    live_t *live = *state;
    static const char *const LAYOUTS[] = {"time_field = ts\n" LOG_AND_QUERY,
                                          "time_field = ts\nperiod = day\n" LOG_AND_QUERY};
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        use_layout(live, LAYOUTS[i]);
        expect_done(step_through(live, json("{'op': 'insert_many', "
                                            "'docs': [{'uid': 'a', 'ts': %s}, "
                                            "{'uid': 'a', 'ts': %s}, {'uid': 'b', 'ts': %s}]}",
                                            hours_ago(50), hours_ago(1), hours_ago(1))));
        change_without_library(live, "delete_many", "things_by_uid_001", "'filter': {}");
        const bson_t *report =
            run_job(live, appshard_admin_repair, text_of("{'since': %s}", hours_ago(2)));
        assert_int_equal(number_at(report, "documents"), 2);
        assert_int_equal(number_at(report, "found.missing_rows"), 1);
        assert_int_equal(count_of(live, "things_by_uid"), 2);
        expect_done(step_through(live, json("{'op': 'drop'}")));
    }
}

static void a_period_that_the_record_lacks_is_found(void **state)
{
    live_t *live = *state;
    use_layout(live, "time_field = ts\nperiod = day\n");
    insert_all(live, "[{'_id': 1}]");
    change_without_library(live, "insert_one", "things_20010203",
                           "'doc': {'ts': {'$date': '2001-02-03T00:00:00Z'}}");
    assert_int_equal(
        number_at(run_job(live, appshard_admin_repair, "{}"), "found.unrecorded_collections"), 1);
    assert_int_equal(count_of(live, "things"), 1);
    run_job(live, appshard_admin_repair, "{'takeBack': true}");
    assert_int_equal(count_of(live, "things"), 2);
}

static void change_the_original(live_t *live, const char *command)
{
    if (strcmp(command, "delete") == 0) {
        mongoc_client_t *other = mongoc_client_new(live->uri);
        assert_true(mongoc_client_command_simple(
            other, live->database,
            json("{'update': 'things_002', 'updates': [{'q': {}, 'u': {'$set': {'v': 1.5}}}]}"),
            NULL, NULL, NULL));
        mongoc_client_destroy(other);
        live->before_command = NULL;
    }
}

static void a_change_during_a_move_is_kept(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    run_job(live, appshard_admin_init, "{}");
    insert_numbered(live, 1);
    expect_done(step_around(
        live,
        json("{'op': 'insert_one', 'on': 'things_002', 'doc': {'_id': 9, 'uid': 'c', 'v': 1}}")));
    live->before_command = change_the_original;
    run_job(live, appshard_admin_repair, "{}");
    assert_json(stored_in(live, "things_003"), "[{'_id': 9, 'uid': 'c', 'v': 1.5}]");
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(each_fault_of_a_row_is_found_and_repaired),
        ON_BOTH(a_log_document_is_moved_but_never_changed),
        ON_REPLICA_SET(a_query_table_is_rebuilt_from_nothing),
        ON_STANDALONE(since_looks_at_recent_documents_alone),
        ON_STANDALONE(a_period_that_the_record_lacks_is_found),
        ON_STANDALONE(a_change_during_a_move_is_kept),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
