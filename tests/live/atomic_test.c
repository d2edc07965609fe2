/* Where transactions work, a write changes the log and its rows together, or neither. */
#include "support/rival.h"

#define UNIQUE_ID PLAIN_SPLIT "[query things.by_id]\nkey = _id\nbuckets = 2\nfields = uid\n"
#define TWO_ARRAYS "{'_id': 2, 'uid': 'a', 'v': [1], 'w': [1]}"

static const char COVERING_LAYOUT[] =
    "[query things.by_uid]\nkey = uid\nbuckets = 4\nfields = uid, v, w\nindex = uid, v, w\n";

static side_t rival;

static void expect_rows_equal_log(live_t *live)
{
    const bson_t *log = step_through(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
    const bson_t *rows = step_through(
        live, json("{'op': 'find', 'on': 'things_by_uid', 'opts': {'sort': {'_id': 1}}}"));
    assert_string_equal(json_text(part(rows, "docs")), json_text(part(log, "docs")));
}

static void run_step(const side_t *side, const void *step)
{
    run_on_library(side, step);
}

static void a_killed_insert_stores_all_or_nothing(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    const bson_t *insert = json("{'op': 'insert_many', 'docs': [{'uid': 'a'}, {'uid': 'b'}]}");
    int position = 1;
    for (; dies_before_command(live, position, run_step, insert); position++) {
        expect_rows_equal_log(live);
    }
    assert_true(position > 3);
    assert_int_equal(count_of(live, "things_by_uid"), 2);
}

static void change_what_is_visible(live_t *live, const char *command)
{
    (void)live;
    (void)command;
    const bson_t *seen =
        rival_step(&rival, json("{'op': 'count_documents', 'filter': {'_id': 1}}"));
    if (number_at(seen, "count") == 1) {
        const bson_t *update = rival_step(
            &rival,
            json("{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$inc': {'v': 1}}}"));
        assert_int_equal(number_at(update, "reply.matchedCount"), 1);
    }
}

static void a_visible_document_can_be_changed_by_its_key(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    rival = rival_open(live, LOG_AND_QUERY);
    live->before_command = change_what_is_visible;
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a'}}")));
    live->before_command = NULL;
    change_what_is_visible(live, "");
    assert_int_equal(number_at(stored_in(live, "things"), "0.v"), 1);
    rival_close(&rival);
}

static void an_insert_is_three_commands(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    const char *expected = has_bulk_write(live)
                               ? "bulkWrite, commitTransaction"
                               : "insert things, insert things_by_uid_001, commitTransaction";
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    commands_forget(live);
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'a'}}")));
    assert_string_equal(commands_sent(live), expected);
}

static void a_document_whose_row_no_index_takes_is_rejected_alone(void **state)
{
    live_t *live = *state;
    use_layout(live, COVERING_LAYOUT);
    expect_done(
        step_on_oracle(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                  "'indexes': [{'key': {'v': 1, 'w': 1}, 'name': 'i'}]}}")));
    for (int ordered = 0; ordered < 2; ordered++) {
        const bson_t *result = expect_same(
            live, json("{'op': 'insert_many', 'opts': {'ordered': %s}, 'docs': [{'_id': 1, 'uid': "
                       "'d'}, " TWO_ARRAYS ", {'_id': 3, 'uid': 'b'}, {'_id': 4, 'uid': 'c'}]}",
                       ordered ? "true" : "false"));
        assert_int_equal(number_at(result, "reply.insertedCount"), ordered ? 1 : 3);
        expect_rows_equal_log(live);
        expect_same(live, json("{'op': 'delete_many'}"));
    }
}

static void rejections_keep_the_rest_of_a_batch(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 200);
    bson_t *docs = blank();
    for (int i = 0; i < 300; i++) {
        BSON_APPEND_DOCUMENT(docs, text_of("%d", i),
                             json("{'_id': %d, 'uid': 'u%d'}", i * 7 % 290, i));
    }
    commands_forget(live);
    const bson_t *insert = keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs), "opts", "{",
                                         "ordered", BCON_BOOL(false), "}"));
    assert_int_equal(number_at(expect_same(live, insert), "reply.insertedCount"), 90);
    /* Two hundred duplicates must not cost a transaction each. */
    assert_in_range(bson_count_keys(live->commands), 1, 80);
    expect_rows_equal_log(live);
}

static void a_row_without_a_document_does_not_reject_an_insert(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 0, 'uid': 'a'}]");
    expect_done(step_around(live, json("{'op': 'insert_one', 'on': 'things_by_uid_001', "
                                       "'doc': {'_id': 1, 'uid': 'a', 'v': 'old'}}")));
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'v': 1}, {'_id': 2, 'uid': 'b'}]");
    expect_rows_equal_log(live);
}

static void a_table_keyed_on_the_id_keeps_it_unique_in_a_split_log(void **state)
{
    live_t *live = *state;
    use_layout(live, "atomic_inserts = no\n" UNIQUE_ID);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    const bson_t *result =
        expect_same(live, json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'b'}}"));
    assert_int_equal(number_at(result, "code"), 11000);
    expect_same(live, json("{'op': 'insert_many', 'opts': {'ordered': false}, 'docs': [{'_id': 2, "
                           "'uid': 'd'}, {'_id': 2, 'uid': 'a'}, {'_id': 3, 'uid': 'b'}]}"));
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
    expect_clean(live);
}

static void a_transaction_whose_row_failed_cannot_commit(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 0, 'uid': 'a'}]");
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, NULL, NULL);
    const side_t side = {run_on_library, live->client, live->database, live->shard, session};
    assert_true(mongoc_client_session_start_transaction(session, NULL, NULL));
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, 'data': "
                        "{'failCommands': ['insert'], 'errorCode': 8, "
                        "'namespace': '%s.things_by_uid_001'}}",
                        live->database));
    const bson_t *result =
        run_on_library(&side, json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a'}}"));
    assert_int_equal(number_at(result, "code"), 8);
    assert_false(mongoc_client_session_commit_transaction(session, NULL, NULL));
    mongoc_client_session_destroy(session);
    assert_int_equal(count_of(live, "things"), 1);
}

static void write_two_atomically(const side_t *side, const void *context)
{
    (void)context;
    appshard_collection_t *things =
        appshard_get_collection(side->shard, side->client, side->database, STEP_COLLECTION);
    appshard_writer_t *writer = appshard_writer_new(things, NULL, json("{'atomic': true}"), NULL);
    appshard_writer_add(writer, json("{'uid': 'a'}"), 0, NULL);
    appshard_writer_add(writer, json("{'uid': 'b'}"), 0, NULL);
    appshard_writer_destroy(writer);
    appshard_collection_destroy(things);
}

static void a_killed_atomic_writer_stores_all_or_nothing(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    int position = 1;
    for (; dies_before_command(live, position, write_two_atomically, NULL); position++) {
        expect_rows_equal_log(live);
    }
    assert_true(position > 3);
    assert_int_equal(count_of(live, "things_by_uid"), 2);
}

static void large_documents_are_changed_in_small_transactions(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    for (int i = 0; i < 30; i++) {
        expect_done(step_through(
            live, json("{'op': 'insert_one', 'doc': {'uid': 'a', 'big': '%0400000d'}}", 0)));
    }
    commands_forget(live);
    const bson_t *result =
        step_through(live, json("{'op': 'update_many', 'doc': {'$set': {'v': 1}}}"));
    assert_int_equal(number_at(result, "reply.modifiedCount"), 30);
    int commits = 0;
    for (size_t i = 0; item(live->commands, i); i++) {
        commits += has(item(live->commands, i), "commitTransaction") ? 1 : 0;
    }
    assert_int_equal(commits, 2);
}

static void a_mirror_of_the_change_stream_keeps_a_moved_document(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    mongoc_change_stream_t *stream = appshard_collection_watch(live->things, blank(), NULL);
    expect_same(live,
                json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'uid': 'b'}}}"));
    const char *events = "";
    for (int seen = 0, waits = 0; seen < 3 && waits < 30;) {
        const bson_t *event;
        if (mongoc_change_stream_next(stream, &event)) {
            events = text_of("%s %s", events, string_at(event, "operationType"));
            seen++;
        } else {
            waits++;
        }
    }
    mongoc_change_stream_destroy(stream);
    assert_string_equal(events, " update delete insert");
}

/* The limit ends a wait that would otherwise last until the server aborts the transaction. */
static void a_transaction_does_not_wait_for_its_own_read_of_an_absent_bucket(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT LOG_AND_QUERY);
    static const char *const UPDATES[] = {
        "'q': {'uid': 'a'}, 'u': {'$set': {'v': 1}}, 'upsert': true",
        "'q': {'_id': 1}, 'u': {'$set': {'uid': 'b'}}, 'upsert': true",
        "'q': {'_id': {'$in': [1, 2]}}, 'u': {'$set': {'uid': 'c'}}, 'multi': true"};
    for (size_t i = 0; i < COUNT_OF(UPDATES); i++) {
        const bson_t *result =
            step_through(live, json("{'op': 'command', 'doc': {'update': 'things', "
                                    "'maxTimeMS': 20000, 'updates': [{%s}]}}",
                                    UPDATES[i]));
        assert_int_equal(number_at(result, "reply.n"), 1);
    }
    expect_clean(live);
}

static void a_callers_transaction_does_not_wait_for_its_own_read_either(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    /* A transaction cannot make a collection that has options. */
    expect_done(step_through(live, json("{'op': 'command', 'doc': {'create': 'things', "
                                        "'validator': {'bad': {'$exists': false}}}}")));
    const bson_t *transaction =
        json("{'op': 'transaction', 'commit': true, 'steps': [{'op': 'find', 'filter': {'uid': "
             "'a'}}, {'op': 'command', 'doc': {'insert': 'things', 'documents': [{'uid': 'a'}], "
             "'maxTimeMS': 20000}}]}");
    assert_non_null(
        strstr(json_text(step_through(live, transaction)), "TransientTransactionError"));
    expect_done(step_through(live, transaction));
    assert_int_equal(count_of(live, "things"), 1);
    expect_clean(live);
}

/* The server gives this answer to the driver's second commit when the first lost its connection. */
static void a_commit_that_keeps_getting_lost_fails_the_call_soon(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': {'times': 6}, 'data': "
                        "{'failCommands': ['commitTransaction'], 'errorCode': 251}}"));
    const bson_t *inserted = step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'a'}}"));
    assert_int_equal(number_at(inserted, "code"), 251);
    assert_int_equal(count_of(live, "things"), 1);
    /* The fail point has left the transactions open. */
    (void)mongoc_client_command_simple(live->client, "admin", json("{'killAllSessions': []}"), NULL,
                                       NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_callers_transaction_does_not_wait_for_its_own_read_either),
        ON_REPLICA_SET(a_transaction_does_not_wait_for_its_own_read_of_an_absent_bucket),
        ON_REPLICA_SET(a_killed_insert_stores_all_or_nothing),
        ON_REPLICA_SET(a_visible_document_can_be_changed_by_its_key),
        ON_REPLICA_SET(an_insert_is_three_commands),
        ON_REPLICA_SET(a_commit_that_keeps_getting_lost_fails_the_call_soon),
        ON_BOTH(a_document_whose_row_no_index_takes_is_rejected_alone),
        ON_BOTH(rejections_keep_the_rest_of_a_batch),
        ON_BOTH(a_row_without_a_document_does_not_reject_an_insert),
        ON_REPLICA_SET(a_table_keyed_on_the_id_keeps_it_unique_in_a_split_log),
        ON_REPLICA_SET(a_transaction_whose_row_failed_cannot_commit),
        ON_REPLICA_SET(a_killed_atomic_writer_stores_all_or_nothing),
        ON_REPLICA_SET(large_documents_are_changed_in_small_transactions),
        ON_REPLICA_SET(a_mirror_of_the_change_stream_keeps_a_moved_document),
    };
    return RUN_LIVE_TESTS(tests);
}
