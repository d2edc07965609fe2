/* Reads under a read concern: at a snapshot that is older than a reshard, and in a session. */
#include "support/live.h"

static const char *const READS[] = {
    "{'op': 'find', 'filter': {'uid': 'u1'}}",
    "{'op': 'find'}",
    "{'op': 'count_documents'}",
    "{'op': 'command', 'doc': {'distinct': 'things', 'key': 'v'}}",
    "{'op': 'aggregate', 'on': 'other', 'pipeline': [{'$unionWith': 'things'}]}",
};

static mongoc_client_session_t *start_snapshot(live_t *live)
{
    mongoc_session_opt_t *opts = mongoc_session_opts_new();
    mongoc_session_opts_set_snapshot(opts, true);
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, opts, NULL);
    mongoc_session_opts_destroy(opts);
    return session;
}

static const bson_t *step_in(live_t *live, mongoc_client_session_t *session, const char *step)
{
    const side_t side = {run_on_library, live->client, live->database, live->shard, session};
    return run_on_library(&side, json("%s", step));
}

static void reshard_as_another_process(live_t *live)
{
    appshard_t *router = shard_with(live, "key = uid\nbuckets = 2\n");
    appshard_collection_t *things =
        appshard_get_collection(router, live->client, live->database, STEP_COLLECTION);
    assert_ok(appshard_admin_reshard(things, NULL, NULL, NULL, &live->error), live->error);
    appshard_collection_destroy(things);
    appshard_destroy(router);
}

static void a_snapshot_from_before_a_reshard_is_refused(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    const bson_t *written = command_around(
        live, live->database,
        json("{'insert': 'other', 'documents': [{}], 'writeConcern': {'w': 'majority'}}"));
    bson_iter_t time;
    assert_true(bson_iter_init_find(&time, written, "operationTime"));
    const bson_t *find_at_time =
        keep(BCON_NEW("op", "find", "opts", "{", "readConcern", "{", "level", "snapshot",
                      "atClusterTime", BCON_ITER(&time), "}", "}"));
    mongoc_client_session_t *before = start_snapshot(live);
    assert_int_equal(number_at(step_in(live, before, "{'op': 'count_documents'}"), "count"), 4);
    expect_same(live, find_at_time);

    reshard_as_another_process(live);
    /* This process still has the old layout, under which a server may be able to answer. */
    const bson_t *stale = step_in(live, before, "{'op': 'count_documents'}");
    assert_true(!number_at(stale, "ok") || number_at(stale, "count") == 4);
    expect_same(live, json("{'op': 'find'}"));
    mongoc_client_session_t *after = start_snapshot(live);
    for (size_t i = 0; i < COUNT_OF(READS); i++) {
        expect_refusal(step_in(live, before, READS[i]), APPSHARD_ERROR_LAYOUT, "was resharded");
        expect_done(step_in(live, after, READS[i]));
    }
    assert_int_equal(number_at(step_in(live, after, "{'op': 'count_documents'}"), "count"), 4);
    expect_refusal(step_through(live, find_at_time), APPSHARD_ERROR_LAYOUT, "was resharded");
    mongoc_client_session_destroy(before);
    mongoc_client_session_destroy(after);

    commands_forget(live);
    expect_done(step_through(live, json("%s", READS[0])));
    assert_int_equal(bson_count_keys(live->commands), 1);
}

/* After a session's first answer, the driver adds a read concern to each command that it takes for
 * a read. */
static void a_command_without_a_read_concern_works_in_a_session(void **state)
{
    static const char *const COMMANDS[] = {"'validate': 'things'", "'collStats': 'things'",
                                           "'listIndexes': 'things'", "'listCollections': 1",
                                           "'explain': {'find': 'things'}"};
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, NULL, NULL);
    expect_done(step_in(live, session, READS[1]));
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        expect_done(step_in(live, session, text_of("{'op': 'command', 'doc': {%s}}", COMMANDS[i])));
    }
    mongoc_client_session_destroy(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_snapshot_from_before_a_reshard_is_refused),
        ON_REPLICA_SET(a_command_without_a_read_concern_works_in_a_session),
    };
    return RUN_LIVE_TESTS(tests);
}
