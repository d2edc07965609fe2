/* What a process's first write costs after init, and what it still mends. */
#include "support/live.h"

#define BUCKETS "[query things.by_uid]\nkey = uid\nbuckets = 4\nfields = uid, ts\n"
#define BY_DAY "time_field = ts\nretain = 2d\nperiod = day\n"
#define SHIPPED BY_DAY BUCKETS "index = uid, ts, _id\n"

/* The names of the commands since commands_forget(), without their collections. */
static const char *command_names(const live_t *live)
{
    const char *text = "";
    for (size_t i = 0; item(live->commands, i); i++) {
        bson_iter_t first;
        bson_iter_init(&first, item(live->commands, i));
        bson_iter_next(&first);
        text = text_of("%s%s%s", text, i > 0 ? " " : "", bson_iter_key(&first));
    }
    return text;
}

/* Inserts one document for each of the uids from `first` on, and returns the commands' names. */
static const char *insert_uids(live_t *live, int first, int count, int hours_ahead)
{
    bson_t *docs = blank();
    for (int uid = first; uid < first + count; uid++) {
        push(docs, json("{'uid': %d, 'ts': %s}", uid, hours_ago(-hours_ahead)));
    }
    commands_forget(live);
    expect_done(step_through(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)))));
    return command_names(live);
}

static void init_and_restart(live_t *live, const char *layout, const char *opts)
{
    use_layout(live, layout);
    run_job(live, appshard_admin_init, opts);
    use_layout(live, layout);
}

static const char *indexes_of(live_t *live, const char *collection)
{
    return json_text(
        command_around(live, live->database, json("{'listIndexes': '%s'}", collection)));
}

static size_t recorded_periods(live_t *live, const char *unit)
{
    const bson_t *periods =
        part(item(stored_in(live, "appshard_layouts"), 0), text_of("periods.%s", unit));
    return periods ? bson_count_keys(periods) : 0;
}

/* The commands of a warm insert of one document with one row. */
static const char *atomic_insert(live_t *live)
{
    return has_bulk_write(live) ? "bulkWrite commitTransaction" : "insert insert commitTransaction";
}

static void a_first_insert_lists_once(void **state)
{
    live_t *live = *state;
    init_and_restart(live, SHIPPED, "{}");
    const char *warm = atomic_insert(live);
    assert_string_equal(insert_uids(live, 0, 1, 0), text_of("find find listCollections %s", warm));
    assert_string_equal(insert_uids(live, 1, 1, 0), warm);
}

static void a_first_insert_into_a_plain_split_lists_once(void **state)
{
    live_t *live = *state;
    init_and_restart(live, PLAIN_SPLIT, "{}");
    assert_string_equal(insert_uids(live, 0, 1, 0), "find listCollections insert");
    assert_string_equal(insert_uids(live, 1, 1, 0), "insert");
}

static void a_first_batch_costs_its_collections_and_four(void **state)
{
    live_t *live = *state;
    const bool is_one_command = has_bulk_write(live);
    init_and_restart(live, SHIPPED, "{}");
    assert_string_equal(
        insert_uids(live, 0, 1000, 0),
        is_one_command
            ? "find find listCollections bulkWrite commitTransaction"
            : "find find listCollections insert insert insert insert insert commitTransaction");
}

static void a_collection_that_a_late_write_made_is_mended(void **state)
{
    live_t *live = *state;
    init_and_restart(live, PLAIN_SPLIT, "{}");
    command_around(live, live->database, json("{'drop': 'things_000'}"));
    command_around(live, live->database, json("{'create': 'things_000'}"));
    insert_uids(live, 0, 1, 0);
    assert_contains(indexes_of(live, "things_000"), "appshard_uid_1");
    /* The period is not listed whole a second time. */
    assert_string_equal(insert_uids(live, 1, 1, 0),
                        "find listCollections aggregate listIndexes find insert");
}

static void a_record_of_an_earlier_release_takes_the_indexes_of_the_file(void **state)
{
    live_t *live = *state;
    init_and_restart(live, PLAIN_SPLIT "index = uid, v\n", "{}");
    insert_uids(live, 0, 1, 0);
    command_around(live, live->database,
                   json("{'findAndModify': 'appshard_layouts', 'query': {'_id': 'things'}, "
                        "'update': {'$unset': {'own_indexes': 1}}}"));
    use_layout(live, PLAIN_SPLIT "index = ts\n");
    insert_uids(live, 0, 2, 0);
    assert_null(strstr(indexes_of(live, "things_000"), "appshard_ts_1"));
    assert_contains(indexes_of(live, "things_001"), "appshard_ts_1");
    run_job(live, appshard_admin_repair, "{}");
    assert_contains(indexes_of(live, "things_000"), "appshard_uid_1_v_1");
    run_job(live, appshard_admin_init, "{}");
    assert_contains(indexes_of(live, "things_000"), "appshard_ts_1");
    assert_null(strstr(indexes_of(live, "things_000"), "appshard_uid_1_v_1"));
}

/* The record then wants the same indexes as at init, and the collection has the same UUID. */
static void an_index_that_was_dropped_and_half_made_again_is_mended(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    expect_done(step_through(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                        "'indexes': [{'key': {'v': 1}, 'name': 'by_v'}]}}")));
    init_and_restart(live, PLAIN_SPLIT, "{}");
    command_around(live, live->database, json("{'dropIndexes': 'things_000', 'index': 'by_v'}"));
    command_around(live, live->database,
                   json("{'findAndModify': 'appshard_layouts', 'query': {'_id': 'things'}, "
                        "'update': {'$inc': {'revision': 2}}}"));
    insert_uids(live, 0, 1, 0);
    assert_contains(indexes_of(live, "things_000"), "by_v");
}

static void a_period_made_ahead_is_recorded_by_its_first_write(void **state)
{
    live_t *live = *state;
    use_layout(live, SHIPPED "period = day\n");
    assert_int_equal(number_at(run_job(live, appshard_admin_init, "{'ahead': 2}"), "created"), 15);
    assert_int_equal(number_at(run_job(live, appshard_admin_init, "{}"), "created"), 0);
    assert_int_equal(number_at(run_job(live, appshard_admin_status, "{}"), "tables.1.collections"),
                     12);
    expect_clean(live);
    run_job(live, appshard_admin_repair, "{}");
    assert_int_equal(recorded_periods(live, "day"), 1);

    insert_uids(live, 0, 1, 0);
    /* Whoever records a period first looks whether a restore has left documents in its two tables.
     */
    const char *expected =
        text_of("listCollections aggregate aggregate findAndModify listCollections %s",
                atomic_insert(live));
    assert_string_equal(insert_uids(live, 0, 1, 24), expected);
    use_layout(live, SHIPPED "period = day\n");
    const char *first = text_of("find find %s", expected);
    assert_string_equal(insert_uids(live, 0, 1, 48), first);
    assert_int_equal(recorded_periods(live, "day"), 3);
    assert_int_equal(count_of(live, "things"), 3);
    expect_clean(live);
}

static void a_reshard_leaves_periods_made_ahead_unrecorded(void **state)
{
    live_t *live = *state;
    init_and_restart(live, BY_DAY, "{'ahead': 2}");
    insert_uids(live, 0, 1, 0);
    use_layout(live, BY_DAY "key = uid\nbuckets = 2\n");
    run_job(live, appshard_admin_reshard, "{}");
    assert_int_equal(recorded_periods(live, "day"), 1);
    use_layout(live, BY_DAY "key = uid\nbuckets = 2\n");
    assert_string_equal(insert_uids(live, 1, 1, 0), "find listCollections insert");
    insert_uids(live, 2, 1, 24);
    assert_int_equal(count_of(live, "things"), 3);
    expect_clean(live);
}

static void ahead_must_be_a_small_whole_number(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_DAY);
    const char *const values[] = {"-1", "1.5", "true", "1001"};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        assert_false(appshard_admin_init(live->things, json("{'ahead': %s}", values[i]), NULL, NULL,
                                         &live->error));
        assert_int_equal(live->error.code, APPSHARD_ERROR_REFUSED);
    }
    assert_string_equal(collection_names(live), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_first_insert_lists_once),
        ON_BOTH(a_first_insert_into_a_plain_split_lists_once),
        ON_REPLICA_SET(a_first_batch_costs_its_collections_and_four),
        ON_STANDALONE(a_collection_that_a_late_write_made_is_mended),
        ON_STANDALONE(a_record_of_an_earlier_release_takes_the_indexes_of_the_file),
        ON_STANDALONE(an_index_that_was_dropped_and_half_made_again_is_mended),
        ON_REPLICA_SET(a_period_made_ahead_is_recorded_by_its_first_write),
        ON_REPLICA_SET(a_reshard_leaves_periods_made_ahead_unrecorded),
        ON_STANDALONE(ahead_must_be_a_small_whole_number),
    };
    return RUN_LIVE_TESTS(tests);
}
