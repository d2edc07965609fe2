/* Retention and erasure reach what migrations have retired, and outlast an unsplit. */
#include "base/clock.h"
#include "support/migration.h"

#define RETAIN "time_field = ts\nretain = 2d\n"
#define BY_DAY RETAIN "period = day\n" LOG_AND_QUERY
#define HASHED RETAIN PLAIN_SPLIT

static const bson_t *migrate(live_t *live, job_fn job, const char *layout, const char *opts)
{
    use_layout(live, layout);
    clock_skip_sleeps(true);
    const bson_t *report = run_job(live, job, opts);
    clock_skip_sleeps(false);
    return report;
}

static void adopt_three(live_t *live, const char *layout)
{
    expect_done(step_around(
        live,
        json("{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'gone', 'ts': %s, 'url': 'x'}, "
             "{'_id': 2, 'uid': 'aged', 'ts': %s}, {'_id': 3, 'uid': 'kept', 'ts': %s}]}",
             hours_ago(0), hours_ago(100), hours_ago(0))));
    migrate(live, appshard_admin_adopt, layout, "{}");
}

/* Counts the documents and rows of a visitor, in every collection of the database. */
static int copies_of(live_t *live, const char *uid)
{
    const bson_t *entries =
        part(command_around(live, live->database,
                            json("{'listCollections': 1, 'filter': {'type': 'collection'}}")),
             "cursor.firstBatch");
    int copies = 0;
    for (size_t i = 0; item(entries, i); i++) {
        const bson_t *count = json("{'count': '%s', 'query': {'uid': '%s'}}",
                                   string_at(item(entries, i), "name"), uid);
        copies += (int)number_at(command_around(live, live->database, count), "n");
    }
    return copies;
}

static void an_erase_and_a_purge_reach_every_retired_copy(void **state)
{
    live_t *live = *state;
    adopt_three(live, BY_DAY);
    migrate(live, appshard_admin_reshard, HASHED, "{}");
    assert_int_equal(copies_of(live, "gone"), 4);
    assert_int_equal(
        number_at(run_job(live, appshard_admin_retired, "{'filter': {'uid': 'gone'}}"), "holding"),
        3);
    expect_done(step_through(live, json("{'op': 'delete_many', 'filter': {'uid': 'gone'}}")));
    const bson_t *erased =
        run_job(live, appshard_admin_retired, "{'filter': {'uid': 'gone'}, 'delete': true}");
    assert_int_equal(number_at(erased, "deleted"), 2);
    assert_int_equal(copies_of(live, "gone"), 0);
    run_job(live, appshard_admin_purge, "{'dryRun': true}");
    assert_int_equal(copies_of(live, "aged"), 4);
    assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "retired_documents"), 2);
    assert_int_equal(copies_of(live, "aged"), 0);
    assert_int_equal(copies_of(live, "kept"), 4);
}

static void retired_rows_that_cannot_tell_a_match_all_go(void **state)
{
    live_t *live = *state;
    adopt_three(live, BY_DAY);
    migrate(live, appshard_admin_reshard, HASHED, "{}");
    run_job(live, appshard_admin_retired, "{'filter': {'url': 'x'}, 'delete': true}");
    assert_int_equal(copies_of(live, "gone"), 1);
    assert_int_equal(copies_of(live, "kept"), 3);
}

static const char *indexes_of_plain(live_t *live)
{
    return json_text(command_around(live, live->database, json("{'listIndexes': 'things'}")));
}

static void an_unsplit_hands_retention_to_a_ttl_index(void **state)
{
    live_t *live = *state;
    adopt_three(live, HASHED);
    expect_done(step_through(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                        "'indexes': [{'key': {'ts': 1}, 'name': 'ts'}]}}")));
    assert_true(
        has(migrate(live, appshard_admin_unsplit, HASHED, "{'dryRun': true}"), "ttl_index"));
    migrate(live, appshard_admin_unsplit, HASHED, "{}");
    assert_contains(indexes_of_plain(live),
                    "\"name\" : \"retention\", \"expireAfterSeconds\" : 172800");
    assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "retired_documents"), 2);
    migrate(live, appshard_admin_unsplit, HASHED, "{'cleanUp': true}");
    assert_false(appshard_admin_purge(live->things, NULL, NULL, NULL, &live->error));
}

static void an_unsplit_that_cannot_is_refused_until_retention_may_end(void **state)
{
    live_t *live = *state;
    const char *layout = "time_field = ts\nretain = 30000d\n" PLAIN_SPLIT;
    adopt_three(live, layout);
    assert_false(appshard_admin_unsplit(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "--end-retention");
    migrate(live, appshard_admin_unsplit, layout, "{'endRetention': true}");
    assert_null(strstr(indexes_of_plain(live), "expireAfterSeconds"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(an_erase_and_a_purge_reach_every_retired_copy),
        ON_REPLICA_SET(retired_rows_that_cannot_tell_a_match_all_go),
        ON_BOTH(an_unsplit_hands_retention_to_a_ttl_index),
        ON_REPLICA_SET(an_unsplit_that_cannot_is_refused_until_retention_may_end),
    };
    return RUN_LIVE_TESTS(tests);
}
