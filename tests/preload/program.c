/* A program that knows only the driver, and does what real ones do. preload_test.sh starts it with
 * the preload library. It sees where a document went by reading physical collections. */
#include "support/check.h"

#include <mongoc/mongoc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define DATABASE "preloaded"
#define BUCKET_OF_A "things_001"

enum { THREADS = 4, ROUNDS = 40 };

static mongoc_client_t *client;
static bson_error_t error;

static const char *uri(void)
{
    return text_of("%s/" DATABASE, getenv("TEST_REPLICA_SET"));
}

static int connect_to_empty_database(void **state)
{
    (void)state;
    client = mongoc_client_new(uri());
    return !mongoc_client_command_simple(client, DATABASE, json("{'dropDatabase': 1}"), NULL, NULL,
                                         NULL);
}

static int disconnect(void **state)
{
    (void)state;
    mongoc_client_destroy(client);
    json_release();
    return 0;
}

static int64_t count_in(const char *name)
{
    mongoc_collection_t *collection = mongoc_client_get_collection(client, DATABASE, name);
    const int64_t count =
        mongoc_collection_count_documents(collection, blank(), NULL, NULL, NULL, &error);
    mongoc_collection_destroy(collection);
    return count;
}

static void insert_and_destroy(mongoc_collection_t *collection)
{
    assert_ok(collection && mongoc_collection_insert(collection, MONGOC_INSERT_NONE,
                                                     json("{'uid': 'a'}"), NULL, &error),
              error);
    mongoc_collection_destroy(collection);
}

static void a_handle_from_any_source_is_split(void **state)
{
    (void)state;
    mongoc_database_t *named = mongoc_client_get_database(client, DATABASE);
    mongoc_database_t *databases[] = {named, mongoc_database_copy(named),
                                      mongoc_client_get_default_database(client)};
    insert_and_destroy(mongoc_database_create_collection(
        named, "things", json("{'validator': {'uid': 'a'}}"), &error));
    for (size_t i = 0; i < 3; i++) {
        insert_and_destroy(mongoc_database_get_collection(databases[i], "things"));
        mongoc_database_destroy(databases[i]);
    }
    mongoc_collection_t *original = mongoc_client_get_collection(client, DATABASE, "things");
    insert_and_destroy(mongoc_collection_copy(original));
    assert_false(mongoc_collection_insert_one(original, json("{'uid': 'b'}"), NULL, NULL, NULL));
    assert_string_equal(mongoc_collection_get_name(original), "things");
    insert_and_destroy(original);

    mongoc_bulk_operation_t *bulk = mongoc_bulk_operation_new(true);
    mongoc_bulk_operation_insert(bulk, json("{'uid': 'a'}"));
    mongoc_bulk_operation_set_client(bulk, client);
    mongoc_bulk_operation_set_database(bulk, DATABASE);
    mongoc_bulk_operation_set_collection(bulk, "things");
    assert_ok(mongoc_bulk_operation_execute(bulk, NULL, &error), error);
    mongoc_bulk_operation_destroy(bulk);
    assert_int_equal(count_in(BUCKET_OF_A), 7);
    assert_int_equal(count_in("things"), 7);
}

static int64_t first_number(mongoc_cursor_t *cursor, const char *path)
{
    const bson_t *doc;
    const int64_t number = mongoc_cursor_next(cursor, &doc) ? number_at(doc, path) : -1;
    mongoc_cursor_destroy(cursor);
    return number;
}

static void a_command_by_any_way_is_routed(void **state)
{
    (void)state;
    const bson_t *insert = json("{'insert': 'things', 'documents': [{'uid': 'a'}]}");
    mongoc_database_t *database = mongoc_client_get_database(client, DATABASE);
    mongoc_collection_t *other = mongoc_client_get_collection(client, DATABASE, "other");
    assert_ok(mongoc_client_command_simple(client, DATABASE, insert, NULL, NULL, &error), error);
    assert_ok(mongoc_client_command_simple_with_server_id(client, DATABASE, insert, NULL, 1, NULL,
                                                          &error),
              error);
    assert_ok(mongoc_database_write_command_with_opts(database, insert, NULL, NULL, &error), error);
    assert_ok(mongoc_collection_command_simple(other, insert, NULL, NULL, &error), error);
    assert_int_equal(count_in(BUCKET_OF_A), 4);
#if MONGOC_MAJOR_VERSION < 2
    const bson_t *count = json("{'count': 'things'}");
    assert_int_equal(first_number(mongoc_client_command(client, DATABASE, MONGOC_QUERY_NONE, 0, 0,
                                                        0, count, NULL, NULL),
                                  "n"),
                     4);
    assert_int_equal(
        first_number(
            mongoc_database_command(database, MONGOC_QUERY_NONE, 0, 0, 0, count, NULL, NULL), "n"),
        4);
    assert_int_equal(
        first_number(
            mongoc_collection_command(other, MONGOC_QUERY_NONE, 0, 0, 0, count, NULL, NULL), "n"),
        4);
#endif
    assert_int_equal(
        first_number(mongoc_database_aggregate(
                         database,
                         json("[{'$documents': []}, {'$unionWith': 'things'}, {'$count': 'n'}]"),
                         NULL, NULL),
                     "n"),
        4);

    char **names = mongoc_database_get_collection_names_with_opts(database, NULL, &error);
    assert_string_equal(names[0], "things");
    assert_null(names[1]);
    assert_true(mongoc_database_has_collection(database, "things", &error));
    assert_false(mongoc_database_has_collection(database, "other", &error));
    assert_null(mongoc_gridfs_bucket_new(database, NULL, NULL, &error));
    assert_contains(error.message, "GridFS cannot use the logical collection fs.files");
    bson_strfreev(names);
    mongoc_collection_destroy(other);
    mongoc_database_destroy(database);
}

static void newer_calls_are_routed_or_refused(void **state)
{
    (void)state;
#if MONGOC_CHECK_VERSION(1, 28, 0)
    mongoc_collection_t *things = mongoc_client_get_collection(client, DATABASE, "things");
    mongoc_index_model_t *model =
        mongoc_index_model_new(json("{'uid': 1, 'n': 1}"), json("{'unique': true}"));
    assert_ok(mongoc_collection_create_indexes_with_opts(things, &model, 1, NULL, NULL, &error),
              error);
    assert_true(mongoc_collection_insert_one(things, json("{'uid': 'b'}"), NULL, NULL, NULL));
    assert_false(mongoc_collection_insert_one(things, json("{'uid': 'b'}"), NULL, NULL, NULL));
    mongoc_bulkwrite_t *bulk = mongoc_client_bulkwrite_new(client);
    assert_false(
        mongoc_bulkwrite_append_insertone(bulk, DATABASE ".things", blank(), NULL, &error));
    assert_contains(error.message, "appshard: mongoc_bulkwrite_t");
    assert_true(mongoc_bulkwrite_append_insertone(bulk, DATABASE ".other", blank(), NULL, &error));
    mongoc_bulkwrite_destroy(bulk);
    mongoc_index_model_destroy(model);
    mongoc_collection_destroy(things);
#else
    skip();
#endif
}

static void names_may_be_chosen_at_run_time(void **state)
{
    (void)state;
    insert_and_destroy(mongoc_client_get_collection(client, DATABASE, "log_monday"));
    insert_and_destroy(mongoc_client_get_collection(client, DATABASE, "other"));
    assert_int_equal(count_in("log_monday_by_uid_001"), 1);
    assert_int_equal(count_in("other"), 1);
    assert_int_equal(count_in("other_by_uid_001"), 0);
}

static void lifetimes_may_be_loose(void **state)
{
    (void)state;
    mongoc_client_t *own = mongoc_client_new(uri());
    mongoc_collection_t *late = mongoc_client_get_collection(own, DATABASE, "things");
    mongoc_collection_t *early = mongoc_collection_copy(late);
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(early, blank(), NULL, NULL);
    assert_true(
        mongoc_collection_insert_one(early, json("{'uid': 'a', 'n': 5}"), NULL, NULL, NULL));
    mongoc_collection_destroy(early);
    assert_int_equal(first_number(cursor, "n"), 5);
    mongoc_client_destroy(own);
    mongoc_collection_destroy(late);

    mongoc_client_destroy(client);
    mongoc_cleanup();
    mongoc_init();
    client = mongoc_client_new(uri());
    insert_and_destroy(mongoc_client_get_collection(client, DATABASE, "things"));
    assert_int_equal(count_in(BUCKET_OF_A), 2);
}

static void a_change_stream_resumes(void **state)
{
    (void)state;
    insert_and_destroy(mongoc_client_get_collection(client, DATABASE, "log_a"));
    mongoc_collection_t *log = mongoc_client_get_collection(client, DATABASE, "log_a");
    mongoc_change_stream_t *stream = mongoc_collection_watch(log, blank(), NULL);
    insert_and_destroy(log);
    assert_true(mongoc_client_command_simple(
        client, "admin",
        json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, "
             "'data': {'failCommands': ['getMore'], 'closeConnection': true}}"),
        NULL, NULL, NULL));
    const bson_t *event = NULL;
    for (int tries = 0; tries < 30 && !mongoc_change_stream_next(stream, &event); tries++) {
        assert_ok(!mongoc_change_stream_error_document(stream, &error, NULL), error);
    }
    assert_string_equal(string_at(event, "ns.coll"), "log_a");
    mongoc_change_stream_destroy(stream);
}

static bool write_and_read(mongoc_client_t *own, int32_t number)
{
    mongoc_collection_t *log = mongoc_client_get_collection(own, DATABASE, "log_busy");
    bson_t *doc = BCON_NEW("uid", BCON_INT32(number));
    bson_t *update = BCON_NEW("$inc", "{", "n", BCON_INT32(1), "}");
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(log, doc, NULL, NULL);
    const bson_t *found;
    bool ok = mongoc_collection_insert_one(log, doc, NULL, NULL, NULL);
    if (ok) {
        ok = mongoc_collection_update_one(log, doc, update, NULL, NULL, NULL);
    }
    if (ok) {
        ok = mongoc_cursor_next(cursor, &found) && bson_has_field(found, "n");
    }
    mongoc_cursor_destroy(cursor);
    bson_destroy(update);
    bson_destroy(doc);
    mongoc_collection_destroy(log);
    return ok;
}

static void *work_with_pool(void *pool)
{
    static _Atomic int32_t next;
    bool ok = true;
    for (int round = 0; ok && round < ROUNDS; round++) {
        mongoc_client_t *own = mongoc_client_pool_pop(pool);
        ok = write_and_read(own, next++);
        mongoc_client_pool_push(pool, own);
    }
    return ok ? pool : NULL;
}

static void threads_share_a_small_pool(void **state)
{
    (void)state;
    mongoc_uri_t *parsed = mongoc_uri_new(text_of("%s?maxPoolSize=3", uri()));
    mongoc_client_pool_t *pool = mongoc_client_pool_new(parsed);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, work_with_pool, pool), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        void *result;
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_non_null(result);
    }
    assert_int_equal(count_in("log_busy_by_uid"), THREADS * ROUNDS);
    mongoc_client_pool_destroy(pool);
    mongoc_uri_destroy(parsed);
}

static void a_child_goes_on_after_fork(void **state)
{
    (void)state;
    assert_true(write_and_read(client, 0));
    const pid_t child = fork();
    if (child == 0) {
        _exit(write_and_read(mongoc_client_new(uri()), 1) ? 0 : 1);
    }
    int status;
    assert_true(write_and_read(client, 2));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(count_in("log_busy_by_uid"), 3);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, connect_to_empty_database, disconnect)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(a_handle_from_any_source_is_split), TEST(a_command_by_any_way_is_routed),
        TEST(newer_calls_are_routed_or_refused), TEST(names_may_be_chosen_at_run_time),
        TEST(a_change_stream_resumes),           TEST(threads_share_a_small_pool),
        TEST(a_child_goes_on_after_fork),        TEST(lifetimes_may_be_loose),
    };
    if (argc > 1) {
        cmocka_set_test_filter(argv[1]);
    }
    mongoc_init();
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mongoc_cleanup();
    return failures == 0 ? 0 : 1;
}
