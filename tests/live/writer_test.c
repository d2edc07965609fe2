/* The streaming writer: its batches, its reports of failures, and other calls beside it. */
#include "support/live.h"

#include <unistd.h>

typedef struct {
    size_t count;
    uint64_t first_tag;
    uint32_t first_code;
} failures_t;

static void note_failure(const bson_t *document, uint64_t tag, const bson_error_t *error,
                         void *context)
{
    failures_t *failures = context;
    assert_true(has(document, "uid"));
    if (failures->count++ == 0) {
        failures->first_tag = tag;
        failures->first_code = error->code;
    }
}

static mongoc_client_pool_t *new_pool(const live_t *live)
{
    mongoc_uri_t *uri = mongoc_uri_new(live->uri);
    mongoc_client_pool_t *pool = mongoc_client_pool_new(uri);
    mongoc_uri_destroy(uri);
    return pool;
}

static void a_flush_has_stored_all_but_the_reported(void **state)
{
    live_t *live = *state;
    static const char *const LAYOUTS[] = {LOG_AND_QUERY,
                                          "split_field = v\nsplit_values = 0, 1\n" LOG_AND_QUERY};
    mongoc_client_pool_t *pool = new_pool(live);
    for (size_t round = 0; round < 4; round++) {
        use_layout(live, LAYOUTS[round / 2]);
        failures_t failures = {0};
        appshard_writer_t *writer = appshard_writer_new(live->things, round % 2 ? pool : NULL,
                                                        json("{'maxBytes': 1000000}"), NULL);
        appshard_writer_on_failure(writer, note_failure, &failures);
        for (uint64_t i = 0; i < 3000; i++) {
            const bool repeats = i % 1000 == 500;
            assert_true(appshard_writer_add(
                writer,
                repeats ? json("{'_id': 1, 'uid': 'x'}")
                        : json("{'uid': %" PRIu64 ", 'v': %" PRIu64 "}", i, i % 3),
                i, NULL));
        }
        assert_false(appshard_writer_add(writer, json("{'uid': []}"), 0, &live->error));
        assert_int_equal(live->error.code, APPSHARD_ERROR_KEY);
        bson_t *totals = blank();
        assert_false(appshard_writer_flush(writer, totals, &live->error));
        assert_int_equal(live->error.code, 11000);
        assert_int_equal(failures.count, 2);
        assert_int_equal(failures.first_tag % 1000, 500);
        assert_int_equal(number_at(totals, "insertedCount"), 2998);
        assert_int_equal(count_of(live, "things"), 2998);
        assert_int_equal(count_of(live, "things_by_uid"), 2998);
        assert_true(appshard_writer_add(writer, json("{'uid': 'last'}"), 0, NULL));
        appshard_writer_destroy(writer);
        assert_int_equal(count_of(live, "things_by_uid"), 2999);
        assert_true(appshard_collection_drop(live->things, NULL));
    }
    mongoc_client_pool_destroy(pool);
}

static void an_ordered_writer_stores_nothing_after_a_failure(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    mongoc_client_pool_t *pool = new_pool(live);
    failures_t failures = {0};
    appshard_writer_t *writer = appshard_writer_new(
        live->things, pool, json("{'maxBytes': 100000, 'ordered': true}"), NULL);
    appshard_writer_on_failure(writer, note_failure, &failures);
    int added = 0;
    while (added < 1000 &&
           appshard_writer_add(writer, json("{'_id': %d, 'uid': %d}", added % 100, added % 100),
                               (uint64_t)added, &live->error)) {
        added++;
    }
    assert_int_equal(live->error.code, APPSHARD_ERROR_STOPPED);
    assert_false(appshard_writer_flush(writer, NULL, NULL));
    assert_int_equal(failures.first_tag, 100);
    assert_int_equal(failures.first_code, 11000);
    assert_int_equal(failures.count, added - 100);
    assert_int_equal(count_of(live, "things"), 100);
    appshard_writer_destroy(writer);
    mongoc_client_pool_destroy(pool);
}

static void a_batch_that_never_fills_is_written_by_its_age(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    mongoc_client_pool_t *pool = new_pool(live);
    appshard_writer_t *writer =
        appshard_writer_new(live->things, pool, json("{'maxAgeMS': 20}"), NULL);
    assert_true(appshard_writer_add(writer, json("{'uid': 'a'}"), 0, NULL));
    for (int tries = 0; tries < 3000 && count_of(live, "things_by_uid") == 0; tries++) {
        usleep(10000);
    }
    assert_int_equal(count_of(live, "things_by_uid"), 1);
    appshard_writer_destroy(writer);
    mongoc_client_pool_destroy(pool);
    assert_null(appshard_writer_new(live->things, NULL, json("{'maxAge': 1}"), &live->error));
    assert_contains(live->error.message, "maxAge");
}

/* A writer without a pool has stored documents in the log, but not yet their rows, when other
 * calls change them. */
static void a_change_between_the_log_and_the_rows_is_noticed(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    appshard_writer_t *writer = appshard_writer_new(
        live->things, NULL, json("{'maxBytes': 1000000, 'maxAgeMS': 3600000}"), NULL);
    for (int i = 0; i < 200; i++) {
        assert_true(appshard_writer_add(writer, json("{'uid': 'a', 'v': %d}", i), 0, NULL));
    }
    assert_int_equal(count_of(live, "things_by_uid"), 0);
    assert_int_equal(number_at(step_through(live, json("{'op': 'delete_one', 'filter': {'v': 1}}")),
                               "reply.deletedCount"),
                     1);
    assert_int_equal(
        number_at(
            step_through(
                live,
                json("{'op': 'update_one', 'filter': {'v': 2}, 'doc': {'$set': {'uid': 'b'}}}")),
            "reply.modifiedCount"),
        1);
    assert_true(appshard_writer_flush(writer, NULL, NULL));
    appshard_writer_destroy(writer);
    assert_int_equal(count_of(live, "things_by_uid"), 199);
    assert_int_equal(bson_count_keys(stored_in(live, "things_by_uid_002")), 1);
}

static void a_batch_over_many_buckets_is_one_command_on_mongodb_8(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    const char *docs = "[{'uid': 0}, {'uid': 1}, {'uid': 2}, {'uid': 3}, {'uid': 0}, {'uid': 1}, "
                       "{'uid': 2}, {'uid': 3}, {'uid': 0}]";
    insert_all(live, docs);
    commands_forget(live);
    expect_done(step_through(live, json("{'op': 'insert_many', 'docs': %s}", docs)));
    const char *sent = commands_sent(live);
    const char *rows = server_major_version(live) >= 8
                           ? "bulkWrite"
                           : "insert things_by_uid_000, insert things_by_uid_001, "
                             "insert things_by_uid_002, insert things_by_uid_003";
    const char *expected = text_of("insert things, %s, commitTransaction", rows);
    if (is_standalone(live)) {
        expected = text_of("update appshard_layouts, insert things, %s, find appshard_layouts, "
                           "delete appshard_layouts",
                           rows);
    }
    assert_string_equal(sent, expected);
}

static void rows_that_waited_do_not_outlive_a_drop(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    appshard_writer_t *writer = appshard_writer_new(
        live->things, NULL, json("{'maxBytes': 1000000, 'maxAgeMS': 60000}"), NULL);
    commands_forget(live);
    while (!strstr(commands_sent(live), "insert things")) {
        assert_true(appshard_writer_add(writer, json("{'uid': 'a'}"), 0, NULL));
    }
    assert_int_equal(count_of(live, "things_by_uid"), 0);
    expect_done(step_through(live, json("{'op': 'drop'}")));
    assert_true(appshard_writer_flush(writer, NULL, NULL));
    appshard_writer_destroy(writer);
    assert_int_equal(count_of(live, "things_by_uid"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_flush_has_stored_all_but_the_reported),
        ON_BOTH(an_ordered_writer_stores_nothing_after_a_failure),
        ON_STANDALONE(a_batch_that_never_fills_is_written_by_its_age),
        ON_BOTH(a_change_between_the_log_and_the_rows_is_noticed),
        ON_BOTH(a_batch_over_many_buckets_is_one_command_on_mongodb_8),
        ON_STANDALONE(rows_that_waited_do_not_outlive_a_drop),
    };
    return RUN_LIVE_TESTS(tests);
}
