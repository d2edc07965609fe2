/* Writes on a cluster in which a shard has an arbiter, so that no transaction can span shards. */
#include "support/live.h"

/* Each layout has two buckets, and init puts one on each shard. */
#define SPLIT_LOG "key = uid\nbuckets = 2\n"
#define QUERY_TABLE "[query things.by_uid]\nkey = uid\nbuckets = 2\nfields = uid, v\n"

static int on_arbiter_cluster(void **state)
{
    return connect_to(state, "TEST_ARBITER_CLUSTER");
}

static const bson_t *insert_pair(int first_id)
{
    return json("{'op': 'insert_many', 'docs': [{'_id': %d, 'uid': 'a', 'v': 0}, "
                "{'_id': %d, 'uid': 'b', 'v': 0}]}",
                first_id, first_id + 1);
}

/* Each step runs in a new process, which has yet to find out about the arbiter. */
static void expect_writes_work(live_t *live, const char *layout)
{
    const bson_t *steps[] = {
        insert_pair(1),
        insert_pair(3),
        json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}}}"),
        json("{'op': 'update_one', 'filter': {'_id': 2}, 'doc': {'$inc': {'v': 1}}}"),
        json("{'op': 'update_many', 'doc': {'$inc': {'v': 10}}}"),
        json("{'op': 'update_one', 'filter': {'_id': 5, 'uid': 'a'}, 'doc': {'$inc': {'v': 1}}, "
             "'opts': {'upsert': true}}"),
        json("{'op': 'update_one', 'filter': {'_id': 6, 'uid': 'b'}, 'doc': {'$inc': {'v': 1}}, "
             "'opts': {'upsert': true}}"),
        json("{'op': 'delete_one', 'filter': {'_id': 3}}"),
        json("{'op': 'delete_one', 'filter': {'_id': 4}}"),
        json("{'op': 'delete_many', 'filter': {'v': 1}}"),
    };
    use_layout(live, layout);
    run_job(live, appshard_admin_init, "{}");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        use_layout(live, layout);
        expect_done(expect_same(live, steps[i]));
        expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
    }
    expect_clean(live);
}

static void writes_work_on_a_split_log_and_a_move_is_refused(void **state)
{
    live_t *live = *state;
    expect_writes_work(live, SPLIT_LOG);
    use_layout(live, SPLIT_LOG);
    const bson_t *move =
        json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'uid': 'b'}}}");
    expect_refusal(step_through(live, move), APPSHARD_ERROR_REFUSED, "would move");
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));

    /* The process knows of the arbiter by now, and tries no further transaction. */
    commands_forget(live);
    expect_done(step_through(live, insert_pair(7)));
    assert_null(strstr(json_text(live->commands), "startTransaction"));
}

static void writes_work_on_a_query_table(void **state)
{
    live_t *live = *state;
    expect_writes_work(live, QUERY_TABLE);
    use_layout(live, QUERY_TABLE);
    expect_done(expect_same(
        live, json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'uid': 'b'}}}")));
    expect_same(live, json("{'op': 'find', 'filter': {'uid': 'b'}, 'opts': {'sort': {'_id': 1}}}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(writes_work_on_a_split_log_and_a_move_is_refused,
                                        on_arbiter_cluster, live_teardown),
        cmocka_unit_test_setup_teardown(writes_work_on_a_query_table, on_arbiter_cluster,
                                        live_teardown),
    };
    return RUN_LIVE_TESTS(tests);
}
