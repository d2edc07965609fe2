/* Purging expired documents, in batches and by whole periods. */
#include "base/clock.h"
#include "support/live.h"

#define RETAIN "time_field = ts\nretain = 2d\n"

static const char *const LAYOUTS[] = {
    RETAIN LOG_AND_QUERY,
    RETAIN PLAIN_SPLIT,
    RETAIN "period = day\n" LOG_AND_QUERY "period = day\n",
    RETAIN "period = hour\n" LOG_AND_QUERY,
    RETAIN LOG_AND_QUERY "period = day\n",
    RETAIN "period = hour\nsplit_field = v\nsplit_values = 1\n" LOG_AND_QUERY "period = day\n",
};

static void insert_aged(live_t *live, int id, const char *time)
{
    expect_done(step_through(
        live, json("{'op': 'insert_one', 'doc': {'_id': %d, 'uid': %d, 'v': 1, 'ts': %s}}", id, id,
                   time)));
}

static const char *ids_left(live_t *live)
{
    const bson_t *docs =
        part(expect_done(step_through(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"))),
             "docs");
    const char *text = "";
    for (size_t i = 0; item(docs, i); i++) {
        text = text_of("%s%" PRId64 " ", text, number_at(item(docs, i), "_id"));
    }
    return text;
}

static void only_what_has_expired_goes(void **state)
{
    live_t *live = *state;
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        use_layout(live, LAYOUTS[i]);
        const char *const times[] = {hours_ago(100),  hours_ago(75),  hours_ago(47), hours_ago(0),
                                     hours_ago(-100), "'2001-01-01'", "null",        "5"};
        for (int id = 0; id < (int)COUNT_OF(times); id++) {
            insert_aged(live, id, times[id]);
        }
        assert_int_equal(
            number_at(run_job(live, appshard_admin_purge, "{'dryRun': true}"), "documents"), 2);
        assert_string_equal(ids_left(live), "0 1 2 3 4 5 6 7 ");
        assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "documents"), 2);
        assert_string_equal(ids_left(live), "2 3 4 5 6 7 ");
        assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "documents"), 0);
        expect_clean(live);
        expect_done(step_through(live, json("{'op': 'drop'}")));
    }
}

static void weeks_and_months_go_whole(void **state)
{
    live_t *live = *state;
    static const char *const LONG_PERIODS[] = {RETAIN "period = week\nview = yes\n" LOG_AND_QUERY,
                                               RETAIN "period = month\n" LOG_AND_QUERY
                                                      "period = day\n"};
    for (size_t i = 0; i < COUNT_OF(LONG_PERIODS); i++) {
        use_layout(live, LONG_PERIODS[i]);
        insert_aged(live, 0, "{'$date': '2001-12-31T04:05:06Z'}");
        insert_aged(live, 1, hours_ago(34 * INT64_C(24)));
        insert_aged(live, 2, hours_ago(47));
        assert_non_null(
            strstr(collection_names(live), i == 0 ? "things_2002w01" : "things_200112"));
        assert_int_equal(number_at(item(stored_in(live, "appshard_layouts"), 0), "format"), 3);
        assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "documents"), 2);
        assert_string_equal(ids_left(live), "2 ");
        assert_null(strstr(collection_names(live), "things_200"));
        expect_clean(live);
        expect_done(step_through(live, json("{'op': 'drop'}")));
    }
}

static void an_array_of_dates_is_undated(void **state)
{
    live_t *live = *state;
    use_layout(live, LAYOUTS[0]);
    insert_aged(live, 1, text_of("[%s, %s]", hours_ago(100), hours_ago(0)));
    assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "documents"), 0);
    assert_string_equal(ids_left(live), "1 ");
}

static void a_period_goes_whole_and_comes_back_with_its_indexes(void **state)
{
    live_t *live = *state;
    use_layout(live, LAYOUTS[2]);
    insert_aged(live, 1, "{'$date': '2001-02-03T04:05:06Z'}");
    appshard_t *other = shard_with(live, LAYOUTS[2]);
    appshard_collection_t *purged =
        appshard_get_collection(other, live->client, live->database, STEP_COLLECTION);
    assert_ok(appshard_admin_purge(purged, NULL, NULL, NULL, &live->error), live->error);
    assert_null(strstr(collection_names(live), "20010203"));

    /* The test's router still has the dropped period in its cache, and the other router
     * does not. */
    insert_aged(live, 1, "{'$date': '2001-02-03T04:05:06Z'}");
    assert_contains(
        json_text(command_around(live, live->database,
                                 json("{'listIndexes': 'things_by_uid_20010203_001'}"))),
        "appshard_uid_1");
    assert_int_equal(
        appshard_collection_count_documents(purged, json("{'uid': 1}"), NULL, NULL, NULL, NULL), 1);
    expect_clean(live);
    appshard_collection_destroy(purged);
    appshard_destroy(other);
}

static bool count_down(const char *step, int64_t done, int64_t total, void *left)
{
    (void)step;
    (void)done;
    (void)total;
    return --*(int *)left > 0;
}

static void no_row_outlives_its_document_wherever_it_stops(void **state)
{
    live_t *live = *state;
    for (size_t i = 0; i < 3; i += 2) {
        use_layout(live, LAYOUTS[i]);
        for (int id = 0; id < 12; id++) {
            insert_aged(live, id, hours_ago(id < 11 ? 100 : 0));
        }
        int stops = 0;
        for (int left = 2;
             !appshard_admin_purge(live->things, json("{'rate': 8}"),
                                   &(appshard_progress_t){count_down, &left}, NULL, &live->error);
             left = 3) {
            assert_int_equal(live->error.code, APPSHARD_ERROR_STOPPED);
            assert_true(count_of(live, "things_by_uid") <= count_of(live, "things"));
            assert_true(++stops < 20);
        }
        assert_true(stops > 0);
        assert_string_equal(ids_left(live), "11 ");
        expect_clean(live);
        expect_done(step_through(live, json("{'op': 'drop'}")));
    }
}

static void a_cursor_reads_on_past_a_dropped_period(void **state)
{
    live_t *live = *state;
    use_layout(live, RETAIN "period = day\n");
    for (int id = 0; id < 20; id++) {
        insert_aged(live, id, hours_ago(id < 10 ? 100 : 0));
    }
    appshard_cursor_t *cursor =
        appshard_collection_find_with_opts(live->things, blank(), json("{'batchSize': 2}"), NULL);
    const bson_t *doc;
    assert_true(appshard_cursor_next(cursor, &doc));
    run_job(live, appshard_admin_purge, "{}");
    int young = 0;
    while (appshard_cursor_next(cursor, &doc)) {
        young += number_at(doc, "_id") >= 10 ? 1 : 0;
    }
    assert_ok(!appshard_cursor_error(cursor, &live->error), live->error);
    assert_int_equal(young, 10);
    appshard_cursor_destroy(cursor);
}

static void it_needs_retain_and_known_options(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    assert_false(appshard_admin_purge(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "give it time_field and retain");
    assert_false(
        appshard_admin_purge(live->things, json("{'dry_run': true}"), NULL, NULL, &live->error));
    assert_contains(live->error.message, "no option \"dry_run\"");
}

static void an_expired_document_without_a_place_goes_too(void **state)
{
    live_t *live = *state;
    use_layout(
        live,
        "time_field = ts\nretain = 2h\n[query things.q]\nkey = a.b\nbuckets = 2\nfields = v\n");
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'_id': 1}}")));
    expect_done(step_around(
        live, json("{'op': 'insert_one', 'doc': {'a': [{'b': 1}], 'ts': %s}}", hours_ago(5))));
    assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{}"), "documents"), 1);
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(only_what_has_expired_goes),
        ON_BOTH(weeks_and_months_go_whole),
        ON_BOTH(an_array_of_dates_is_undated),
        ON_BOTH(a_period_goes_whole_and_comes_back_with_its_indexes),
        ON_BOTH(no_row_outlives_its_document_wherever_it_stops),
        ON_BOTH(a_cursor_reads_on_past_a_dropped_period),
        ON_STANDALONE(it_needs_retain_and_known_options),
        ON_STANDALONE(an_expired_document_without_a_place_goes_too),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
