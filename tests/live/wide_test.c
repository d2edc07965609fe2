/* Reads and writes over more collections than one pipeline should name. */
#include "support/work.h"

#define WIDE "key = uid\nhash = xxh3\nbuckets = 600\n"
#define BY_HOUR "time_field = ts\nperiod = hour\nkey = uid\nbuckets = 64\n"

enum { PART_SIZE = 256 };

static int64_t widest_command(const live_t *live)
{
    int64_t widest = 0;
    for (size_t i = 0; item(live->commands, i); i++) {
        int64_t names = 1;
        for (const char *at = json_text(item(live->commands, i)); (at = strstr(at, "$unionWith"));
             at++) {
            names++;
        }
        widest = BSON_MAX(widest, names);
    }
    return widest;
}

static void expect_same_in_parts(live_t *live, const char *step)
{
    const bson_t *parsed = json("%s", step);
    commands_forget(live);
    expect_done(expect_same(live, parsed));
    assert_in_range(widest_command(live), 1, PART_SIZE);
}

static void no_find_count_or_write_names_them_all(void **state)
{
    live_t *live = *state;
    use_layout(live, WIDE);
    static const char *const VALUES[] = {"2",
                                         "'b'",
                                         "'A'",
                                         "null",
                                         "[3, 0]",
                                         "{'x': 1}",
                                         "[]",
                                         "1.5",
                                         "[5, {'x': 9}]",
                                         "true",
                                         "{'$numberDecimal': '1.25'}",
                                         "'a'"};
    for (size_t i = 0; i < COUNT_OF(VALUES); i++) {
        insert_all(live,
                   text_of("[{'_id': %zu, 'uid': 'u%zu', 'v': %s, 'w': 1}]", i, i, VALUES[i]));
    }
    static const char *const STEPS[] = {
        "{'op': 'find'}",
        "{'op': 'find', 'filter': {'_id': 7}}",
        "{'op': 'find', 'opts': {'skip': 3, 'limit': 8, 'projection': {'_id': 0, 'w': 1}}}",
        "{'op': 'find', 'opts': {'sort': {'v': 1}}}",
        "{'op': 'find', 'opts': {'sort': {'v': -1}, 'skip': 2, 'limit': 5, 'projection': {'uid': "
        "1}}}",
        "{'op': 'find', 'opts': {'sort': {'v.x': 1, '_id': -1}, 'projection': {'v': 0}}}",
        "{'op': 'find', 'opts': {'sort': {'v': 1, '_id': -1}, 'collation': {'locale': 'en'}}}",
        "{'op': 'command', 'doc': {'find': 'things', 'sort': {'_id': 1}, 'projection': {'_id': "
        "1}}}",
        "{'op': 'count_documents'}",
        "{'op': 'count_documents', 'opts': {'skip': 9, 'limit': 5}}",
        "{'op': 'aggregate', 'pipeline': [{'$match': {'w': 1}}, {'$limit': 4}, {'$count': 'all'}]}",
        "{'op': 'aggregate', 'pipeline': [{'$match': {'w': 2}}, {'$count': 'all'}]}",
        "{'op': 'find_and_modify', 'opts': {'sort': {'_id': -1}}, 'doc': {'$set': {'w': 2}}}",
        "{'op': 'update_many', 'filter': {'_id': {'$gt': 8}}, 'doc': {'$set': {'uid': 'moved'}}}",
        "{'op': 'delete_one', 'filter': {'_id': 3}}",
        "{'op': 'find'}"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        expect_same_in_parts(live, STEPS[i]);
    }
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}, 'projection': "
                           "{'doc': '$$ROOT', 'size': {'$bsonSize': '$$CURRENT'}}}}"));
}

/* The documents are large, so that the merge takes several rounds. */
static void a_long_sorted_find_is_merged_in_order(void **state)
{
    live_t *live = *state;
    use_layout(live, WIDE);
    enum { COUNT = 120 };
    for (int i = 0; i < COUNT; i++) {
        expect_done(step_through(
            live, json("{'op': 'insert_one', 'doc': {'uid': 'u%d', 'v': %d, 'big': '%0150000d'}}",
                       i % 11, i * 7 % COUNT, 0)));
    }
    commands_forget(live);
    appshard_cursor_t *cursor =
        appshard_collection_find_with_opts(live->things, blank(), json("{'sort': {'v': 1}}"), NULL);
    int64_t count = 0;
    for (const bson_t *doc; appshard_cursor_next(cursor, &doc); count++) {
        assert_int_equal(number_at(doc, "v"), count);
        assert_int_equal(bson_count_keys(doc), 4);
    }
    assert_ok(!appshard_cursor_error(cursor, &live->error), live->error);
    appshard_cursor_destroy(cursor);
    assert_int_equal(count, COUNT);
    assert_non_null(strstr(commands_sent(live), "aggregate, aggregate"));

    /* The answer to a raw find is too large for one batch, so the server's own cursor gives it. */
    const bson_t *raw = step_through(
        live,
        json("{'op': 'command', 'doc': {'find': 'things', 'sort': {'v': -1}, 'batchSize': 1}}"));
    assert_true(number_at(expect_done(raw), "ok"));
}

static void the_latest_are_read_from_the_newest_period(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_HOUR);
    for (int i = 0; i < 9; i++) {
        insert_all(live, text_of("[{'_id': %d, 'uid': %d, 'ts': {'$date': {'$numberLong': '%d'}}}]",
                                 i, i, i * 1200000));
    }
    const char *latest = "{'op': 'find', 'opts': {'sort': {'ts': -1}, 'limit': 2}}";
    assert_int_equal(work_of(live, json("%s", latest)).documents_examined, 3);
    expect_same_in_parts(live,
                         "{'op': 'find', 'opts': {'sort': {'ts': 1}, 'skip': 2, 'limit': 3}}");
    insert_all(live, "[{'_id': 20, 'uid': 1, 'ts': {'$maxKey': 1}}]");
    expect_same_in_parts(live, latest);
}

static void another_pipeline_is_refused_past_max_union(void **state)
{
    live_t *live = *state;
    use_layout(live, "max_union = 599\n" WIDE);
    insert_numbered(live, 3);
    const bson_t *group = json("{'op': 'aggregate', 'pipeline': [{'$group': {'_id': '$v'}}]}");
    expect_refusal(step_through(live, group), APPSHARD_ERROR_LIMIT, "max_union is 599");
    expect_refusal(
        step_through(live,
                     json("{'op': 'aggregate', 'on': 'other', 'pipeline': [{'$lookup': {'from': "
                          "'things', 'localField': 'v', 'foreignField': 'v', 'as': 'x'}}]}")),
        APPSHARD_ERROR_LIMIT, "max_union");
    expect_same(live, json("{'op': 'find'}"));
    use_layout(live, "max_union = 600\n" WIDE);
    expect_done(expect_same(live, group));
}

static void a_count_leaves_a_bad_skip_or_limit_to_the_server(void **state)
{
    live_t *live = *state;
    use_layout(live, WIDE);
    insert_numbered(live, 3);
    static const char *const STAGES[] = {"'$limit': 1.5", "'$skip': 1.5", "'$limit': true",
                                         "'$limit': 2.0"};
    for (size_t i = 0; i < COUNT_OF(STAGES); i++) {
        expect_same(live,
                    json("{'op': 'aggregate', 'pipeline': [{%s}, {'$count': 'n'}]}", STAGES[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_count_leaves_a_bad_skip_or_limit_to_the_server),
        ON_REPLICA_SET(no_find_count_or_write_names_them_all),
        ON_STANDALONE(a_long_sorted_find_is_merged_in_order),
        ON_STANDALONE(the_latest_are_read_from_the_newest_period),
        ON_STANDALONE(another_pipeline_is_refused_past_max_union),
    };
    return RUN_LIVE_TESTS(tests);
}
