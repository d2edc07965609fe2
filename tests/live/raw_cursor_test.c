/* A raw find or aggregate is read through the same cursor as the driver's own calls. */
#include "base/clock.h"
#include "support/migration.h"

static const bson_t *run_on(live_t *live, mongoc_client_t *client, const bson_t *command)
{
    bson_t *reply = blank();
    return appshard_client_command_simple(live->shard, client, live->database, command, NULL, reply,
                                          &live->error)
               ? reply
               : NULL;
}

static int64_t open_cursor(live_t *live, const char *command)
{
    const bson_t *reply = run_on(live, live->client, json("%s", command));
    assert_ok(reply, live->error);
    assert_int_equal(bson_count_keys(part(reply, "cursor.firstBatch")), 2);
    return number_at(reply, "cursor.id");
}

/* Returns how many documents are left, or -1 if a getMore fails. */
static int64_t read_on(live_t *live, const char *collection, int64_t id)
{
    int64_t count = 0;
    while (id != 0) {
        const bson_t *reply =
            run_on(live, live->client,
                   keep(BCON_NEW("getMore", BCON_INT64(id), "collection", BCON_UTF8(collection))));
        if (!reply) {
            return -1;
        }
        count += bson_count_keys(part(reply, "cursor.nextBatch"));
        id = number_at(reply, "cursor.id");
    }
    return count;
}

static live_t *set_up(void **state)
{
    use_layout(*state, PLAIN_SPLIT);
    insert_numbered(*state, 40);
    return *state;
}

static void a_find_of_one_collection_after_another_may_pass_16_mb(void **state)
{
    live_t *live = set_up(state);
    expect_done(step_through(
        live, json("{'op': 'update_many', 'doc': {'$set': {'text': '%0500000d'}}}", 0)));
    const int64_t id = open_cursor(live, "{'find': 'things', 'hint': '_id_', 'batchSize': 2}");
    assert_int_equal(read_on(live, "things", id), 38);
}

static void a_cursor_crosses_a_switch(void **state)
{
    live_t *live = set_up(state);
    const int64_t find = open_cursor(live, "{'find': 'things', 'batchSize': 2}");
    const int64_t join =
        open_cursor(live, "{'aggregate': 'other', 'cursor': {'batchSize': 2}, "
                          "'pipeline': [{'$unionWith': 'things'}, {'$sort': {'_id': 1}}]}");
    run_elsewhere(live, appshard_admin_reshard, "key = uid\nbuckets = 2\n", "{}");
    run_elsewhere(live, appshard_admin_reshard, "key = uid\nbuckets = 2\n", "{'cleanUp': true}");
    assert_int_equal(read_on(live, "things", find), 38);
    assert_int_equal(read_on(live, "other", join), 38);
}

static void a_cursor_does_not_end_short_after_a_drop(void **state)
{
    live_t *live = set_up(state);
    const int64_t id = open_cursor(live, "{'find': 'things', 'hint': '_id_', 'batchSize': 2}");
    expect_done(step_through(live, json("{'op': 'drop'}")));
    assert_int_equal(read_on(live, "things", id), -1);
    assert_contains(live->error.message, "dropped");
}

static void a_function_goes_on_where_the_command_ended(void **state)
{
    live_t *live = set_up(state);
    const bson_t *reply =
        run_on(live, live->client, json("{'find': 'things', 'sort': {'_id': 1}, 'batchSize': 7}"));
    appshard_cursor_t *cursor =
        appshard_cursor_new_from_command_reply_with_opts(live->client, bson_copy(reply), NULL);
    assert_int_equal(appshard_cursor_get_id(cursor), number_at(reply, "cursor.id"));
    const bson_t *doc;
    int64_t count = 0;
    while (appshard_cursor_next(cursor, &doc)) {
        assert_int_equal(number_at(doc, "_id"), count++);
    }
    assert_ok(!appshard_cursor_error(cursor, &live->error), live->error);
    assert_int_equal(count, 40);
    assert_int_equal(appshard_cursor_get_id(cursor), 0);
    appshard_cursor_destroy(cursor);
}

static int64_t cursors_on_server(live_t *live)
{
    return number_at(command_around(live, "admin", json("{'serverStatus': 1}")),
                     "metrics.cursor.open.total");
}

static void a_cursor_is_killed_or_forgotten(void **state)
{
    live_t *live = set_up(state);
    const int64_t before = cursors_on_server(live);
    const int64_t id = open_cursor(live, "{'find': 'things', 'batchSize': 2}");
    assert_int_equal(cursors_on_server(live), before + 1);
    assert_non_null(
        run_on(live, live->client,
               keep(BCON_NEW("killCursors", "things", "cursors", "[", BCON_INT64(id), "]"))));
    assert_int_equal(cursors_on_server(live), before);

    mongoc_client_t *gone = mongoc_client_new(live->uri);
    const int64_t left =
        number_at(run_on(live, gone, json("{'find': 'things', 'batchSize': 2}")), "cursor.id");
    mongoc_client_destroy(gone);
    clock_step_milliseconds(INT64_C(3600000));
    (void)open_cursor(live, "{'find': 'things', 'batchSize': 2}");
    assert_int_equal(read_on(live, "things", left), -1);
    assert_contains(live->error.message, "not found");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_find_of_one_collection_after_another_may_pass_16_mb),
        ON_BOTH(a_cursor_crosses_a_switch), ON_STANDALONE(a_cursor_does_not_end_short_after_a_drop),
        ON_REPLICA_SET(a_function_goes_on_where_the_command_ended),
        ON_STANDALONE(a_cursor_is_killed_or_forgotten)};
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
