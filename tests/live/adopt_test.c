/* Adopting collections that were filled without the library. */
#include "base/clock.h"
#include "support/migration.h"

static void make_plain(live_t *live)
{
    on_both_without_library(
        live, "{'op': 'command', 'doc': {'create': 'things', 'validator': {'v': {'$lt': 9}}, "
              "'collation': {'locale': 'en', 'strength': 2}}}");
    on_both_without_library(live, "{'op': 'command', 'doc': {'createIndexes': 'things', "
                                  "'indexes': [{'key': {'v': 1}, 'name': 'by_v'}]}}");
    on_both_without_library(
        live, "{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'a', 'v': 1}, {'_id': 2, "
              "'uid': 'B', 'v': 10}, {'_id': 3}], 'opts': {'bypassDocumentValidation': true}}");
}

static void adopt_plain(live_t *live, const char *layout)
{
    make_plain(live);
    use_layout(live, layout);
    assert_int_equal(
        number_at(run_job(live, appshard_admin_adopt, "{'dryRun': true}"), "documents"), 3);
    assert_string_equal(collection_names(live), "things");
    const interruption_t stop = {.stop_at = "copying"};
    assert_null(try_job(live, appshard_admin_adopt, layout, "{}", stop));
    assert_int_equal(live->error.code, APPSHARD_ERROR_STOPPED);
    expect_same(live, json("{'op': 'find'}"));
    run_job(live, appshard_admin_adopt, "{'abandon': true}");
    assert_string_equal(collection_names(live), "appshard_layouts things");
    assert_null(try_job(live, appshard_admin_adopt, layout, "{}", stop));
    assert_false(appshard_admin_reshard(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "\"adopt\" has not finished");
    run_job(live, appshard_admin_adopt, "{}");
    expect_clean(live);
    expect_same(live, json("{'op': 'find'}"));
    expect_same(live,
                json("{'op': 'find', 'filter': {'uid': 'b'}, 'opts': {'projection': {'v': 1}}}"));
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_same(live, json("{'op': 'insert_one', 'doc': {'_id': 4, 'uid': 'd', 'v': 20}}"));
    assert_string_equal(string_at(run_job(live, appshard_admin_adopt, "{}"), "outcome"),
                        "unchanged");
}

static void a_plain_collection_becomes_the_log(void **state)
{
    live_t *live = *state;
    adopt_plain(live, LOG_AND_QUERY);
    assert_int_equal(bson_count_keys(stored_in(live, "things")), 3);
}

static void a_plain_collection_goes_into_buckets(void **state)
{
    live_t *live = *state;
    adopt_plain(live, PLAIN_SPLIT);
    assert_int_equal(bson_count_keys(stored_in(live, "things_old1")), 3);
    assert_contains(json_text(step_around(live, json("{'op': 'find'}"))),
                    "this collection has moved");
    assert_false(number_at(step_around(live, json("{'op': 'insert_one', 'doc': {}}")), "ok"));
    assert_int_equal(
        number_at(run_job(live, appshard_admin_reshard, "{'cleanUp': true}"), "collections"), 1);
    expect_same(live,
                json("{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$nope': {'v': 1}}}"));
}

static void buckets_that_were_split_by_hand_are_checked(void **state)
{
    live_t *live = *state;
    static const char *const STEPS[] = {
        "{'op': 'insert_one', 'on': 'things_001', 'doc': {'_id': 1, 'uid': 'a'}}",
        "{'op': 'command', 'doc': {'createIndexes': 'things_001', "
        "'indexes': [{'key': {'uid': 1}, 'name': 'uid_1'}]}}",
        "{'op': 'insert_one', 'on': 'things_002', 'doc': {'_id': 2, 'uid': 'c'}}",
    };
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        expect_done(step_around(live, json("%s", STEPS[i])));
    }
    const char *layout = PLAIN_SPLIT "[query things.by_v]\nkey = v\nbuckets = 2\nfields = v\n";
    use_layout(live, layout);
    expect_refusal(step_through(live, json("{'op': 'find'}")), APPSHARD_ERROR_LAYOUT,
                   "already holds documents");
    assert_false(appshard_admin_adopt(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "(1) do not lie where");
    assert_string_equal(collection_names(live), "things_001 things_002");
    assert_null(try_job(live, appshard_admin_adopt, layout, "{'move': true}",
                        (interruption_t){.stop_at = "comparing"}));
    assert_int_equal(live->error.code, APPSHARD_ERROR_STOPPED);
    expect_refusal(step_through(live, json("{'op': 'find'}")), APPSHARD_ERROR_LAYOUT,
                   "\"adopt\" has not finished");
    assert_false(appshard_admin_adopt(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "(1) do not lie where");
    run_job(live, appshard_admin_adopt, "{'move': true}");
    assert_json(stored_in(live, "things_003"), "[{'_id': 2, 'uid': 'c'}]");
    assert_int_equal(count_of(live, "things_by_v"), 2);
    expect_clean(live);
}

static void a_bucket_past_the_last_is_not_left_out(void **state)
{
    live_t *live = *state;
    expect_done(step_around(
        live,
        json("{'op': 'command', 'doc': {'insert': 'things_097', 'documents': [{'uid': 'a'}]}}")));
    use_layout(live, "key = uid\nbuckets = 16\n");
    assert_false(appshard_admin_adopt(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "things_097 has documents, but is no bucket");
    assert_string_equal(collection_names(live), "things_097");
}

static void rows_that_were_made_by_hand_are_repaired(void **state)
{
    live_t *live = *state;
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a', 'v': 1}}");
    expect_done(
        step_around(live, json("{'op': 'command', 'doc': {'createIndexes': 'things_by_uid_001', "
                               "'indexes': [{'key': {'uid': 1}, 'name': 'uid_1'}]}}")));
    expect_done(step_around(live, json("{'op': 'insert_many', 'on': 'things_by_uid_001', "
                                       "'docs': [{'_id': 1, 'uid': 'a'}, "
                                       "{'_id': 2, 'uid': 'a'}]}")));
    use_layout(live, LOG_AND_QUERY);
    assert_int_equal(number_at(run_job(live, appshard_admin_adopt, "{}"), "present_rows"), 2);
    assert_json(stored_in(live, "things_by_uid_001"), "[{'_id': 1, 'uid': 'a', 'v': 1}]");
    expect_clean(live);
}

static void what_a_layout_cannot_carry_is_refused_up_front(void **state)
{
    live_t *live = *state;
    on_both_without_library(live,
                            "{'op': 'command', 'doc': {'createIndexes': 'things', "
                            "'indexes': [{'key': {'v': 1}, 'name': 'by_v', 'unique': true}]}}");
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'uid': 'a'}}");
    use_layout(live, PLAIN_SPLIT);
    assert_false(appshard_admin_adopt(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "a unique index without \"uid\"");
    on_both_without_library(live,
                            "{'op': 'insert_one', 'doc': {'_id': 7, 'v': 7, 'a': [{'b': 1}]}}");
    use_layout(live, "[query things.q]\nkey = a.b\nbuckets = 2\nfields = v\n");
    assert_false(
        appshard_admin_adopt(live->things, json("{'dryRun': true}"), NULL, NULL, &live->error));
    assert_contains(live->error.message, "{ \"_id\" : 7 } has an array");
    assert_string_equal(collection_names(live), "things");
}

static void the_dry_run_names_every_blocker(void **state)
{
    live_t *live = *state;
    on_both_without_library(
        live, "{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': [{'key': {'v': 1}, "
              "'name': 'one_v', 'unique': true}, {'key': {'at': 1}, 'name': 'expiry', "
              "'expireAfterSeconds': 9}]}}");
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 7, 'uid': [1]}}");
    on_both_without_library(live, "{'op': 'insert_one', 'on': 'things_old1', 'doc': {'_id': 1}}");
    use_layout(live, PLAIN_SPLIT "[query things.by_w]\nkey = w\nbuckets = 2\nfields = w\n");
    bson_t *report = blank();
    assert_false(
        appshard_admin_adopt(live->things, json("{'dryRun': true}"), NULL, report, &live->error));
    static const char *const BLOCKERS[] = {
        "the index one_v: a unique index without", "the index expiry: a TTL index needs \"at\"",
        "needs the name things_old1", "has an array in a placing field"};
    assert_int_equal(bson_count_keys(part(report, "blockers")), COUNT_OF(BLOCKERS));
    for (size_t i = 0; i < COUNT_OF(BLOCKERS); i++) {
        assert_contains(string_at(report, text_of("blockers.%zu", i)), BLOCKERS[i]);
    }
    assert_string_equal(collection_names(live), "things things_old1");
}

static void adopt_under_stale_routers(live_t *live, const char *layout)
{
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 'first', 'uid': 'u1'}}");
    use_layout(live, layout);
    insert_numbered(live, 20);
    migrate_under_stale_routers(live, appshard_admin_adopt, layout, layout, "{}");
}

static void running_programs_follow_into_buckets(void **state)
{
    adopt_under_stale_routers(*state, PLAIN_SPLIT "view = yes\n");
    expect_same_around(*state, "{'op': 'find'}");
}

static void running_programs_follow_to_a_query_table(void **state)
{
    adopt_under_stale_routers(*state, LOG_AND_QUERY);
    expect_same_around(*state, "{'op': 'find'}");
}

static void change_schema_by_either_way(live_t *live)
{
    on_both_without_library(live, "{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': "
                                  "'by_v'}}");
    on_both_without_library(live, "{'op': 'command', 'doc': {'collMod': 'things', 'validator': "
                                  "{'v': {'$lt': 30}}}}");
    expect_done(expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                       "'indexes': [{'key': {'w': 1}, 'name': 'by_w'}]}}")));
}

static void the_schema_at_the_switch_is_carried_over(void **state)
{
    live_t *live = *state;
    make_plain(live);
    use_layout(live, PLAIN_SPLIT);
    const interruption_t change = {"catching up", change_schema_by_either_way};
    assert_ok(try_job(live, appshard_admin_adopt, PLAIN_SPLIT, "{}", change), live->error);
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_done(expect_same(live, json("{'op': 'insert_one', 'doc': {'_id': 4, 'v': 20}}")));
    expect_clean(live);
}

static void a_collection_of_the_users_is_never_taken_for_old_data(void **state)
{
    live_t *live = *state;
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a', 'v': 2}}");
    on_both_without_library(
        live, "{'op': 'insert_one', 'on': 'things_old1', 'doc': {'_id': 1, 'uid': 'a', 'v': 1}}");
    use_layout(live, PLAIN_SPLIT);
    assert_false(appshard_admin_adopt(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "needs the name things_old1");
    use_layout(live, LOG_AND_QUERY);
    run_job(live, appshard_admin_adopt, "{}");
    run_job(live, appshard_admin_reshard, "{'cleanUp': true}");
    expect_same(live, json("{'op': 'find'}"));
    expect_same(live, json("{'op': 'drop'}"));
    assert_json(stored_in(live, "things_old1"), "[{'_id': 1, 'uid': 'a', 'v': 1}]");
}

static int64_t keys_examined(live_t *live)
{
    const bson_t *status = command_around(live, "admin", json("{'serverStatus': 1}"));
    return number_at(status, "metrics.queryExecutor.scanned");
}

static void the_search_for_arrays_reads_the_collection_in_its_order(void **state)
{
    live_t *live = *state;
    on_both_without_library(live, "{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                                  "[{'key': {'uid': 1}, 'name': 'by_uid'}]}}");
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 'first'}}");
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 200);
    const int64_t before = keys_examined(live);
    run_job(live, appshard_admin_adopt, "{'dryRun': true}");
    assert_in_range(keys_examined(live) - before, 0, 20);
}

static void remove_validator(live_t *live)
{
    expect_done(expect_same(
        live, json("{'op': 'command', 'doc': {'collMod': 'things', 'validator': {}}}")));
}

static void a_validator_that_is_removed_meanwhile_stays_removed(void **state)
{
    live_t *live = *state;
    on_both_without_library(
        live, "{'op': 'command', 'doc': {'create': 'things', 'validator': {'v': {'$gt': 0}}}}");
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a', 'v': 1}}");
    use_layout(live, PLAIN_SPLIT);
    const interruption_t removal = {"copying", remove_validator};
    assert_ok(try_job(live, appshard_admin_adopt, PLAIN_SPLIT, "{}", removal), live->error);
    insert_all(live, "[{'_id': 2, 'uid': 'a', 'v': -1}]");
    expect_same(live, json("{'op': 'find'}"));
}

#define LOG_BY_DAY "time_field = ts\nperiod = day\n"

static bool new_log_has_index(live_t *live, const char *name)
{
    const char *log =
        strstr(collection_names(live), "_new_") ? "things.appshard_new_undated" : "things_undated";
    const bson_t *reply = command_around(live, live->database, json("{'listIndexes': '%s'}", log));
    return strstr(json_text(reply), name) != NULL;
}

static void a_large_log_gets_its_indexes_after_the_copy(void **state)
{
    live_t *live = *state;
    make_plain(live);
    use_layout(live, LOG_BY_DAY);
    const interruption_t before_build = {.stop_at = "building indexes"};
    assert_null(try_job(live, appshard_admin_adopt, LOG_BY_DAY, "{}", before_build));
    assert_int_equal(bson_count_keys(stored_in(live, "things.appshard_new_undated")), 3);
    assert_false(new_log_has_index(live, "by_v"));
    const interruption_t before_switch = {.stop_at = "catching up"};
    assert_null(try_job(live, appshard_admin_adopt, LOG_BY_DAY, "{}", before_switch));
    assert_true(new_log_has_index(live, "by_v"));
    run_job(live, appshard_admin_adopt, "{}");
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_plain_collection_becomes_the_log),
        ON_BOTH(a_plain_collection_goes_into_buckets),
        ON_BOTH(buckets_that_were_split_by_hand_are_checked),
        ON_BOTH(a_bucket_past_the_last_is_not_left_out),
        ON_BOTH(rows_that_were_made_by_hand_are_repaired),
        ON_STANDALONE(what_a_layout_cannot_carry_is_refused_up_front),
        ON_STANDALONE(the_dry_run_names_every_blocker),
        ON_REPLICA_SET(running_programs_follow_into_buckets),
        ON_REPLICA_SET(running_programs_follow_to_a_query_table),
        ON_REPLICA_SET(the_schema_at_the_switch_is_carried_over),
        ON_STANDALONE(a_collection_of_the_users_is_never_taken_for_old_data),
        ON_STANDALONE(the_search_for_arrays_reads_the_collection_in_its_order),
        ON_REPLICA_SET(a_validator_that_is_removed_meanwhile_stays_removed),
        ON_BOTH(a_large_log_gets_its_indexes_after_the_copy),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
