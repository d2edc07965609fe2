/* Reads from the secondaries of three nodes, one of which has stopped replicating. */
#include "support/live.h"

#include "base/clock.h"

enum { NODES = 3, READS = 40 };

/* The driver's ids of the two secondaries. */
static uint32_t lagging;
static uint32_t current;

static const bson_t *admin_command_on(live_t *live, uint32_t server_id, const bson_t *command)
{
    bson_t *reply = blank();
    assert_ok(mongoc_client_command_with_opts(live->client, "admin", command, NULL,
                                              json("{'serverId': %u}", server_id), reply,
                                              &live->error),
              live->error);
    return reply;
}

static void set_replication_stop(live_t *live, const char *mode)
{
    admin_command_on(live, lagging,
                     json("{'configureFailPoint': 'stopReplProducer', 'mode': '%s'}", mode));
}

static void wait_for_nodes(live_t *live, int nodes)
{
    command_around(
        live, live->oracle_database,
        json("{'insert': 'waits', 'documents': [{}], 'writeConcern': {'w': %d}}", nodes));
}

/* One secondary may copy from the other, so the one that stops must be nobody's source. */
static void stop_one_secondary(live_t *live)
{
    wait_for_nodes(live, NODES);
    lagging = 0;
    current = 0;
    for (uint32_t id = 1; id <= NODES; id++) {
        if (number_at(admin_command_on(live, id, json("{'hello': 1}")), "secondary")) {
            current = lagging;
            lagging = id;
        }
    }
    assert_int_not_equal(current, 0);
    const char *name = string_at(admin_command_on(live, lagging, json("{'hello': 1}")), "me");
    const bson_t *status = admin_command_on(live, current, json("{'replSetGetStatus': 1}"));
    if (strcmp(string_at(status, "syncSourceHost"), name) == 0) {
        const uint32_t source = lagging;
        lagging = current;
        current = source;
    }
    set_replication_stop(live, "alwaysOn");
}

static int on_three_nodes(void **state)
{
    return connect_to(state, "TEST_THREE_NODES");
}

static int resume_and_tear_down(void **state)
{
    set_replication_stop(*state, "off");
    return live_teardown(state);
}

static void read_from_secondaries(live_t *live)
{
    mongoc_read_prefs_t *prefs = mongoc_read_prefs_new(MONGOC_READ_SECONDARY);
    mongoc_client_set_read_prefs(live->client, prefs);
    mongoc_read_prefs_destroy(prefs);
}

static int64_t count_by_command(live_t *live, const char *filter)
{
    bson_t *reply = blank();
    assert_ok(appshard_collection_read_command_with_opts(
                  live->things, json("{'count': 'things', 'query': %s}", filter),
                  mongoc_client_get_read_prefs(live->client), NULL, reply, &live->error),
              live->error);
    return number_at(reply, "n");
}

static void expect_one_document(live_t *live, const char *step)
{
    const bson_t *result = expect_done(step_through(live, json("%s", step)));
    assert_int_equal(bson_count_keys(part(result, "docs")), 1);
}

static void every_command_of_a_read_reaches_one_node(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = k\nbuckets = 2\n" LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'k': 'a'}]");
    stop_one_secondary(live);
    insert_all(live, "[{'_id': 2, 'uid': 'a', 'k': 'b'}]");
    expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': 1}}"));
    wait_for_nodes(live, NODES - 1);
    read_from_secondaries(live);
    for (int i = 0; i < READS; i++) {
        expect_one_document(live, "{'op': 'find', 'filter': {'uid': 'a'}}");
        expect_one_document(live, "{'op': 'find', 'opts': {'hint': '_id_'}}");
        expect_one_document(live, "{'op': 'aggregate', 'on': 'appshard_layouts', 'pipeline': ["
                                  "{'$match': {'_id': 0}}, {'$unionWith': {'coll': 'things', "
                                  "'pipeline': [{'$match': {'uid': 'a'}}]}}]}");
        assert_int_equal(count_by_command(live, "{}"), 1);
    }
}

static const bson_t *find_on(uint32_t server_id)
{
    return json("{'op': 'find', 'filter': {'uid': 'u1'}, 'opts': {'serverId': %u}}", server_id);
}

static void a_secondary_from_before_a_reshard_is_refused(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    stop_one_secondary(live);
    use_layout(live, "key = uid\nbuckets = 2\n");
    run_job(live, appshard_admin_reshard, "{}");
    wait_for_nodes(live, NODES - 1);
    read_from_secondaries(live);
    expect_same(live, find_on(current));
    expect_refusal(step_through(live, find_on(lagging)), APPSHARD_ERROR_LAYOUT, "was resharded");

    set_replication_stop(live, "off");
    wait_for_nodes(live, NODES);
    /* Each member is asked once for each reading of the record. */
    clock_stop(true);
    expect_same(live, find_on(lagging));
    expect_same(live, find_on(current));
    commands_forget(live);
    expect_one_document(live, "{'op': 'find', 'filter': {'uid': 'u1'}}");
    assert_int_equal(bson_count_keys(live->commands), 1);
}

static void a_pipeline_on_a_secondary_can_write(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    wait_for_nodes(live, NODES);
    read_from_secondaries(live);
    expect_same(live, json("{'op': 'aggregate', 'pipeline': [{'$out': 'copies'}]}"));
    wait_for_nodes(live, NODES);
    assert_int_equal(bson_count_keys(stored_in(live, "copies")), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_command_of_a_read_reaches_one_node, on_three_nodes,
                                        resume_and_tear_down),
        cmocka_unit_test_setup_teardown(a_secondary_from_before_a_reshard_is_refused,
                                        on_three_nodes, resume_and_tear_down),
        cmocka_unit_test_setup_teardown(a_pipeline_on_a_secondary_can_write, on_three_nodes,
                                        live_teardown),
    };
    return RUN_LIVE_TESTS(tests);
}
