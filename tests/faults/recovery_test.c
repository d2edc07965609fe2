/* Where the log goes first, the next writer finishes what another has left undone. */
#include "base/clock.h"
#include "support/rival.h"

#include <unistd.h>

#define LOG_FIRST "atomic_inserts = no\n" LOG_AND_QUERY
#define ANY_WRITE "{'op': 'delete_one', 'filter': {'_id': 'none'}}"

static const char *const WRITES[] = {
    "{'op': 'insert_many', 'docs': [{'uid': 'c'}, {'_id': 3, 'uid': 'd'}]}",
    "{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$set': {'uid': 'd'}}}",
    "{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}",
    "{'op': 'delete_many'}",
    "{'op': 'update_one', 'filter': {'uid': 'c'}, 'doc': {'$set': {'v': 1}}, "
    "'opts': {'upsert': true}}",
    "{'op': 'update_one', 'filter': {'uid': 'd'}, 'doc': [{'$set': {'v': '$uid'}}], "
    "'opts': {'upsert': true}}",
};

static const char *documents_in(live_t *live, const char *collection)
{
    const bson_t *found = step_through(
        live, json("{'op': 'find', 'on': '%s', 'opts': {'sort': {'_id': 1}}}", collection));
    return json_text(part(expect_done(found), "docs"));
}

static int64_t unfinished(live_t *live)
{
    return number_at(run_job(live, appshard_admin_status, "{}"), "unfinished_documents");
}

static void write_as_new_process(live_t *live, const char *layout)
{
    const side_t next = rival_open(live, layout);
    expect_done(rival_step(&next, json(ANY_WRITE)));
    rival_close(&next);
}

/* Returns after how many of the deaths the rows were behind. */
static int kill_at_each_command(live_t *live, const char *layout,
                                void (*work)(const side_t *side, const void *context),
                                const void *context)
{
    int behind = 0;
    bool died = true;
    for (int position = 1; died; position++) {
        expect_done(step_through(live, json("{'op': 'delete_many'}")));
        expect_done(
            step_through(live, json("{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'a'}, "
                                    "{'_id': 2, 'uid': 'b'}]}")));
        died = dies_before_command(live, position, work, context);
        const bool differs =
            strcmp(documents_in(live, "things"), documents_in(live, "things_by_uid")) != 0;
        assert_int_equal(unfinished(live) > 0, differs);
        behind += differs ? 1 : 0;
        write_as_new_process(live, layout);
        assert_string_equal(documents_in(live, "things_by_uid"), documents_in(live, "things"));
        assert_int_equal(unfinished(live), 0);
        /* An upsert's lock would hold the next round up until it has expired. */
        expect_done(step_around(live, json("{'op': 'delete_many', 'on': 'appshard_layouts', "
                                           "'filter': {'_id.collection': 'things'}}")));
    }
    return behind;
}

static void run_step(const side_t *side, const void *step)
{
    run_on_library(side, step);
}

static void the_next_process_finishes_a_killed_write(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_FIRST);
    run_job(live, appshard_admin_init, "{}");
    /* Where transactions work, only an insert can go log first. */
    const size_t count = is_standalone(live) ? COUNT_OF(WRITES) : 1;
    for (size_t i = 0; i < count; i++) {
        assert_true(kill_at_each_command(live, LOG_FIRST, run_step, json("%s", WRITES[i])) > 0);
    }
}

static void stream_documents(const side_t *side, const void *context)
{
    (void)context;
    appshard_collection_t *things =
        appshard_get_collection(side->shard, side->client, side->database, STEP_COLLECTION);
    appshard_writer_t *writer = appshard_writer_new(things, NULL, NULL, NULL);
    for (int i = 0; i < 20; i++) {
        appshard_writer_add(writer, json("{'uid': 'u%d'}", i), 0, NULL);
    }
    appshard_writer_destroy(writer);
    appshard_collection_destroy(things);
}

static void the_next_process_finishes_a_killed_streaming_writer(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    assert_true(kill_at_each_command(live, PLAIN_SPLIT LOG_AND_QUERY, stream_documents, NULL) > 0);
}

static void a_running_process_finishes_a_killed_write(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_FIRST);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    const bson_t *insert = json("{'op': 'insert_one', 'doc': {'uid': 'a'}}");
    for (int position = 1; count_of(live, "things") == 1; position++) {
        assert_true(dies_before_command(live, position, run_step, insert));
    }
    assert_int_equal(count_of(live, "things_by_uid"), 1);
    /* An intent's age goes by the server's clock, which a test cannot step. */
    expect_done(step_around(live, json("{'op': 'update_many', 'on': 'appshard_layouts', 'filter': "
                                       "{'_id.intent': {'$exists': true}}, 'doc': [{'$set': {'at': "
                                       "{'$subtract': ['$at', 6000]}}}]}")));
    expect_done(step_through(live, json(ANY_WRITE)));
    assert_int_equal(count_of(live, "things_by_uid"), 1);
    clock_step_milliseconds(20000);
    expect_done(step_through(live, json(ANY_WRITE)));
    assert_int_equal(count_of(live, "things_by_uid"), 2);
}

static void an_insert_is_four_commands(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_FIRST);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    for (int i = 0; i < 3; i++) {
        commands_forget(live);
        expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'a'}}")));
        assert_string_equal(commands_sent(live), "update appshard_layouts, insert things, "
                                                 "insert things_by_uid_001, find things");
    }
    /* The record, and the one intent that every insert has used in turn. */
    assert_int_equal(bson_count_keys(stored_in(live, "appshard_layouts")), 2);
    expect_same(live, json("{'op': 'drop'}"));
    assert_int_equal(bson_count_keys(stored_in(live, "appshard_layouts")), 0);
}

static const bson_t *insert_one_for_each_bucket(live_t *live)
{
    return step_through(live, json("{'op': 'insert_many', 'docs': [{'uid': 'a'}, {'uid': 'b'}, "
                                   "{'uid': 'c'}, {'uid': 'd'}]}"));
}

static void a_failing_bucket_holds_up_no_other(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_FIRST);
    run_job(live, appshard_admin_init, "{}");
    if (server_major_version(live) >= 8) {
        print_message("Skipped, because a fail point cannot fail one collection of a bulkWrite.\n");
        skip();
    }
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': 'alwaysOn', 'data': "
                        "{'failCommands': ['insert', 'update'], 'errorCode': 14031, "
                        "'namespace': '%s.things_by_uid_001'}}",
                        live->database));
    for (int i = 0; i < 5; i++) {
        expect_refusal(insert_one_for_each_bucket(live), APPSHARD_ERROR_BEHIND, "stored");
    }
    assert_int_equal(count_of(live, "things_by_uid"), 15);
    assert_int_equal(unfinished(live), 5);
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'b'}}")));
    command_around(live, "admin", json("{'configureFailPoint': 'failCommand', 'mode': 'off'}"));
    write_as_new_process(live, LOG_FIRST);
    assert_int_equal(count_of(live, "things_by_uid"), 21);
    expect_clean(live);
}

static void repair_and_delete_before_the_rows(live_t *live, const char *command)
{
    const bson_t *last = item(live->commands, bson_count_keys(live->commands) - 1);
    const char *collection = string_at(last, "insert");
    if (strcmp(command, "bulkWrite") != 0 && !(collection && strstr(collection, "by_uid"))) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, LOG_AND_QUERY);
    appshard_collection_t *things =
        appshard_get_collection(rival.shard, rival.client, live->database, STEP_COLLECTION);
    assert_ok(appshard_admin_repair(things, NULL, NULL, NULL, &live->error), live->error);
    /* Any row that stayed would be a duplicate for the writer, which then reads the log again. */
    const bson_t *deleted = rival_step(&rival, json("{'op': 'delete_many'}"));
    assert_int_equal(number_at(deleted, "reply.deletedCount"), 20);
    appshard_collection_destroy(things);
    rival_close(&rival);
}

static void a_held_row_is_not_written_after_its_document_was_deleted(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    live->before_command = repair_and_delete_before_the_rows;
    stream_documents(&(side_t){run_on_library, live->client, live->database, live->shard, NULL},
                     NULL);
    assert_int_equal(count_of(live, "things"), 0);
    assert_int_equal(count_of(live, "things_by_uid"), 0);
}

/* The first commit goes through, though its reply asks for a retry. Each retry then fails. */
static void fail_repeated_commits(live_t *live, const char *command)
{
    static int commits;
    if (strcmp(command, "commitTransaction") != 0 || ++commits != 2) {
        return;
    }
    mongoc_client_t *admin = mongoc_client_new(live->uri);
    assert_true(mongoc_client_command_simple(
        admin, "admin",
        json("{'configureFailPoint': 'failCommand', 'mode': 'alwaysOn', "
             "'data': {'failCommands': ['commitTransaction'], 'errorCode': 50}}"),
        NULL, NULL, NULL));
    mongoc_client_destroy(admin);
}

static void the_rows_follow_a_commit_whose_result_is_unknown(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    appshard_writer_t *writer = appshard_writer_new(live->things, NULL, NULL, NULL);
    assert_true(appshard_writer_add(writer, json("{'uid': 'a'}"), 0, NULL));
    assert_true(appshard_writer_add(writer, json("{'uid': 'b'}"), 0, NULL));
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, 'data': "
                        "{'failCommands': ['commitTransaction'], 'errorLabels': "
                        "['RetryableWriteError'], 'writeConcernError': {'code': 189, "
                        "'errmsg': 'stepped down'}}}"));
    live->before_command = fail_repeated_commits;
    assert_false(appshard_writer_flush(writer, NULL, NULL));
    live->before_command = NULL;
    appshard_writer_destroy(writer);
    command_around(live, "admin", json("{'configureFailPoint': 'failCommand', 'mode': 'off'}"));
    assert_int_equal(count_of(live, "things"), 2);
    assert_int_equal(count_of(live, "things_by_uid"), 2);
}

static void an_id_that_cannot_be_stored_does_not_stop_recovery(void **state)
{
    live_t *live = *state;
    static const char *const IDS[] = {"{'$undefined': true}", "{'$nonsense': 1}"};
    for (size_t i = 0; i < COUNT_OF(IDS); i++) {
        use_layout(live, LOG_FIRST);
        const bson_t *result =
            step_through(live, json("{'op': 'command', 'doc': {'insert': 'things', "
                                    "'documents': [{'_id': %s, 'uid': 'a'}]}}",
                                    IDS[i]));
        assert_true(has(result, "reply.writeErrors.0"));
        assert_int_equal(
            number_at(run_job(live, appshard_admin_status, "{}"), "unfinished_documents"), 0);
    }
}

static void an_upsert_that_fails_after_it_is_stored_gets_its_row(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    const bson_t *result = step_through(
        live, json("{'op': 'command', 'doc': {'findAndModify': 'things', 'query': {'uid': 'a'}, "
                   "'update': {'$set': {'v': 0}}, 'upsert': true, 'new': true, "
                   "'fields': {'x': {'$divide': [1, '$v']}}}}"));
    assert_false(number_at(result, "ok"));
    expect_clean(live);
}

/* Rows that did not reach a majority may be rolled back, and only the intent would then tell. */
static void an_intent_stays_after_a_write_concern_error(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_FIRST);
    const bson_t *result = step_through(
        live, json("{'op': 'insert_many', 'docs': [{}, {}, {}, {}, {}, {}, {}, {}, {}], "
                   "'opts': {'writeConcern': {'w': 5}}}"));
    assert_true(has(result, "reply.writeConcernErrors.0"));
    assert_non_null(strstr(json_text(stored_in(live, "appshard_layouts")), "intent"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(the_next_process_finishes_a_killed_write),
        ON_BOTH(the_next_process_finishes_a_killed_streaming_writer),
        ON_STANDALONE(a_running_process_finishes_a_killed_write),
        ON_BOTH(an_id_that_cannot_be_stored_does_not_stop_recovery),
        ON_BOTH(an_upsert_that_fails_after_it_is_stored_gets_its_row),
        ON_REPLICA_SET(an_intent_stays_after_a_write_concern_error),
        ON_BOTH(an_insert_is_four_commands),
        ON_BOTH(a_failing_bucket_holds_up_no_other),
        ON_BOTH(a_held_row_is_not_written_after_its_document_was_deleted),
        ON_REPLICA_SET(the_rows_follow_a_commit_whose_result_is_unknown),
    };
    return RUN_LIVE_TESTS(tests);
}
