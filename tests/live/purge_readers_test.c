/* A purge beside open cursors, and what it leaves to the next one. */
#include "base/clock.h"
#include "support/migration.h"

#define BY_DAY "time_field = ts\nretain = 2d\nperiod = day\nview = yes\n" LOG_AND_QUERY
#define OLD "{'$date': '2001-02-03T04:05:06Z'}"

enum { EXPIRED = 300, KEPT = 5 };

static void fill(live_t *live)
{
    use_layout(live, BY_DAY);
    bson_t *docs = blank();
    for (int i = 0; i < EXPIRED + KEPT; i++) {
        push(docs, json("{'_id': %d, 'uid': 'u%d', 'ts': %s}", i, i % 9,
                        i < EXPIRED ? OLD : hours_ago(0)));
    }
    expect_done(step_through(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)))));
}

static const bson_t *purge(live_t *live, const char *opts)
{
    clock_skip_sleeps(true);
    const bson_t *report = run_job(live, appshard_admin_purge, opts);
    clock_skip_sleeps(false);
    return report;
}

static mongoc_cursor_t *open_around(live_t *live, mongoc_client_t *client, const char *name)
{
    mongoc_collection_t *collection = mongoc_client_get_collection(client, live->database, name);
    mongoc_cursor_t *cursor =
        mongoc_collection_find_with_opts(collection, blank(), json("{'batchSize': 2}"), NULL);
    const bson_t *doc;
    assert_true(mongoc_cursor_next(cursor, &doc));
    mongoc_collection_destroy(collection);
    return cursor;
}

static int count_to_end(live_t *live, mongoc_cursor_t *cursor)
{
    int count = 1;
    for (const bson_t *doc; mongoc_cursor_next(cursor, &doc);) {
        count++;
    }
    assert_ok(!mongoc_cursor_error(cursor, &live->error), live->error);
    mongoc_cursor_destroy(cursor);
    return count;
}

static bool has_expired_day(live_t *live)
{
    return strstr(collection_names(live), "things_20010203") != NULL;
}

static void expect_only_kept(live_t *live)
{
    assert_int_equal(count_of(live, "things"), KEPT);
    assert_int_equal(bson_count_keys(stored_in(live, "things")), KEPT);
    assert_int_equal(number_at(step_through(live, json("{'op': 'estimated_count'}")), "count"),
                     KEPT);
    const char *const filters[] = {"{'ts': " OLD "}", "{'_id': 1}", "{'uid': 'u0', '_id': 0}"};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const bson_t *found = step_through(live, json("{'op': 'find', 'filter': %s}", filters[i]));
        assert_int_equal(bson_count_keys(part(expect_done(found), "docs")), 0);
    }
    expect_clean(live);
}

static void a_cursor_on_the_view_or_on_the_day_ends_normally(void **state)
{
    live_t *live = *state;
    static const struct {
        const char *name;
        int count;
    } READS[] = {{"things", EXPIRED + KEPT}, {"things_20010203", EXPIRED}};
    for (size_t i = 0; i < COUNT_OF(READS); i++) {
        fill(live);
        mongoc_cursor_t *cursor = open_around(live, live->client, READS[i].name);
        const bson_t *report = purge(live, "{}");
        assert_int_equal(number_at(report, "documents"), EXPIRED);
        assert_int_equal(number_at(report, "left_collections"), 1);
        expect_only_kept(live);
        assert_int_equal(
            number_at(run_job(live, appshard_admin_status, "{}"), "leaving_collections"), 1);
        assert_int_equal(count_to_end(live, cursor), READS[i].count);
        assert_int_equal(number_at(purge(live, "{}"), "collections"), 1);
        assert_false(has_expired_day(live));
        assert_false(has(stored_record(live), "leaving"));
        expect_done(step_through(live, json("{'op': 'drop'}")));
    }
}

static mongoc_cursor_t *awaited;

static void close_awaited(live_t *live)
{
    assert_int_equal(count_to_end(live, awaited), EXPIRED + KEPT);
}

static void the_drop_follows_the_last_cursor_and_ignores_others(void **state)
{
    live_t *live = *state;
    fill(live);
    expect_done(
        step_around(live, json("{'op': 'insert_many', 'on': 'other', 'docs': [{}, {}, {}]}")));
    mongoc_cursor_t *unrelated = open_around(live, live->client, "other");
    awaited = open_around(live, live->client, "things");
    const bson_t *report = try_job(live, appshard_admin_purge, BY_DAY, "{}",
                                   (interruption_t){"waiting for readers", close_awaited});
    assert_ok(report, live->error);
    assert_int_equal(number_at(report, "collections"), 1);
    assert_false(has_expired_day(live));
    assert_int_equal(count_to_end(live, unrelated), 3);
}

static void
a_forgotten_cursor_keeps_nothing_past_the_next_purge_and_a_pipeline_goes_on(void **state)
{
    live_t *live = *state;
    fill(live);
    appshard_cursor_t *cursor = appshard_collection_aggregate(
        live->things, MONGOC_QUERY_NONE, json("[{'$match': {}}, {'$project': {'uid': 1}}]"),
        json("{'batchSize': 2}"), NULL);
    const bson_t *doc;
    int kept = 0;
    for (int i = 0; i < KEPT + 2; i++) {
        assert_true(appshard_cursor_next(cursor, &doc));
        kept += number_at(doc, "_id") >= EXPIRED;
    }
    assert_int_equal(number_at(purge(live, "{'wait': 0}"), "left_collections"), 1);
    purge(live, "{}");
    assert_false(has_expired_day(live));
    while (appshard_cursor_next(cursor, &doc)) {
        kept += number_at(doc, "_id") >= EXPIRED;
    }
    assert_ok(!appshard_cursor_error(cursor, &live->error), live->error);
    assert_int_equal(kept, KEPT);
    appshard_cursor_destroy(cursor);
}

static void beside_a_dump_the_next_purge_only_empties(void **state)
{
    live_t *live = *state;
    fill(live);
    mongoc_client_t *dump = mongoc_client_new(live->uri);
    assert_true(mongoc_client_set_appname(dump, "mongodump"));
    assert_true(mongoc_client_command_simple(dump, "admin", json("{'ping': 1}"), NULL, NULL, NULL));
    assert_int_equal(number_at(purge(live, "{}"), "left_collections"), 1);
    mongoc_cursor_t *cursor = open_around(live, dump, "things_20010203");
    purge(live, "{}");
    assert_int_equal(count_to_end(live, cursor), 2);
    assert_true(has_expired_day(live));
    assert_int_equal(bson_count_keys(stored_in(live, "things_20010203")), 0);
    mongoc_client_destroy(dump);
}

static void a_leaving_period_takes_no_write_and_hides_nothing_from_an_erase_or_a_drop(void **state)
{
    live_t *live = *state;
    fill(live);
    mongoc_cursor_t *cursor = open_around(live, live->client, "things");
    purge(live, "{}");
    const bson_t *late = step_through(live, json("{'op': 'insert_many', 'docs': [{'ts': " OLD
                                                 "}, {'_id': -1}], 'opts': {'ordered': false}}"));
    assert_contains(json_text(late), "a purge is yet to drop it");
    expect_done(step_through(live, json("{'op': 'delete_one', 'filter': {'_id': -1}}")));
    assert_int_equal(number_at(late, "reply.insertedCount"), 1);
    expect_only_kept(live);
    assert_null(try_job(live, appshard_admin_reshard, PLAIN_SPLIT, "{}", (interruption_t){0}));
    assert_contains(live->error.message, "expired periods yet to drop");
    const bson_t *erased =
        run_job(live, appshard_admin_retired, "{'filter': {'uid': 'u8'}, 'delete': true}");
    assert_int_equal(number_at(erased, "deleted"), EXPIRED / 9);
    mongoc_cursor_destroy(cursor);
    expect_done(step_through(live, json("{'op': 'drop'}")));
    assert_string_equal(collection_names(live), "appshard_layouts system.views");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_cursor_on_the_view_or_on_the_day_ends_normally),
        ON_REPLICA_SET(the_drop_follows_the_last_cursor_and_ignores_others),
        ON_BOTH(a_forgotten_cursor_keeps_nothing_past_the_next_purge_and_a_pipeline_goes_on),
        ON_BOTH(a_leaving_period_takes_no_write_and_hides_nothing_from_an_erase_or_a_drop),
        /* The server may list the dump's connection for a moment after it has closed. */
        ON_REPLICA_SET(beside_a_dump_the_next_purge_only_empties),
    };
    return RUN_LIVE_TESTS(tests);
}
