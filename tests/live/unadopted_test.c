/* A collection that has documents from before its layout is used as it is. */
#include "base/clock.h"
#include "support/migration.h"

static void count_warnings(mongoc_log_level_t level, const char *domain, const char *message,
                           void *context)
{
    (void)level;
    (void)domain;
    *(int *)context += strstr(message, "appshard adopt") ? 1 : 0;
}

static void every_call_works_with_one_warning(void **state)
{
    static const char *const STEPS[] = {
        "{'op': 'insert_many', 'docs': [{'_id': 2, 'uid': ['an', 'array']}, {'_id': 3, 'v': 3}]}",
        "{'op': 'insert_one', 'doc': {'_id': 2}}",
        "{'op': 'update_one', 'filter': {'_id': 4}, 'doc': {'$set': {'uid': 'd'}}, "
        "'opts': {'upsert': true}}",
        "{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}",
        "{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': [{'key': {'w': 1}, "
        "'name': 'w', 'unique': true, 'sparse': true, 'expireAfterSeconds': 9}]}}",
        "{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': 'v'}}",
        "{'op': 'list_indexes'}",
        "{'op': 'find', 'filter': {'uid': 'a'}, 'opts': {'projection': {'v': 1}}}",
        "{'op': 'transaction', 'steps': [{'op': 'delete_one', 'filter': {'uid': 'd'}}]}",
        "{'op': 'aggregate', 'on': 'other', 'pipeline': [{'$unionWith': 'things'}]}",
    };
    live_t *live = *state;
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a', 'v': 1}}");
    on_both_without_library(live, "{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                                  "[{'key': {'v': 1}, 'name': 'v'}]}}");
    use_layout(live, PLAIN_SPLIT "view = yes\nindex = x\n" LOG_AND_QUERY);
    int warnings = 0;
    mongoc_log_set_handler(count_warnings, &warnings);
    expect_same(live, json("{'op': 'find'}"));
    assert_string_equal(collection_names(live), "things");
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        expect_same(live, json("%s", STEPS[i]));
    }
    mongoc_log_set_handler(mongoc_log_default_handler, NULL);
    assert_int_equal(warnings, 1);
    assert_string_equal(collection_names(live), "appshard_layouts things");
    expect_same_around(live, "{'op': 'find'}");
    expect_same_around(live, "{'op': 'list_indexes'}");
}

static void jobs_that_would_change_it_are_refused(void **state)
{
    live_t *live = *state;
    on_both_without_library(live,
                            text_of("{'op': 'insert_one', 'doc': {'ts': %s}}", hours_ago(99)));
    use_layout(live, "time_field = ts\nretain = 1d\n" LOG_AND_QUERY);
    const job_fn jobs[] = {appshard_admin_init, appshard_admin_purge, appshard_admin_reshard};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_false(jobs[i](live->things, NULL, NULL, NULL, &live->error));
        assert_contains(live->error.message, "run \"appshard adopt");
    }
    assert_true(number_at(run_job(live, appshard_admin_status, "{}"), "plain"));
    assert_int_equal(count_of(live, "things"), 1);
    assert_string_equal(collection_names(live), "things");
}

/* The first router keeps what it has cached, while the second finds the collection empty. */
static void processes_agree_after_it_was_emptied(void **state)
{
    static const char *const FIRST_CALLS[] = {"{'op': 'find'}", "{'op': 'delete_many'}"};
    live_t *live = *state;
    for (size_t i = 0; i < COUNT_OF(FIRST_CALLS); i++) {
        on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a'}}");
        use_layout(live, PLAIN_SPLIT);
        appshard_t *first = live->shard;
        expect_same(live, json("%s", FIRST_CALLS[i]));
        on_both_without_library(live, "{'op': 'delete_many'}");
        appshard_t *second = shard_with(live, PLAIN_SPLIT);
        live->shard = second;
        insert_all(live, "[{'_id': 2, 'uid': 'b'}]");
        live->shard = first;
        expect_same(live, json("{'op': 'find'}"));
        insert_all(live, "[{'_id': 3, 'uid': 'c'}]");
        live->shard = second;
        expect_same(live, json("{'op': 'find'}"));
        expect_same(live, json("{'op': 'drop'}"));
        live->shard = first;
        appshard_destroy(second);
    }
}

static void a_drop_makes_way_for_the_layout(void **state)
{
    live_t *live = *state;
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a'}}");
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 2, 'uid': 'a'}]");
    appshard_t *stale = live->shard;
    live->shard = shard_with(live, PLAIN_SPLIT);
    expect_same(live, json("{'op': 'drop'}"));
    appshard_destroy(live->shard);
    live->shard = stale;
    insert_all(live, "[{'_id': 3, 'uid': 'a'}]");
    assert_string_equal(collection_names(live), "appshard_layouts things_001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(every_call_works_with_one_warning),
        ON_STANDALONE(jobs_that_would_change_it_are_refused),
        ON_BOTH(processes_agree_after_it_was_emptied),
        ON_BOTH(a_drop_makes_way_for_the_layout),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
