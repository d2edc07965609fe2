/* Retries, error labels and time limits, which must hold for a call as a whole although the library
 * sends several commands for it. */
#include "base/clock.h"
#include "support/live.h"

#define INDEXED_SPLIT "key = uid\nbuckets = 16\nindex = uid\n"
#define DAILY_LOG_AND_QUERY "time_field = ts\nperiod = day\n" LOG_AND_QUERY

static void set_fail_point(mongoc_client_t *client, int times, const char *name, const char *fault)
{
    bson_error_t error;
    const bson_t *command = json("{'configureFailPoint': 'failCommand', 'mode': {'times': %d}, "
                                 "'data': {'failCommands': ['%s'], %s}}",
                                 times, name, fault);
    assert_ok(mongoc_client_command_simple(client, "admin", command, NULL, NULL, &error), error);
}

static int count_sent(const live_t *live, const char *name)
{
    int count = 0;
    for (size_t i = 0; item(live->commands, i); i++) {
        count += has(item(live->commands, i), name);
    }
    return count;
}

static void start_afresh(live_t *live, const char *layout)
{
    command_around(live, live->database, json("{'dropDatabase': 1}"));
    command_around(live, live->oracle_database, json("{'dropDatabase': 1}"));
    use_layout(live, layout);
}

/* ---- Retries ---- */

static void a_first_write_survives_one_retryable_error(void **state)
{
    live_t *live = *state;
    static const struct {
        const char *command;
        const char *fault;
    } CASES[] = {
        {"insert", "'errorCode': 10107, 'errorLabels': ['RetryableWriteError']"},
        {"findAndModify", "'errorCode': 189, 'errorLabels': ['RetryableWriteError']"},
        {"listCollections", "'errorCode': 10107"},
        {"create", "'closeConnection': true"},
        {"createIndexes", "'errorCode': 189"},
        {"createIndexes", "'writeConcernError': {'code': 91, 'errmsg': 'shutting down'}"},
    };
    const bson_t *insert =
        json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a', 'ts': %s}}", hours_ago(0));
    const char *reply = MONGOC_CHECK_VERSION(1, 28, 0) ? "{'insertedCount': 1, 'insertedId': 1}"
                                                       : "{'insertedCount': 1}";
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        start_afresh(live, DAILY_LOG_AND_QUERY);
        set_fail_point(live->client, 1, "insert", CASES[0].fault);
        expect_done(step_on_oracle(live, insert));
        set_fail_point(live->client, 1, CASES[i].command, CASES[i].fault);
        commands_forget(live);
        assert_json(part(expect_done(step_through(live, insert)), "reply"), reply);
        assert_true(count_sent(live, CASES[i].command) >= 2);
        expect_same(live, json("{'op': 'find', 'filter': {'uid': 'a'}}"));
    }
}

static void provisioning_gives_up_on_a_lasting_or_final_error(void **state)
{
    live_t *live = *state;
    static const struct {
        int code;
        int tries;
    } CASES[] = {{189, 3}, {11601, 1}, {8, 1}};
    use_layout(live, INDEXED_SPLIT);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        fail_next_commands(live, "createIndexes", 100, CASES[i].code);
        commands_forget(live);
        const bson_t *result =
            step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'a'}}"));
        assert_int_equal(number_at(result, "code"), CASES[i].code);
        assert_false(has(result, "reply.errorLabels"));
        assert_int_equal(count_sent(live, "createIndexes"), CASES[i].tries);
    }
}

/* ---- The caller's transaction ---- */

typedef struct {
    side_t side;
    const bson_t *steps;
    int runs;
} transaction_t;

static bool run_steps(mongoc_client_session_t *session, void *context, bson_t **reply,
                      bson_error_t *error)
{
    transaction_t *transaction = context;
    transaction->side.session = session;
    transaction->runs++;
    for (size_t i = 0; item(transaction->steps, i); i++) {
        const bson_t *result =
            transaction->side.run(&transaction->side, item(transaction->steps, i));
        if (!number_at(result, "ok")) {
            *reply = bson_copy(has(result, "reply") ? part(result, "reply") : blank());
            bson_set_error(error, (uint32_t)number_at(result, "domain"),
                           (uint32_t)number_at(result, "code"), "%s", string_at(result, "message"));
            return false;
        }
    }
    return true;
}

static side_t oracle_side(const live_t *live)
{
    return (side_t){run_on_driver, live->client, live->oracle_database, NULL, NULL};
}

static side_t library_side(const live_t *live)
{
    return (side_t){run_on_library, live->client, live->database, live->shard, NULL};
}

/* Commits the steps with the driver's helper, and returns how often the helper ran them. */
static int runs_to_commit(side_t side, const char *read_concern, const bson_t *steps)
{
    transaction_t transaction = {.side = side, .steps = steps};
    mongoc_client_session_t *session = mongoc_client_start_session(side.client, NULL, NULL);
    mongoc_transaction_opt_t *opts = mongoc_transaction_opts_new();
    mongoc_read_concern_t *concern = mongoc_read_concern_new();
    mongoc_read_concern_set_level(concern, read_concern);
    mongoc_transaction_opts_set_read_concern(opts, concern);
    bson_error_t error;
    const bool ok = mongoc_client_session_with_transaction(session, run_steps, opts, &transaction,
                                                           NULL, &error);
    mongoc_read_concern_destroy(concern);
    mongoc_transaction_opts_destroy(opts);
    mongoc_client_session_destroy(session);
    assert_ok(ok, error);
    return transaction.runs;
}

static void a_failure_beside_a_transaction_is_labelled_transient(void **state)
{
    live_t *live = *state;
    static const char *const FAULTS[] = {"'closeConnection': true", "'errorCode': 10107"};
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 'first', 'uid': 'a'}]");
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        const bson_t *steps = json("[{'op': 'insert_one', 'doc': {'_id': %zu, 'uid': 'a'}}]", i);
        set_fail_point(live->client, 1, "insert", FAULTS[i]);
        assert_int_equal(runs_to_commit(oracle_side(live), "local", steps), 2);
        /* The driver itself retries a read once. */
        set_fail_point(live->client, 2, "listCollections", FAULTS[i]);
        assert_int_equal(runs_to_commit(library_side(live), "local", steps), 2);
        expect_same(live, json("{'op': 'find', 'filter': {'uid': 'a'}}"));
    }
}

static void a_transaction_runs_at_most_twice_for_all_its_new_buckets(void **state)
{
    live_t *live = *state;
    static const struct {
        const char *layout;
        const char *read_concern;
        const char *validator;
    } CASES[] = {
        {INDEXED_SPLIT, "majority", NULL},
        {INDEXED_SPLIT LOG_AND_QUERY, "snapshot", NULL},
        {INDEXED_SPLIT, "local", "{'uid': {'$type': 'string'}}"},
    };
    bson_t *steps = blank();
    for (int i = 0; i < 40; i++) {
        push(steps, json("{'op': 'insert_one', 'doc': {'_id': %d, 'uid': 'u%d'}}", i, i));
    }
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        start_afresh(live, CASES[i].layout);
        if (CASES[i].validator) {
            expect_done(expect_same(
                live, json("{'op': 'command', 'doc': {'create': 'things', 'validator': %s}}",
                           CASES[i].validator)));
        }
        assert_int_equal(runs_to_commit(oracle_side(live), CASES[i].read_concern, steps), 1);
        assert_in_range(runs_to_commit(library_side(live), CASES[i].read_concern, steps), 1, 2);
        expect_same(live, json("{'op': 'find'}"));
        expect_clean(live);
    }
}

/* ---- maxTimeMS ---- */

/* Leaves a transaction open that has changed the document with `_id` 1 on both sides. */
static mongoc_client_session_t *hold_first_document(live_t *live)
{
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, NULL, NULL);
    assert_true(mongoc_client_session_start_transaction(session, NULL, NULL));
    side_t sides[] = {library_side(live), oracle_side(live)};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        sides[i].session = session;
        expect_done(sides[i].run(&sides[i], json("{'op': 'update_one', 'filter': {'_id': 1}, "
                                                 "'doc': {'$set': {'v': 100}}}")));
    }
    return session;
}

static void release_first_document(mongoc_client_session_t *session)
{
    assert_true(mongoc_client_session_abort_transaction(session, NULL));
    mongoc_client_session_destroy(session);
}

static void expect_timeouts_behind_a_transaction(live_t *live, const char *const *steps,
                                                 size_t count)
{
    mongoc_client_session_t *session = hold_first_document(live);
    for (size_t i = 0; i < count; i++) {
        assert_contains(json_text(expect_same(live, json("%s", steps[i]))), "\"code\" : 50");
    }
    release_first_document(session);
    expect_same(live, json("{'op': 'find'}"));
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_clean(live);
}

static void a_write_behind_a_transaction_ends_at_its_time_limit(void **state)
{
    live_t *live = *state;
    static const char *const WRITES[] = {
        "{'op': 'find_and_modify', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}}, "
        "'opts': {'maxTimeMS': 200}}",
        "{'op': 'command', 'doc': {'update': 'things', 'maxTimeMS': 200, "
        "'updates': [{'q': {'uid': 'u1'}, 'u': {'$set': {'uid': 'u2'}}}]}}",
        "{'op': 'delete_one', 'filter': {'_id': 1}, 'opts': {'maxTimeMS': 200}}",
    };
    static const char *const LAYOUTS[] = {LOG_AND_QUERY, PLAIN_SPLIT};
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        start_afresh(live, LAYOUTS[i]);
        insert_numbered(live, 8);
        expect_timeouts_behind_a_transaction(live, WRITES, COUNT_OF(WRITES));
    }
}

static void a_timeout_is_in_the_domain_of_the_first_error_api(void **state)
{
    live_t *live = *state;
    static const char *const WRITES[] = {
        "{'op': 'find_and_modify', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}}, "
        "'opts': {'maxTimeMS': 200}}",
        "{'op': 'delete_one', 'filter': {'_id': 1}, 'opts': {'maxTimeMS': 200}}",
    };
    mongoc_client_destroy(live->client);
    live->client = mongoc_client_new(live->uri);
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 8);
    expect_timeouts_behind_a_transaction(live, WRITES, COUNT_OF(WRITES));
}

static void ddl_behind_a_transaction_times_out_and_changes_nothing(void **state)
{
    live_t *live = *state;
    static const char *const COMMANDS[] = {
        "{'op': 'command', 'doc': {'drop': 'things', 'maxTimeMS': 200}}",
        "{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': 'v_1', 'maxTimeMS': 200}}",
        "{'op': 'command', 'doc': {'collMod': 'things', 'validator': {'w': 1}, 'maxTimeMS': 200}}",
        "{'op': 'command', 'doc': {'createIndexes': 'things', 'maxTimeMS': 200, "
        "'indexes': [{'key': {'w': 1}, 'name': 'w_1'}]}}",
    };
    use_layout(live, PLAIN_SPLIT LOG_AND_QUERY);
    insert_numbered(live, 8);
    const bson_t *create_index =
        json("{'op': 'command', 'doc': {'createIndexes': 'things', 'maxTimeMS': 20000, "
             "'indexes': [{'key': {'v': 1}, 'name': 'v_1'}]}}");
    expect_done(expect_same(live, create_index));
    mongoc_client_session_t *session = hold_first_document(live);
    expect_done(expect_same(live, create_index));
    release_first_document(session);
    expect_timeouts_behind_a_transaction(live, COMMANDS, COUNT_OF(COMMANDS));
    insert_all(live, "[{'_id': 'unvalidated', 'uid': 'u0'}]");
    expect_done(expect_same(live, json("{'op': 'command', 'doc': {'dropIndexes': 'things', "
                                       "'index': 'v_1', 'maxTimeMS': 60000}}")));
    expect_done(step_through(
        live, json("{'op': 'command', 'doc': {'drop': 'things', 'maxTimeMS': 60000}}")));
    assert_string_equal(collection_names(live), "appshard_layouts");
}

static void an_index_that_runs_out_of_time_is_taken_back(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 8);
    /* Each of the four buckets is within the limit, and all together are not. */
    set_fail_point(live->client, 4, "createIndexes", "'blockConnection': true, 'blockTimeMS': 300");
    const bson_t *result =
        step_through(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                                "[{'key': {'v': 1}, 'name': 'v_1'}], 'maxTimeMS': 800}}"));
    assert_int_equal(number_at(result, "code"), 50);
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_clean(live);
}

static void each_command_gets_the_time_that_is_left(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 8);
    set_fail_point(live->client, 1, "listCollections",
                   "'blockConnection': true, 'blockTimeMS': 100");
    commands_forget(live);
    clock_stop(false);
    expect_done(step_through(live, json("{'op': 'command', 'via': 'client', "
                                        "'doc': {'listCollections': 1, 'maxTimeMS': 60000}}")));
    assert_string_equal(commands_sent(live), "listCollections, find appshard_layouts");
    assert_in_range(number_at(live->commands, "0.maxTimeMS"), 1, 60000);
    assert_in_range(number_at(live->commands, "1.maxTimeMS"), 1, 59901);
}

static void the_steps_of_a_find_share_its_time_limit(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'big': 1}]");
    set_fail_point(live->client, 2, "find", "'blockConnection': true, 'blockTimeMS': 300");
    const bson_t *result = step_through(
        live, json("{'op': 'find', 'filter': {'uid': 'a'}, 'opts': {'maxTimeMS': 500}}"));
    assert_int_equal(number_at(result, "code"), 50);
}

static void the_callers_own_time_does_not_count_against_a_cursor(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 8);
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(
        live->things, blank(), json("{'maxTimeMS': 1000, 'batchSize': 2}"), NULL);
    int count = 0;
    for (const bson_t *doc; appshard_cursor_next(cursor, &doc); count++) {
        clock_step_milliseconds(200);
    }
    appshard_cursor_destroy(cursor);
    assert_int_equal(count, 8);
}

static void a_timeout_beside_a_transaction_aborts_it(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 8);
    side_t side = library_side(live);
    side.session = mongoc_client_start_session(live->client, NULL, NULL);
    assert_true(mongoc_client_session_start_transaction(side.session, NULL, NULL));
    expect_done(side.run(&side, json("{'op': 'delete_one', 'filter': {'_id': 1}}")));
    set_fail_point(live->client, 1, "listCollections",
                   "'blockConnection': true, 'blockTimeMS': 200");
    const bson_t *result = side.run(
        &side, json("{'op': 'insert_one', 'doc': {'uid': 'a'}, 'opts': {'maxTimeMS': 100}}"));
    assert_int_equal(number_at(result, "code"), 50);
    assert_false(mongoc_client_session_commit_transaction(side.session, NULL, NULL));
    mongoc_client_session_destroy(side.session);
    expect_same(live, json("{'op': 'find'}"));
}

static void outlast_limit_at_log_write(live_t *live, const char *name)
{
    (void)live;
    if (strcmp(name, "findAndModify") == 0) {
        clock_step_milliseconds(1100);
    }
}

static void rows_follow_the_log_after_the_time_is_up(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 8);
    live->before_command = outlast_limit_at_log_write;
    expect_done(expect_same(live, json("{'op': 'find_and_modify', 'filter': {'_id': 1}, 'doc': "
                                       "{'$set': {'uid': 'u2'}}, 'opts': {'maxTimeMS': 1000}}")));
    expect_same(live, json("{'op': 'find', 'filter': {'uid': 'u2'}}"));
}

static void invalid_limits_and_commands_are_the_servers_to_reject(void **state)
{
    live_t *live = *state;
    static const char *const LIMITS[] = {"0", "-1", "'soon'", "60000.5", "60000.0", "3000000000"};
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 8);
    for (size_t i = 0; i < COUNT_OF(LIMITS); i++) {
        expect_same(live, json("{'op': 'command', 'doc': {'findAndModify': 'things', 'query': "
                               "{'_id': 1}, 'update': {'$inc': {'v': 1}}, 'maxTimeMS': %s}}",
                               LIMITS[i]));
    }
    expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': [7], "
                           "'maxTimeMS': 60000}}"));
}

/* ---- wtimeout ---- */

static void a_call_waits_out_its_write_concern_only_once(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 8);
    set_fail_point(live->client, 1, "update",
                   "'writeConcernError': {'code': 64, 'errmsg': 'timed out', "
                   "'errInfo': {'wtimeout': true}}");
    commands_forget(live);
    const bson_t *result = step_through(
        live, json("{'op': 'bulk', 'opts': {'writeConcern': {'w': 'majority', 'wtimeout': 5000}}, "
                   "'steps': [{'op': 'update_one', 'filter': {'uid': 'u1'}, "
                   "'doc': {'$inc': {'v': 1}}}, {'op': 'update_one', 'filter': {'uid': 'u2'}, "
                   "'doc': {'$inc': {'v': 1}}}]}"));
    assert_int_equal(number_at(result, "code"), 64);
    assert_int_equal(number_at(result, "reply.nModified"), 2);
    assert_int_equal(count_sent(live, "update"), 2);
    const bson_t *last = item(live->commands, bson_count_keys(live->commands) - 1);
    assert_json(part(last, "writeConcern"), "{'w': 'majority', 'wtimeout': {'$numberLong': '1'}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_first_write_survives_one_retryable_error),
        ON_REPLICA_SET(provisioning_gives_up_on_a_lasting_or_final_error),
        ON_REPLICA_SET(a_failure_beside_a_transaction_is_labelled_transient),
        ON_REPLICA_SET(a_transaction_runs_at_most_twice_for_all_its_new_buckets),
        ON_REPLICA_SET(a_write_behind_a_transaction_ends_at_its_time_limit),
        ON_REPLICA_SET(a_timeout_is_in_the_domain_of_the_first_error_api),
        ON_REPLICA_SET(ddl_behind_a_transaction_times_out_and_changes_nothing),
        ON_STANDALONE(an_index_that_runs_out_of_time_is_taken_back),
        ON_STANDALONE(each_command_gets_the_time_that_is_left),
        ON_STANDALONE(the_steps_of_a_find_share_its_time_limit),
        ON_STANDALONE(the_callers_own_time_does_not_count_against_a_cursor),
        ON_REPLICA_SET(a_timeout_beside_a_transaction_aborts_it),
        ON_STANDALONE(rows_follow_the_log_after_the_time_is_up),
        ON_REPLICA_SET(invalid_limits_and_commands_are_the_servers_to_reject),
        ON_REPLICA_SET(a_call_waits_out_its_write_concern_only_once),
    };
    return RUN_LIVE_TESTS(tests);
}
