/* Writes in the settings that random histories do not reach. */
#include "support/live.h"

#include <pthread.h>

static const char *const BOTH_LAYOUTS[] = {PLAIN_SPLIT, LOG_AND_QUERY};

static void start_afresh(live_t *live, const char *layout)
{
    if (live->shard) {
        /* The oracle may have no collection, and MongoDB 6.0 calls its drop an error. */
        step_on_oracle(live, json("{'op': 'drop'}"));
        expect_done(step_through(live, json("{'op': 'drop'}")));
    }
    use_layout(live, layout);
}

static void a_transaction_covers_every_table_and_new_buckets(void **state)
{
    live_t *live = *state;
    for (size_t i = 0; i < COUNT_OF(BOTH_LAYOUTS); i++) {
        start_afresh(live, BOTH_LAYOUTS[i]);
        for (int commit = 0; commit < 2; commit++) {
            const bson_t *result = expect_same(
                live,
                json("{'op': 'transaction', 'commit': %d, "
                     "'steps': [{'op': 'insert_one', 'on': 'other', 'doc': {'_id': 1}}, "
                     "{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'a', 'v': 2}, "
                     "{'_id': 2, 'uid': 'b', 'v': 1}, {'_id': 3, 'uid': 'a', 'v': 3}]}, "
                     "{'op': 'update_one', 'filter': {'v': 1}, 'doc': {'$set': {'uid': 'c'}}}, "
                     "{'op': 'find', 'opts': {'sort': {'v': 1}}}, {'op': 'count_documents'}]}",
                     commit));
            assert_int_equal(number_at(result, "steps.4.count"), 3);
            assert_int_equal(
                number_at(expect_same(live, json("{'op': 'count_documents', "
                                                 "'filter': {'uid': {'$in': ['a', 'b', 'c']}}}")),
                          "count"),
                commit ? 3 : 0);
        }
        assert_true(has(step_around(live, json("{'op': 'list_indexes', 'on': '%s'}",
                                               i == 0 ? "things_003" : "things_by_uid_003")),
                        "docs.1"));
        expect_same(live, json("{'op': 'drop', 'on': 'other'}"));
    }
}

static bool insert_two(mongoc_client_session_t *session, void *context, bson_t **reply,
                       bson_error_t *error)
{
    bson_t *opts = blank();
    bson_t *answer = blank();
    const bson_t *docs[] = {json("{'uid': 'a'}"), json("{'uid': 'b'}")};
    assert_ok(mongoc_client_session_append(session, opts, error), *error);
    const bool ok = appshard_collection_insert_many(context, docs, 2, opts, answer, error);
    *reply = bson_copy(answer);
    return ok;
}

static void a_snapshot_transaction_retries_once_its_buckets_exist(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, NULL, NULL);
    mongoc_transaction_opt_t *opts = mongoc_transaction_opts_new();
    mongoc_read_concern_t *snapshot = mongoc_read_concern_new();
    mongoc_read_concern_set_level(snapshot, MONGOC_READ_CONCERN_LEVEL_SNAPSHOT);
    mongoc_transaction_opts_set_read_concern(opts, snapshot);
    assert_ok(mongoc_client_session_with_transaction(session, insert_two, opts, live->things, NULL,
                                                     &live->error),
              live->error);
    assert_int_equal(
        number_at(step_through(live, json("{'op': 'count_documents', 'on': 'things_by_uid'}")),
                  "count"),
        2);
    mongoc_read_concern_destroy(snapshot);
    mongoc_transaction_opts_destroy(opts);
    mongoc_client_session_destroy(session);
}

static void a_session_sees_the_time_of_the_librarys_transaction(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, NULL, NULL);
    const side_t side = {run_on_library, live->client, live->database, live->shard, session};
    const bson_t *before = command_around(live, "admin", json("{'ping': 1}"));
    expect_done(run_on_library(
        &side, json("{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$set': {'v': 1}}}")));
    uint32_t times[2][2];
    bson_iter_t time;
    assert_true(bson_iter_init_find(&time, before, "operationTime"));
    bson_iter_timestamp(&time, &times[0][0], &times[0][1]);
    mongoc_client_session_get_operation_time(session, &times[1][0], &times[1][1]);
    assert_true(times[1][0] > times[0][0] ||
                (times[1][0] == times[0][0] && times[1][1] > times[0][1]));
    mongoc_client_session_destroy(session);
}

static void concerns_and_preferences_reach_the_server(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    mongoc_read_concern_t *majority = mongoc_read_concern_new();
    mongoc_read_prefs_t *nearest = mongoc_read_prefs_new(MONGOC_READ_NEAREST);
    mongoc_write_concern_t *with_timeout = mongoc_write_concern_new();
    mongoc_read_concern_set_level(majority, MONGOC_READ_CONCERN_LEVEL_MAJORITY);
    mongoc_write_concern_set_wmajority(with_timeout, 4321);
    appshard_collection_set_read_concern(live->things, majority);
    appshard_collection_set_read_prefs(live->things, nearest);
    appshard_collection_set_write_concern(live->things, with_timeout);
    commands_forget(live);
    assert_int_equal(appshard_collection_count_documents(
                         live->things, json("{'uid': 'a', 'big': null}"), NULL, NULL, NULL, NULL),
                     1);
    assert_string_equal(commands_sent(live), "find things_by_uid_001, aggregate things");
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(string_at(item(live->commands, i), "readConcern.level"), "majority");
        assert_string_equal(string_at(item(live->commands, i), "$readPreference.mode"), "nearest");
    }
    commands_forget(live);
    assert_true(
        appshard_collection_insert_one(live->things, json("{'uid': 'a'}"), NULL, NULL, NULL));
    const bson_t *commit = item(live->commands, bson_count_keys(live->commands) - 1);
    assert_true(has(commit, "commitTransaction"));
    assert_int_equal(number_at(commit, "writeConcern.wtimeout"), 4321);
    commands_forget(live);
    assert_true(appshard_collection_delete_many(live->things, json("{}"), NULL, NULL, NULL));
    const bson_t *last = item(live->commands, bson_count_keys(live->commands) - 1);
    assert_true(has(last, "commitTransaction"));
    assert_int_equal(number_at(last, "writeConcern.wtimeout"), 4321);
    mongoc_write_concern_destroy(with_timeout);
    mongoc_read_prefs_destroy(nearest);
    mongoc_read_concern_destroy(majority);
}

static void unusual_write_concerns_answer_as_the_drivers(void **state)
{
    live_t *live = *state;
    static const char *const CONCERNS[] = {"{'w': 0}", "{'w': 5, 'wtimeout': 10}",
                                           "{'w': 0, 'j': true}", "7"};
    for (size_t i = 0; i < COUNT_OF(BOTH_LAYOUTS); i++) {
        start_afresh(live, BOTH_LAYOUTS[i]);
        for (size_t c = 0; c < COUNT_OF(CONCERNS); c++) {
            const char *opts = text_of("'opts': {'writeConcern': %s}", CONCERNS[c]);
            expect_same(live, json("{'op': 'insert_many', "
                                   "'docs': [{'_id': 1, 'uid': 'a'}, {'_id': 2, 'uid': 'b'}], %s}",
                                   opts));
            expect_same(live,
                        json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a'}, %s}", opts));
            expect_same(live, json("{'op': 'update_many', 'doc': {'$inc': {'v': 1}}, %s}", opts));
            expect_same(live, json("{'op': 'delete_one', 'filter': {'uid': 'b'}, %s}", opts));
            expect_same(live, json("{'op': 'find', 'filter': {'uid': {'$in': ['a', 'b']}}, "
                                   "'opts': {'projection': {'v': 1}}}"));
            expect_same(live, json("{'op': 'delete_many'}"));
        }
    }
}

static void a_validator_reaches_later_buckets(void **state)
{
    live_t *live = *state;
    for (size_t i = 0; i < COUNT_OF(BOTH_LAYOUTS); i++) {
        start_afresh(live, BOTH_LAYOUTS[i]);
        expect_done(expect_same(
            live, json("{'op': 'command', 'doc': {'create': 'things', 'validator': {'big': 1}}}")));
        assert_int_equal(
            number_at(expect_same(live, json("{'op': 'command', 'doc': {'create': 'things'}}")),
                      "code"),
            48);
        assert_int_equal(
            number_at(expect_same(live, json("{'op': 'insert_many', 'docs': [{'uid': 'a', "
                                             "'big': 1}, {'uid': 'b'}, {'uid': 'a', 'big': 1}]}")),
                      "code"),
            121);
        expect_done(expect_same(live, json("{'op': 'insert_one', 'doc': {'uid': 'b'}, "
                                           "'opts': {'bypassDocumentValidation': true}}")));
        expect_done(expect_same(
            live,
            json("{'op': 'command', 'doc': {'collMod': 'things', 'validator': {'big': 2}}}")));
        assert_int_equal(
            number_at(
                expect_same(live, json("{'op': 'insert_one', 'doc': {'uid': 'c', 'big': 1}}")),
                "code"),
            121);
        expect_same(live, json("{'op': 'find'}"));
    }
    expect_refusal(
        step_through(
            live,
            json("{'op': 'command', 'doc': {'create': 'things', 'capped': true, 'size': 4096}}")),
        APPSHARD_ERROR_REFUSED, "capped");
}

static void an_index_from_another_process_reaches_later_buckets(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    appshard_t *other = shard_with(live, PLAIN_SPLIT);
    const bson_t *unique = json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                "'indexes': [{'key': {'uid': 1}, 'name': 'u', 'unique': true}]}}");
    expect_done(run_on_library(&(side_t){run_on_library, live->client, live->database, other, NULL},
                               unique));
    appshard_destroy(other);
    step_on_oracle(live, unique);
    assert_int_equal(
        number_at(
            expect_same(
                live,
                json("{'op': 'insert_many', 'docs': [{'uid': 'b'}, {'uid': 'b'}, {'uid': 'c'}]}")),
            "code"),
        11000);
    expect_same(live, json("{'op': 'list_indexes'}"));
    /* The second drop finds no index of the program's, and must spare the layout's own. */
    for (int drops = 0; drops < 2; drops++) {
        expect_same(
            live, json("{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': {'uid': 1}}}"));
        assert_string_equal(
            string_at(step_around(live, json("{'op': 'list_indexes', 'on': 'things_002'}")),
                      "docs.1.name"),
            "appshard_uid_1");
    }
    expect_refusal(
        step_through(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                "'indexes': [{'key': {'v': 1}, 'name': 'v', 'unique': true}]}}")),
        APPSHARD_ERROR_REFUSED, "without \"uid\"");
}

static void a_rename_takes_every_table_along(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT "[collection old]\nnamespace = @.old*\n" PLAIN_SPLIT
                                 "[collection wide]\nnamespace = @.wide\nkey = uid\n");
    insert_all(live, "[{'_id': 1, 'uid': 'd'}, {'_id': 2, 'uid': 'b'}]");
    expect_done(
        step_through(live, json("{'op': 'insert_one', 'on': 'old1', 'doc': {'uid': 'c'}}")));
    assert_false(appshard_collection_rename(live->things, NULL, "wide", false, &live->error));
    assert_contains(live->error.message, "same layout");
    assert_false(appshard_collection_rename(live->things, NULL, "old1", false, &live->error));
    assert_int_equal(live->error.code, 48);
    assert_ok(appshard_collection_rename(live->things, NULL, "old1", true, &live->error),
              live->error);
    assert_string_equal(appshard_collection_get_name(live->things), "old1");
    assert_string_equal(collection_names(live), "appshard_layouts old1_000 old1_002");
    assert_int_equal(
        appshard_collection_count_documents(live->things, json("{}"), NULL, NULL, NULL, NULL), 2);
    assert_int_equal(
        number_at(expect_done(step_through(live, json("{'op': 'count_documents'}"))), "count"), 0);
    assert_true(appshard_collection_drop(live->things, NULL));

    use_layout(live, LOG_AND_QUERY);
    assert_false(appshard_collection_rename(live->things, NULL, "plain", false, &live->error));
    assert_int_equal(live->error.code, 26);
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a'}}")));
    assert_ok(appshard_collection_rename(live->things, NULL, "plain", false, &live->error),
              live->error);
    assert_string_equal(collection_names(live), "appshard_layouts plain");
    assert_false(appshard_collection_rename(live->things, NULL, "things", false, &live->error));
    assert_contains(live->error.message, "appshard adopt");
}

static const char *next_event(mongoc_change_stream_t *stream)
{
    const bson_t *event;
    for (int tries = 0; tries < 100; tries++) {
        if (mongoc_change_stream_next(stream, &event)) {
            return text_of("%s %s %" PRId64, string_at(event, "operationType"),
                           string_at(event, "ns.coll"), number_at(event, "documentKey._id"));
        }
    }
    return "nothing";
}

static void a_change_stream_has_the_logical_name_and_resumes(void **state)
{
    live_t *live = *state;
    for (size_t i = 0; i < COUNT_OF(BOTH_LAYOUTS); i++) {
        use_layout(live, BOTH_LAYOUTS[i]);
        const bson_t *pipeline = json("[{'$match': {'documentKey._id': {'$ne': 9}}}]");
        mongoc_change_stream_t *stream =
            appshard_collection_watch(live->things, pipeline, json("{'maxAwaitTimeMS': 100}"));
        insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
        step_around(live, json("{'op': 'insert_one', 'on': 'things_else', 'doc': {}}"));
        insert_all(live, "[{'_id': 9, 'uid': 'c'}, {'_id': 2, 'uid': 'b'}]");
        expect_same(live,
                    json("{'op': 'update_one', 'filter': {'_id': 2}, 'doc': {'$set': {'v': 1}}}"));
        assert_string_equal(next_event(stream), "insert things 1");
        const bson_t *resume = keep(
            BCON_NEW("resumeAfter", BCON_DOCUMENT(mongoc_change_stream_get_resume_token(stream)),
                     "maxAwaitTimeMS", BCON_INT32(100)));
        mongoc_change_stream_destroy(stream);
        stream = appshard_collection_watch(live->things, pipeline, resume);
        assert_string_equal(next_event(stream), "insert things 2");
        assert_string_equal(next_event(stream), "update things 2");
        expect_same(live, json("{'op': 'drop'}"));
        assert_string_equal(next_event(stream), "drop things 0");
        mongoc_change_stream_destroy(stream);
    }
}

static void an_update_of_many_goes_in_batches_and_changes_each_document_once(void **state)
{
    live_t *live = *state;
    bson_t *docs = blank();
    for (int i = 0; i < 1300; i++) {
        BSON_APPEND_DOCUMENT(docs, text_of("%d", i),
                             json("{'_id': %d, 'uid': %d, 'v': 0}", i, i % 2));
    }
    for (size_t i = 0; i < COUNT_OF(BOTH_LAYOUTS); i++) {
        start_afresh(live, BOTH_LAYOUTS[i]);
        expect_done(
            expect_same(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)))));
        expect_done(
            expect_same(live, json("{'op': 'update_many', 'doc': {'$inc': {'uid': 1, 'v': 1}}}")));
        expect_same(live, json("{'op': 'aggregate', "
                               "'pipeline': [{'$match': {'uid': {'$in': [0, 1, 2, 3]}}}, "
                               "{'$group': {'_id': '$uid', 'n': {'$sum': '$v'}}}]}"));
        assert_int_equal(
            number_at(expect_same(live, json("{'op': 'delete_many', 'filter': {'v': 1}}")),
                      "reply.deletedCount"),
            1300);
        expect_same(live, json("{'op': 'count_documents', 'filter': {'uid': {'$in': [1, 2]}}}"));
    }
}

static void a_bulk_operation_can_be_put_together_by_hand(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    appshard_t *second = shard_with(live, PLAIN_SPLIT);
    appshard_bulk_operation_t *bulk = appshard_bulk_operation_new(true);
    appshard_bulk_operation_set_let(bulk, json("{'k': 5}"));
    appshard_bulk_operation_insert(bulk, json("{'_id': 1, 'uid': 'a'}"));
    appshard_bulk_operation_update_one(bulk, json("{'uid': 'a'}"), json("[{'$set': {'v': '$$k'}}]"),
                                       false);
    assert_int_equal(appshard_bulk_operation_execute(bulk, NULL, &live->error), 0);
    assert_contains(live->error.message, "requires a client");
    appshard_bulk_operation_set_client(bulk, live->client);
    appshard_bulk_operation_set_database(bulk, live->database);
    appshard_bulk_operation_set_collection(bulk, STEP_COLLECTION);
    assert_int_equal(appshard_bulk_operation_execute(bulk, NULL, &live->error), 0);
    assert_contains(live->error.message, "appshard_bulk_operation_set_shard");
    appshard_destroy(second);
    assert_ok(appshard_bulk_operation_execute(bulk, NULL, &live->error), live->error);
    assert_int_not_equal(appshard_bulk_operation_get_server_id(bulk), 0);
    appshard_bulk_operation_destroy(bulk);
    assert_json(stored_in(live, "things_001"), "[{'_id': 1, 'uid': 'a', 'v': 5}]");
}

enum { THREADS = 6, ROUNDS = 25 };

typedef struct {
    const live_t *live;
    mongoc_client_pool_t *pool;
    int number;
    int failures;
} worker_t;

static void *write_and_read_in_thread(void *argument)
{
    worker_t *worker = argument;
    for (int round = 0; round < ROUNDS; round++) {
        const side_t side = {run_on_library, mongoc_client_pool_pop(worker->pool),
                             worker->live->database, worker->live->shard, NULL};
        const bson_t *steps[] = {json("{'op': 'insert_one', 'doc': {'uid': %d, 'v': 1}}",
                                      worker->number * ROUNDS + round),
                                 json("{'op': 'update_one', 'filter': {'_id': 0}, "
                                      "'doc': {'$inc': {'v': 1}}, 'opts': {'upsert': true}}"),
                                 json("{'op': 'find', 'opts': {'batchSize': 20}}")};
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            worker->failures += number_at(run_on_library(&side, steps[i]), "ok") ? 0 : 1;
        }
        mongoc_client_pool_push(worker->pool, side.client);
        json_release();
    }
    return NULL;
}

/* The pool has fewer clients than there are threads, so a call that took a second client from it
 * would hang. */
static void threads_share_one_router(void **state)
{
    live_t *live = *state;
    mongoc_uri_t *uri = mongoc_uri_new(live->uri);
    mongoc_client_pool_t *pool = mongoc_client_pool_new(uri);
    mongoc_client_pool_max_size(pool, THREADS / 2);
    for (size_t i = 0; i < COUNT_OF(BOTH_LAYOUTS); i++) {
        start_afresh(live, BOTH_LAYOUTS[i]);
        worker_t workers[THREADS];
        pthread_t threads[THREADS];
        for (int t = 0; t < THREADS; t++) {
            workers[t] = (worker_t){live, pool, t, 0};
            assert_int_equal(
                pthread_create(&threads[t], NULL, write_and_read_in_thread, &workers[t]), 0);
        }
        int failures = 0;
        for (int t = 0; t < THREADS; t++) {
            pthread_join(threads[t], NULL);
            failures += workers[t].failures;
        }
        assert_int_equal(failures, 0);
        const bson_t *sum =
            step_through(live, json("{'op': 'aggregate', 'on': '%s', "
                                    "'pipeline': [{'$group': {'_id': 1, 'v': {'$sum': '$v'}}}]}",
                                    i == 0 ? "things" : "things_by_uid"));
        assert_int_equal(number_at(sum, "docs.0.v"), 2 * THREADS * ROUNDS);
    }
    mongoc_client_pool_destroy(pool);
    mongoc_uri_destroy(uri);
}

static void a_document_without_a_place_holds_up_no_other_row(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 3);
    expect_done(step_around(
        live, json("{'op': 'update_one', 'filter': {'_id': 0}, 'doc': {'$set': {'uid': ['a']}}}")));
    expect_refusal(step_through(live, json("{'op': 'update_many', 'doc': {'$inc': {'v': 10}}}")),
                   APPSHARD_ERROR_BEHIND, "has no place");
    assert_json(stored_in(live, "things_by_uid_002"), "[{'_id': 1, 'uid': 'u1', 'v': 11}]");
    assert_json(stored_in(live, "things_by_uid_003"), "[{'_id': 2, 'uid': 'u2', 'v': 12}]");
}

static void a_move_is_predicted_however_it_comes_about(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = k\nbounds = \"m\"\ntime_field = ts\nperiod = day\n");
    insert_all(live, "[{'_id': 1}, {'_id': 2, 'k': {'x': 0}}]");
    expect_refusal(
        step_through(
            live, json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'k.x': 1}}}")),
        APPSHARD_ERROR_REFUSED, "replica set");
    expect_done(expect_same(
        live, json("{'op': 'update_one', 'filter': {'_id': 2}, 'doc': {'$inc': {'k.x': 1}}}")));
    expect_done(expect_same(live, json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': "
                                       "{'$currentDate': {'ts': {'$type': 'timestamp'}}}}")));
    expect_clean(live);
}

static void a_change_whose_rows_failed_cannot_be_committed(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 1);
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, NULL, NULL);
    bson_t *opts = blank();
    assert_true(mongoc_client_session_start_transaction(session, NULL, NULL));
    assert_true(mongoc_client_session_append(session, opts, NULL));
    fail_next_commands(live, "listCollections", 1, 13);
    assert_false(appshard_collection_update_one(live->things, json("{'_id': 0}"),
                                                json("{'$set': {'uid': 'u1'}}"), opts, NULL, NULL));
    assert_false(mongoc_client_session_commit_transaction(session, NULL, NULL));
    mongoc_client_session_destroy(session);
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
}

static void a_removed_document_is_given_though_its_row_is_behind(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 2);
    fail_next_commands(live, "delete", 3, 8);
    bson_t *reply = blank();
    assert_false(appshard_collection_find_and_modify(live->things, json("{'_id': 1}"), NULL, NULL,
                                                     NULL, true, false, false, reply,
                                                     &live->error));
    assert_int_equal(live->error.code, APPSHARD_ERROR_BEHIND);
    assert_json(part(reply, "value"), "{'_id': 1, 'uid': 'u1', 'v': 1}");
}

static void a_second_execution_of_a_bulk_stores_nothing_twice(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    appshard_bulk_operation_t *bulk =
        appshard_collection_create_bulk_operation_with_opts(live->things, NULL);
    appshard_bulk_operation_insert(bulk, json("{'uid': 'a'}"));
    assert_true(appshard_bulk_operation_execute(bulk, NULL, NULL));
    assert_false(appshard_bulk_operation_execute(bulk, NULL, &live->error));
    assert_int_equal(live->error.code, 11000);
    appshard_bulk_operation_destroy(bulk);
    assert_int_equal(count_of(live, "things"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_transaction_covers_every_table_and_new_buckets),
        ON_REPLICA_SET(a_snapshot_transaction_retries_once_its_buckets_exist),
        ON_REPLICA_SET(a_session_sees_the_time_of_the_librarys_transaction),
        ON_REPLICA_SET(concerns_and_preferences_reach_the_server),
        ON_REPLICA_SET(unusual_write_concerns_answer_as_the_drivers),
        ON_BOTH(a_validator_reaches_later_buckets),
        ON_BOTH(an_index_from_another_process_reaches_later_buckets),
        ON_BOTH(a_rename_takes_every_table_along),
        ON_REPLICA_SET(a_change_stream_has_the_logical_name_and_resumes),
        ON_REPLICA_SET(an_update_of_many_goes_in_batches_and_changes_each_document_once),
        ON_STANDALONE(a_bulk_operation_can_be_put_together_by_hand),
        ON_BOTH(threads_share_one_router),
        ON_STANDALONE(a_document_without_a_place_holds_up_no_other_row),
        ON_STANDALONE(a_move_is_predicted_however_it_comes_about),
        ON_REPLICA_SET(a_change_whose_rows_failed_cannot_be_committed),
        ON_STANDALONE(a_removed_document_is_given_though_its_row_is_behind),
        ON_STANDALONE(a_second_execution_of_a_bulk_stores_nothing_twice),
    };
    return RUN_LIVE_TESTS(tests);
}
