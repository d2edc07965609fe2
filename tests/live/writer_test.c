/* The streaming writer: its batches, its reports of failures, and other calls beside it. */
#include "support/live.h"

#include <pthread.h>
#include <sys/wait.h>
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

static void rows_get_the_large_batches_beside_a_log_by_day(void **state)
{
    live_t *live = *state;
    use_layout(live, "time_field = ts\nperiod = day\n" LOG_AND_QUERY);
    appshard_writer_t *writer = appshard_writer_new(
        live->things, NULL, json("{'maxBytes': 1000000, 'maxAgeMS': 3600000}"), NULL);
    const bson_t *doc = json("{'uid': 'a', 'ts': %s}", hours_ago(1));
    for (int i = 0; i < 700; i++) {
        assert_true(appshard_writer_add(writer, doc, 0, NULL));
    }
    assert_true(appshard_writer_flush(writer, NULL, NULL));
    appshard_writer_destroy(writer);
    const char *first = strstr(commands_sent(live), "insert things_by_uid_001");
    assert_non_null(first);
    assert_null(strstr(first + 1, "insert things_by_uid_001"));
    assert_int_equal(count_of(live, "things_by_uid"), 700);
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
    const char *rows = has_bulk_write(live) ? "bulkWrite"
                                            : "insert things_by_uid_000, insert things_by_uid_001, "
                                              "insert things_by_uid_002, insert things_by_uid_003";
    const char *expected = has_bulk_write(live)
                               ? "bulkWrite, commitTransaction"
                               : text_of("insert things, %s, commitTransaction", rows);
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

enum { THREADS = 4, DOCUMENTS_EACH = 500 };

/* The callbacks run one at a time, so this needs no lock. ThreadSanitizer checks that. */
typedef struct {
    int reports[THREADS * DOCUMENTS_EACH]; /* by tag */
    uint64_t last_tags[THREADS];
    size_t stored;
    size_t out_of_order;
    uint32_t warning_code;
} tally_t;

static void tally_stored(const uint64_t *tags, size_t count, const bson_error_t *warning,
                         void *context)
{
    tally_t *tally = context;
    for (size_t i = 0; i < count; i++) {
        uint64_t *last = &tally->last_tags[tags[i] / DOCUMENTS_EACH];
        tally->out_of_order += tags[i] < *last;
        *last = tags[i];
        tally->reports[tags[i]]++;
    }
    tally->stored += count;
    tally->warning_code = warning ? warning->code : tally->warning_code;
}

static void tally_failure(const bson_t *document, uint64_t tag, const bson_error_t *error,
                          void *context)
{
    (void)document;
    (void)error;
    ((tally_t *)context)->reports[tag]++;
}

static appshard_writer_t *tallied_writer(live_t *live, mongoc_client_pool_t *pool, const char *opts,
                                         tally_t *tally)
{
    appshard_writer_t *writer =
        appshard_writer_new(live->things, pool, json("%s", opts), &live->error);
    assert_ok(writer, live->error);
    appshard_writer_on_stored(writer, tally_stored, tally);
    appshard_writer_on_failure(writer, tally_failure, tally);
    return writer;
}

typedef struct {
    appshard_writer_t *writer;
    int number;
    int flush_every; /* 0 for never */
    int failures;
} adder_t;

static void *add_documents(void *argument)
{
    adder_t *adder = argument;
    for (int i = 1; i <= DOCUMENTS_EACH; i++) {
        const int tag = adder->number * DOCUMENTS_EACH + i - 1;
        bson_t *doc = BCON_NEW("uid", BCON_INT32(tag));
        adder->failures += !appshard_writer_add(adder->writer, doc, (uint64_t)tag, NULL);
        bson_destroy(doc);
        if (adder->flush_every > 0 && i % adder->flush_every == 0) {
            adder->failures += !appshard_writer_flush(adder->writer, NULL, NULL);
        }
    }
    return NULL;
}

static void add_from_threads(appshard_writer_t *writer, int flush_every)
{
    adder_t adders[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        adders[i] = (adder_t){.writer = writer, .number = i, .flush_every = flush_every};
        assert_int_equal(pthread_create(&threads[i], NULL, add_documents, &adders[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(adders[i].failures, 0);
    }
}

static void expect_each_stored_once(live_t *live, const tally_t *tally)
{
    for (size_t tag = 0; tag < COUNT_OF(tally->reports); tag++) {
        assert_int_equal(tally->reports[tag], 1);
    }
    assert_int_equal(tally->stored, COUNT_OF(tally->reports));
    assert_int_equal(tally->out_of_order, 0);
    assert_int_equal(tally->warning_code, 0);
    assert_int_equal(count_of(live, "things_by_uid"), COUNT_OF(tally->reports));
}

static void threads_fill_the_same_batches(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    mongoc_client_pool_t *pool = new_pool(live);
    tally_t tally = {0};
    appshard_writer_t *writer =
        tallied_writer(live, pool, "{'shared': true, 'maxAgeMS': 600000}", &tally);
    add_from_threads(writer, 0);
    command_around(live, live->database, json("{'profile': 2}"));
    assert_true(appshard_writer_flush(writer, NULL, NULL));
    command_around(live, live->database, json("{'profile': 0}"));
    const bson_t *inserts = command_around(
        live, live->database,
        json("{'count': 'system.profile', 'query': {'op': 'insert', 'ns': '%s.things'}}",
             live->database));
    assert_int_equal(number_at(inserts, "n"), 1);
    expect_each_stored_once(live, &tally);
    appshard_writer_destroy(writer);
    mongoc_client_pool_destroy(pool);
}

static void threads_flush_beside_each_other(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    mongoc_client_pool_t *pool = new_pool(live);
    tally_t tally = {0};
    appshard_writer_t *writer = tallied_writer(
        live, pool, "{'shared': true, 'maxBytes': 500000, 'maxAgeMS': 600000}", &tally);
    add_from_threads(writer, 50);
    expect_each_stored_once(live, &tally);
    appshard_writer_destroy(writer);
    mongoc_client_pool_destroy(pool);
}

static void *flush_writer(void *writer)
{
    return appshard_writer_flush(writer, NULL, NULL) ? writer : NULL;
}

static void another_threads_flush_does_not_hide_a_failure(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    assert_null(appshard_writer_new(live->things, NULL, json("{'shared': true}"), &live->error));
    assert_contains(live->error.message, "needs a pool");
    mongoc_client_pool_t *pool = new_pool(live);
    tally_t tally = {0};
    appshard_writer_t *writer = tallied_writer(live, pool, "{'shared': true}", &tally);
    assert_true(appshard_writer_add(writer, json("{'_id': 1, 'uid': 'a'}"), 0, NULL));
    assert_true(appshard_writer_add(writer, json("{'_id': 1, 'uid': 'a'}"), 1, NULL));
    pthread_t thread;
    void *flushed;
    assert_int_equal(pthread_create(&thread, NULL, flush_writer, writer), 0);
    pthread_join(thread, &flushed);
    assert_null(flushed);
    assert_false(appshard_writer_flush(writer, NULL, &live->error));
    assert_int_equal(live->error.code, 11000);
    assert_true(appshard_writer_flush(writer, NULL, NULL));
    assert_int_equal(tally.stored, 1);
    assert_int_equal(tally.reports[1], 1);
    appshard_writer_destroy(writer);
    mongoc_client_pool_destroy(pool);
}

static void a_document_is_reported_only_once_its_row_is_stored(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    tally_t tally = {0};
    appshard_writer_t *writer =
        tallied_writer(live, NULL, "{'maxBytes': 1000000, 'maxAgeMS': 60000}", &tally);
    commands_forget(live);
    size_t added = 0;
    while (!strstr(commands_sent(live), "insert things")) {
        assert_true(appshard_writer_add(writer, json("{'uid': 'a'}"), added++, NULL));
    }
    appshard_writer_poll(writer);
    assert_int_equal(tally.stored, 0);
    assert_true(appshard_writer_flush(writer, NULL, NULL));
    assert_int_equal(tally.stored, added);
    assert_int_equal(tally.warning_code, 0);

    command_around(live, live->database,
                   json("{'collMod': 'things_by_uid_001', 'validator': {'uid': 'other'}}"));
    assert_true(appshard_writer_add(writer, json("{'uid': 'a'}"), added, NULL));
    assert_false(appshard_writer_flush(writer, NULL, NULL));
    assert_int_equal(tally.stored, added + 1);
    assert_int_equal(tally.warning_code, APPSHARD_ERROR_BEHIND);
    appshard_writer_destroy(writer);
}

static void a_poll_sends_and_reports_an_old_batch(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    tally_t tally = {0};
    appshard_writer_t *writer = tallied_writer(live, NULL, "{'maxAgeMS': 50}", &tally);
    assert_true(appshard_writer_add(writer, json("{'uid': 'a'}"), 0, NULL));
    usleep(60000);
    appshard_writer_poll(writer);
    assert_int_equal(tally.stored, 1);
    assert_int_equal(count_of(live, "things_by_uid"), 1);
    appshard_writer_destroy(writer);
}

typedef struct {
    appshard_writer_t *writer;
    bool is_inside;
    int nested_calls;
    int stored;
} retrier_t;

static void add_again_and_flush(const bson_t *document, uint64_t tag, const bson_error_t *error,
                                void *context)
{
    (void)document;
    (void)error;
    retrier_t *retrier = context;
    retrier->is_inside = true;
    assert_true(appshard_writer_add(retrier->writer, json("{'uid': 'again'}"), tag, NULL));
    assert_true(appshard_writer_flush(retrier->writer, NULL, NULL));
    retrier->is_inside = false;
}

static void count_nested(const uint64_t *tags, size_t count, const bson_error_t *warning,
                         void *context)
{
    (void)tags;
    (void)warning;
    retrier_t *retrier = context;
    retrier->nested_calls += retrier->is_inside;
    retrier->stored += (int)count;
}

static void a_callback_that_adds_does_not_start_another(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    retrier_t retrier = {.writer = appshard_writer_new(live->things, NULL, NULL, NULL)};
    appshard_writer_on_failure(retrier.writer, add_again_and_flush, &retrier);
    appshard_writer_on_stored(retrier.writer, count_nested, &retrier);
    assert_true(appshard_writer_add(retrier.writer, json("{'_id': 1, 'uid': 'a'}"), 0, NULL));
    assert_true(appshard_writer_add(retrier.writer, json("{'_id': 1, 'uid': 'a'}"), 1, NULL));
    assert_false(appshard_writer_flush(retrier.writer, NULL, NULL));
    assert_int_equal(retrier.nested_calls, 0);
    assert_int_equal(retrier.stored, 2);
    appshard_writer_destroy(retrier.writer);
}

static bool is_refused_in_child(appshard_writer_t *writer)
{
    bson_error_t added;
    bson_error_t flushed;
    /* A child that hangs is ended, which fails the test. */
    alarm(20);
    appshard_writer_poll(writer);
    const bool has_failed = !appshard_writer_flush(writer, NULL, &flushed) &&
                            !appshard_writer_add(writer, json("{'uid': 'child'}"), 0, &added);
    appshard_writer_destroy(writer);
    return has_failed && added.code == APPSHARD_ERROR_REFUSED && strstr(flushed.message, "fork()");
}

static void a_child_of_fork_cannot_use_the_parents_writer(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    mongoc_client_pool_t *pool = new_pool(live);
    for (int round = 0; round < 2; round++) {
        appshard_writer_t *writer = appshard_writer_new(live->things, round == 0 ? pool : NULL,
                                                        json("{'maxAgeMS': 60000}"), NULL);
        assert_true(appshard_writer_add(writer, json("{'uid': 'parent'}"), 0, NULL));
        const pid_t child = fork();
        if (child == 0) {
            _exit(is_refused_in_child(writer) ? 0 : 1);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        assert_int_equal(count_of(live, "things"), round);
        appshard_writer_destroy(writer);
        assert_int_equal(count_of(live, "things"), round + 1);
    }
    mongoc_client_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_flush_has_stored_all_but_the_reported),
        ON_BOTH(an_ordered_writer_stores_nothing_after_a_failure),
        ON_STANDALONE(a_batch_that_never_fills_is_written_by_its_age),
        ON_BOTH(a_change_between_the_log_and_the_rows_is_noticed),
        ON_STANDALONE(rows_get_the_large_batches_beside_a_log_by_day),
        ON_BOTH(a_batch_over_many_buckets_is_one_command_on_mongodb_8),
        ON_STANDALONE(rows_that_waited_do_not_outlive_a_drop),
        ON_STANDALONE(threads_fill_the_same_batches),
        ON_BOTH(threads_flush_beside_each_other),
        ON_STANDALONE(another_threads_flush_does_not_hide_a_failure),
        ON_BOTH(a_document_is_reported_only_once_its_row_is_stored),
        ON_STANDALONE(a_poll_sends_and_reports_an_old_batch),
        ON_STANDALONE(a_callback_that_adds_does_not_start_another),
        ON_STANDALONE(a_child_of_fork_cannot_use_the_parents_writer),
    };
    return RUN_LIVE_TESTS(tests);
}
