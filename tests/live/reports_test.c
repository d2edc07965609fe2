/* Pipelines that group: where they run, and that their answers are the plain collection's. */
#include "support/rival.h"
#include "support/work.h"

#define LAYOUT                                                                                     \
    "time_field = ts\nperiod = day\n[query things.by_uid]\nkey = uid\nbuckets = 4\n"               \
    "fields = uid, v\nindex = uid, v, _id\n"
#define TOP_UIDS                                                                                   \
    "[{'$group': {'_id': '$uid', 'n': {'$sum': 1}, 'mean': {'$avg': '$v'}}}, "                     \
    "{'$sort': {'n': -1, '_id': 1}}, {'$limit': 3}]"

enum { CLICKS = 240 };

static void start(live_t *live)
{
    use_layout(live, LAYOUT);
    bson_t *docs = blank();
    for (int i = 0; i < CLICKS; i++) {
        BSON_APPEND_DOCUMENT(
            docs, text_of("%d", i),
            json("{'_id': %d, 'uid': 'u%d', 'v': %d, 'ts': {'$date': '2026-01-0%dT00:00:00Z'}}", i,
                 i % 7 * (i % 3), i % 5, 1 + i % 3));
    }
    expect_done(expect_same(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)))));
}

static const bson_t *plan_of(live_t *live, const char *pipeline)
{
    const bson_t *explain =
        json("{'explain': {'aggregate': 'things', 'pipeline': %s, 'cursor': {}}}", pipeline);
    bson_t *reply = blank();
    assert_ok(appshard_collection_command_simple(live->things, explain, NULL, reply, &live->error),
              live->error);
    return part(reply, "appshard");
}

static work_t run(live_t *live, const char *pipeline)
{
    return work_of(live, json("{'op': 'aggregate', 'pipeline': %s}", pipeline));
}

static void a_group_runs_where_it_is_cheapest(void **state)
{
    live_t *live = *state;
    start(live);
    const bson_t *on_key = plan_of(live, TOP_UIDS);
    assert_string_equal(string_at(on_key, "access"), "covered");
    assert_string_equal(string_at(on_key, "groups"), "complete in each collection");
    assert_int_equal(run(live, TOP_UIDS).command_count, 1);
    const bson_t *other = plan_of(live, "[{'$sortByCount': '$v'}]");
    assert_string_equal(string_at(other, "access"), "whole");
    assert_string_equal(string_at(other, "groups"), "made in each collection, and merged");
    assert_contains(
        string_at(plan_of(live, "[{'$group': {'_id': '$v', 'n': {'$sum': '$v'}}}]"), "groups"),
        "after the union");
}

static const bson_t *explained(live_t *live, const char *command)
{
    bson_t *plan = blank();
    assert_ok(appshard_explain(live->shard, live->client, live->database, json("%s", command), NULL,
                               plan, &live->error),
              live->error);
    return plan;
}

static void explain_warns_of_a_slow_call(void **state)
{
    live_t *live = *state;
    start(live);
    assert_false(
        has(explained(live, "{'find': 'things', 'filter': {'uid': 'u1'}, 'projection': {'v': 1}}"),
            "warning"));
    assert_contains(
        string_at(explained(live, "{'find': 'things', 'filter': {'uid': 'u1'}}"), "warning"),
        "then to the log");
    assert_contains(string_at(explained(live, "{'count': 'things'}"), "warning"),
                    "each of 3 collections");
    assert_contains(
        string_at(
            explained(live, "{'insert': 'things', 'documents': [{'uid': 'a'}, {'uid': 'b'}]}"),
            "warning"),
        "each of 3 collections");
    const char *join =
        "[{'$lookup': {'from': 'things', 'localField': 'a', 'foreignField': 'uid', 'as': 'b'}}]";
    assert_contains(string_at(plan_of(live, join), "warning"), "an index on uid");
    const bson_t *from_unlisted =
        step_through(live, json("{'op': 'command', 'via': 'client', 'doc': {'explain': "
                                "{'aggregate': 'other', 'pipeline': %s, 'cursor': {}}}}",
                                join));
    assert_contains(string_at(from_unlisted, "reply.appshard.warning"), "an index on uid");
    assert_string_equal(
        string_at(
            explained(live, "{'aggregate': 'things', 'cursor': {}, 'pipeline': " TOP_UIDS "}"),
            "groups"),
        "complete in each collection");
}

static void distinct_keys_come_from_the_indexes_of_the_buckets(void **state)
{
    live_t *live = *state;
    start(live);
    insert_all(live, "[{'_id': 'lacks the key'}]");
    assert_int_equal(run(live, "[{'$group': {'_id': '$uid'}}, {'$count': 'n'}]").documents_examined,
                     0);
    const work_t distinct =
        work_of(live, json("{'op': 'command', 'doc': {'distinct': 'things', 'key': 'uid'}}"));
    assert_int_equal(distinct.command_count, 4);
}

static void workers_share_a_report(void **state)
{
    live_t *live = *state;
    start(live);
    mongoc_client_pool_t *pool = mongoc_client_pool_new(mongoc_client_get_uri(live->client));
    appshard_use_pool(live->shard, pool, 4);
    /* The caller's own client sends its share, and then the stages that finish the report. */
    assert_int_equal(run(live, TOP_UIDS).command_count, 2);
    assert_int_equal(
        run(live, "[{'$group': {'_id': '$v', 'last': {'$max': '$ts'}}}]").command_count, 2);
    /* What is too much to gather, and what fails, is left to one pipeline. */
    run(live,
        "[{'$group': {'_id': {'i': '$_id', 'pad': {'$range': [0, 6000]}}}}, {'$count': 'n'}]");
    run(live, "[{'$group': {'_id': {'$divide': [1, '$v']}}}]");
    mongoc_client_pool_max_size(pool, 1);
    mongoc_client_t *taken[3];
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        taken[i] = mongoc_client_pool_try_pop(pool);
    }
    assert_int_equal(run(live, TOP_UIDS).command_count, 1);
    for (size_t i = 0; i < COUNT_OF(taken) && taken[i]; i++) {
        mongoc_client_pool_push(pool, taken[i]);
    }
    appshard_use_pool(live->shard, NULL, 0);
    mongoc_client_pool_destroy(pool);
}

static void a_long_read_starts_again_after_a_drop_by_another_process(void **state)
{
    live_t *live = *state;
    start(live);
    const side_t rival = rival_open(live, LAYOUT);
    const bson_t *steps[] = {
        json("{'op': 'drop'}"),
        json("{'op': 'insert_many', 'docs': [{'_id': 1}, {'_id': 2}, {'_id': 3}]}")};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        expect_done(rival_step(&rival, steps[i]));
        expect_done(step_on_oracle(live, steps[i]));
    }
    expect_same(live, json("{'op': 'aggregate', 'pipeline': [], 'opts': {'batchSize': 1}}"));
    rival_close(&rival);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_group_runs_where_it_is_cheapest),
        ON_REPLICA_SET(distinct_keys_come_from_the_indexes_of_the_buckets),
        ON_BOTH(workers_share_a_report), ON_STANDALONE(explain_warns_of_a_slow_call),
        ON_REPLICA_SET(a_long_read_starts_again_after_a_drop_by_another_process)};
    return RUN_LIVE_TESTS(tests);
}
