/* On a server with the smallest cache, a large write goes in transactions that fit. */
#include "clicks.h"
#include "support/live.h"

#define CLICK_LOG                                                                                  \
    "time_field = ts\nperiod = day\n[query things.by_uid]\nkey = uid\nbuckets = 256\n"             \
    "fields = uid, ts, channel, ad_id\nindex = uid, ts, channel, ad_id, _id\n"

enum { BATCH = 20000, BATCHES = 6 };

static int64_t usual_cache_megabytes;

static void set_cache(live_t *live, int64_t megabytes)
{
    command_around(live, "admin",
                   json("{'setParameter': 1, 'wiredTigerEngineRuntimeConfig': "
                        "'cache_size=%" PRId64 "M'}",
                        megabytes));
}

static int shrink_cache(void **state)
{
    const int failed = on_replica_set(state);
    if (!failed) {
        const bson_t *status = command_around(*state, "admin", json("{'serverStatus': 1}"));
        usual_cache_megabytes =
            number_at(status, "wiredTiger.cache.maximum bytes configured") / (1 << 20);
        set_cache(*state, 256);
    }
    return failed;
}

static int restore_cache(void **state)
{
    set_cache(*state, usual_cache_megabytes);
    return live_teardown(state);
}

static const bson_t *docs[BATCH];

static void insert_docs(live_t *live, size_t count)
{
    const int64_t start = bson_get_monotonic_time();
    assert_ok(appshard_collection_insert_many(live->things, docs, count, NULL, NULL, &live->error),
              live->error);
    print_message("  %.1f s for %zu documents\n", (double)(bson_get_monotonic_time() - start) / 1e6,
                  count);
    json_release();
}

static void batches_of_clicks_are_stored(void **state)
{
    live_t *live = *state;
    use_layout(live, CLICK_LOG);
    const click_log_t log = click_log_new((int64_t)BATCH * BATCHES);
    for (int64_t first = 0; first < log.count; first += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            bson_t *click = blank();
            click_append(&log, first + i, click);
            docs[i] = click;
        }
        insert_docs(live, BATCH);
    }
    assert_int_equal(count_of(live, "things"), log.count);
    assert_int_equal(count_of(live, "things_by_uid"), log.count);
}

/* The documents are small, but their keys are not. */
static void documents_with_many_index_keys_come_and_go(void **state)
{
    enum { DOCUMENTS = 8000, TAGS = 100 };
    live_t *live = *state;
    use_layout(live, "index = tags\n" LOG_AND_QUERY);
    for (int i = 0; i < DOCUMENTS; i++) {
        bson_t *tags = blank();
        for (int t = 0; t < TAGS; t++) {
            const char key[] = {(char)('0' + t / 10), (char)('0' + t % 10), '\0'};
            BSON_APPEND_INT32(tags, key + (t < 10),
                              (int32_t)hash_u64((uint64_t)i * TAGS + (uint64_t)t));
        }
        docs[i] = keep(BCON_NEW("uid", BCON_INT32(i), "tags", BCON_ARRAY(tags)));
    }
    insert_docs(live, DOCUMENTS);
    assert_int_equal(count_of(live, "things_by_uid"), DOCUMENTS);
    const bson_t *result = expect_done(step_through(live, json("{'op': 'delete_many'}")));
    assert_int_equal(number_at(result, "reply.deletedCount"), DOCUMENTS);
}

/* The size of a pipeline does not show by how much it makes a document grow. */
static void an_update_may_make_many_documents_large(void **state)
{
    enum { DOCUMENTS = 500 };
    live_t *live = *state;
    const char *const updates[] = {
        text_of("{'$set': {'v': 1, 'big': '%0400000d'}}", 0),
        "[{'$set': {'v': 1, 'big': {'$reduce': {'input': {'$range': [0, 15]}, 'initialValue': "
        "'0123456789ab', 'in': {'$concat': ['$$value', '$$value']}}}}}]"};
    for (size_t i = 0; i < COUNT_OF(updates); i++) {
        use_layout(live, LOG_AND_QUERY);
        insert_numbered(live, DOCUMENTS);
        const bson_t *result =
            step_through(live, json("{'op': 'update_many', 'doc': %s}", updates[i]));
        assert_int_equal(number_at(expect_done(result), "reply.modifiedCount"), DOCUMENTS);
        expect_clean(live);
        expect_done(expect_same(live, json("{'op': 'drop'}")));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(batches_of_clicks_are_stored, shrink_cache, restore_cache),
        cmocka_unit_test_setup_teardown(documents_with_many_index_keys_come_and_go, shrink_cache,
                                        restore_cache),
        cmocka_unit_test_setup_teardown(an_update_may_make_many_documents_large, shrink_cache,
                                        restore_cache),
    };
    return RUN_LIVE_TESTS(tests);
}
