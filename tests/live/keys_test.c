/* Keys, indexes that cover, plans that are run, and the counters. */
#include "support/live.h"

/* Values of every type that can be a bound, in ascending order. They include all four types of
 * number. */
static const char *const BOUNDS[] = {
    "{\"$numberDouble\": \"-Infinity\"}",
    "{\"$numberLong\": \"-9007199254740993\"}",
    "-1.5",
    "0",
    "{\"$numberDecimal\": \"0.1\"}",
    "0.1",
    "7",
    "9007199254740992.0",
    "{\"$numberLong\": \"9007199254740993\"}",
    "{\"$numberDecimal\": \"1E+400\"}",
    "\"\"",
    "\"B\"",
    "\"a\"",
    "\"a\\u0000\"",
    "\"ab\"",
    "\"é\"",
    "{\"$binary\": {\"base64\": \"/w==\", \"subType\": \"00\"}}",
    "{\"$binary\": {\"base64\": \"AA==\", \"subType\": \"80\"}}",
    "{\"$binary\": {\"base64\": \"AAA=\", \"subType\": \"00\"}}",
    "{\"$oid\": \"7fffffffffffffffffffffff\"}",
    "{\"$oid\": \"800000000000000000000000\"}",
    "false",
    "true",
    "{\"$date\": {\"$numberLong\": \"-1\"}}",
    "{\"$date\": {\"$numberLong\": \"5\"}}",
};

static const char *const OTHERS[] = {"null",
                                     "{'$minKey': 1}",
                                     "{'$maxKey': 1}",
                                     "{'$numberDouble': 'NaN'}",
                                     "-0.0",
                                     "{'$numberDecimal': '7.00'}",
                                     "8",
                                     "{'$symbol': 'aa'}",
                                     "{'a': 1}",
                                     "{'$timestamp': {'t': 1, 'i': 1}}",
                                     "{'$code': 'x'}"};

static void ranges_are_in_the_servers_order(void **state)
{
    live_t *live = *state;
    const char *layout = "key = uid\n";
    const char *docs = "{'_id': -1}";
    const char *values[COUNT_OF(BOUNDS) + COUNT_OF(OTHERS)];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = i < COUNT_OF(BOUNDS) ? BOUNDS[i] : OTHERS[i - COUNT_OF(BOUNDS)];
        if (i < COUNT_OF(BOUNDS)) {
            layout = text_of("%sbounds = %s\n", layout, values[i]);
        }
        docs = text_of("%s, {'_id': %zu, 'uid': %s}", docs, i, values[i]);
    }
    use_layout(live, layout);
    insert_all(live, text_of("[%s]", docs));

    /* Sorting each bucket and joining them must give the server's own order of all documents. */
    bson_t *in_buckets = blank();
    const char *sorted = "'opts': {'sort': {'uid': 1, '_id': 1}}";
    for (size_t bucket = 0; bucket <= COUNT_OF(BOUNDS); bucket++) {
        const bson_t *found = part(
            step_around(live, json("{'op': 'find', 'on': 'things_%03zu', %s}", bucket, sorted)),
            "docs");
        assert_true(bucket == 0 || number_at(found, "0._id") == (int64_t)bucket - 1);
        for (size_t i = 0; item(found, i); i++) {
            push(in_buckets, item(found, i));
        }
    }
    assert_string_equal(
        json_text(in_buckets),
        json_text(part(step_on_oracle(live, json("{'op': 'find', %s}", sorted)), "docs")));
    static const char *const OPERATORS[] = {"$gt", "$gte", "$lt", "$lte", "$eq"};
    for (size_t i = 0; i < COUNT_OF(values) * COUNT_OF(OPERATORS); i++) {
        expect_same(live,
                    json("{'op': 'find', 'filter': {'uid': {'%s': %s}}}",
                         OPERATORS[i % COUNT_OF(OPERATORS)], values[i / COUNT_OF(OPERATORS)]));
    }
}

static void an_index_that_covers_does_not_invent_nulls(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY "index = uid, v\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'v': 1}, {'_id': 2, 'uid': 'b'}, "
                     "{'_id': 3, 'uid': 'b', 'v': null}]");
    const char *projection = "{'_id': 0, 'uid': 1, 'v': 1}";
    expect_same(live, json("{'op': 'find', 'filter': {'uid': 'b'}, 'opts': {'projection': %s}}",
                           projection));
    expect_same(
        live,
        json("{'op': 'find', 'filter': {'uid': 'b'}, 'opts': {'projection': %s, 'batchSize': 1}}",
             projection));
    expect_same(
        live,
        json("{'op': 'find', 'filter': {'uid': {'$in': ['a', 'b']}}, 'opts': {'projection': %s}}",
             projection));
    expect_same(live, json("{'op': 'command', "
                           "'doc': {'find': 'things', 'filter': {'uid': 'b'}, 'projection': %s}}",
                           projection));
    expect_same(
        live, json("{'op': 'aggregate', 'pipeline': [{'$match': {'uid': 'b'}}, {'$project': %s}]}",
                   projection));
    commands_forget(live);
    expect_done(step_through(
        live,
        json("{'op': 'find', 'filter': {'uid': 'a'}, 'opts': {'projection': %s}}", projection)));
    assert_string_equal(commands_sent(live), "find things_by_uid_001");
    assert_json(part(live->commands, "0.filter"), "{'uid': 'a'}");
}

static void a_hot_key_is_read_whole(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 2500);
    expect_same(live, json("{'op': 'update_many', 'doc': {'$set': {'uid': 'hot'}}}"));
    const bson_t *metrics = json("{'serverStatus': 1}");
    const int64_t open =
        number_at(command_around(live, "admin", metrics), "metrics.cursor.open.total");
    expect_same(live,
                json("{'op': 'find', 'filter': {'uid': 'hot'}, 'opts': {'projection': {'v': 1}}}"));
    assert_int_equal(number_at(command_around(live, "admin", metrics), "metrics.cursor.open.total"),
                     open);
}

static const bson_t *run_plan(live_t *live, const char *command)
{
    bson_t *plan = blank();
    assert_ok(appshard_explain(live->shard, live->client, live->database, json("%s", command),
                               json("{'run': true}"), plan, &live->error),
              live->error);
    return plan;
}

static void a_plan_that_is_run_tells_the_servers_work(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY "[query things.by_w]\nkey = w\nbuckets = 2\nfields = w\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'w': 1}, {'_id': 2, 'uid': 'a', 'w': 2}, "
                     "{'_id': 3, 'uid': 'b', 'w': 3}]");
    assert_int_equal(
        number_at(
            run_plan(live, "{'find': 'things', 'filter': {'uid': 'a'}, 'projection': {'v': 1}}"),
            "documents_examined"),
        2);
    assert_int_equal(number_at(run_plan(live, "{'find': 'things', 'filter': {'uid': 'a'}}"),
                               "documents_examined"),
                     4);
    assert_int_equal(
        number_at(
            run_plan(live, "{'aggregate': 'things_by_uid', 'pipeline': [{'$match': {'v': 1}}]}"),
            "documents_examined"),
        3);
    const bson_t *plan =
        run_plan(live, "{'delete': 'things', 'deletes': [{'q': {'w': 3}, 'limit': 0}]}");
    assert_string_equal(string_at(plan, "collections.0"), "things_by_w_001");
    assert_int_equal(number_at(plan, "documents_examined"), 2);
    assert_int_equal(count_of(live, "things"), 3);
}

static void calls_are_counted(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}, {'_id': 2, 'uid': 'b'}]");
    static const char *const STEPS[] = {
        "{'op': 'find', 'filter': {'uid': 'a'}}",
        "{'op': 'count_documents', 'filter': {'uid': {'$in': ['a', 'b']}}}",
        "{'op': 'find', 'on': 'things_by_uid'}", "{'op': 'find'}",
        "{'op': 'insert_one', 'doc': {'_id': 1}}"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        step_through(live, json("%s", STEPS[i]));
    }
    bson_t *counters = blank();
    appshard_get_counters(live->shard, counters);
    assert_json(part(counters, "collections"),
                text_of("[{'namespace': '%s.things', 'targeted': {'$numberLong': '1'}, "
                        "'multi_bucket': {'$numberLong': '1'}, 'scatter': {'$numberLong': '1'}, "
                        "'unsplit': {'$numberLong': '1'}, 'covered': {'$numberLong': '1'}, "
                        "'fetched': {'$numberLong': '1'}, 'inserted': {'$numberLong': '2'}, "
                        "'errors': {'$numberLong': '1'}}]",
                        live->database));
}

static void count_warning(mongoc_log_level_t level, const char *domain, const char *message,
                          void *count)
{
    if (level == MONGOC_LOG_LEVEL_WARNING && strcmp(domain, "appshard") == 0 &&
        strstr(message, "reaches all 4 buckets")) {
        ++*(int *)count;
    }
}

static void policies_warn_and_refuse(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT "scatter = warn\nmissing_key = reject\nsuffix = binary\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    assert_string_equal(collection_names(live), "appshard_layouts things_00000001");
    expect_refusal(
        step_through(
            live,
            json("{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$unset': {'uid': 1}}}")),
        APPSHARD_ERROR_KEY, "missing_key is reject");
    int warnings = 0;
    mongoc_log_set_handler(count_warning, &warnings);
    expect_same(live, json("{'op': 'find'}"));
    expect_same(live, json("{'op': 'find'}"));
    mongoc_log_set_handler(mongoc_log_default_handler, NULL);
    assert_int_equal(warnings, 1);
}

static void text_from_a_document_stays_text(void **state)
{
    live_t *live = *state;
    use_layout(live, "split_field = v\nsplit_values = web\n" LOG_AND_QUERY);
    insert_all(live, "[{'_id': '$uid', 'uid': '$$ROOT', 'v': '../x.$cmd'}, {'_id': {'a': '$v'}, "
                     "'uid': {'$gt': ''}, 'v': 'web_other'}, {'_id': 3, 'uid': 'z'}]");
    expect_same(live, json("{'op': 'update_many', 'doc': {'$set': {'uid': '$v'}}}"));
    expect_same(live, json("{'op': 'find', 'filter': {'uid': '$v'}, "
                           "'opts': {'sort': {'_id': 1}, 'projection': {'x': {'$slice': 1}}}}"));
    expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': '$uid'}}"));
    assert_null(strstr(collection_names(live), "cmd"));
    expect_clean(live);
}

static void an_upsert_is_placed_by_a_regular_expression_under_eq(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = v, uid\nbounds = [1, 5]\n");
    expect_same(
        live,
        json("{'op': 'update_one', 'filter': {'_id': 1, 'uid': {'$eq': {'$regularExpression': "
             "{'pattern': 'a', 'options': ''}}}}, 'doc': {'$set': {'v': 1}}, 'opts': {'upsert': "
             "true}}"));
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
}

static void a_move_is_predicted_with_each_documents_own_id(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = v, _id\nbounds = [1, 5]\n");
    insert_all(live, "[{'_id': 9, 'v': 0, 'w': 1}, {'_id': 2, 'v': 0, 'w': 0}]");
    const bson_t *before = stored_in(live, "things_000");
    const bson_t *update = json("{'op': 'update_many', 'doc': [{'$set': {'v': '$w'}}]}");
    expect_refusal(step_through(live, update), APPSHARD_ERROR_REFUSED, "needs a transaction");
    assert_true(bson_equal(stored_in(live, "things_000"), before));
    expect_same(live,
                json("{'op': 'update_many', 'doc': [{'$set': {'v': {'$subtract': [1, '$w']}}}]}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_move_is_predicted_with_each_documents_own_id),
        ON_BOTH(an_upsert_is_placed_by_a_regular_expression_under_eq),
        ON_STANDALONE(ranges_are_in_the_servers_order),
        ON_STANDALONE(an_index_that_covers_does_not_invent_nulls),
        ON_REPLICA_SET(a_hot_key_is_read_whole),
        ON_STANDALONE(a_plan_that_is_run_tells_the_servers_work),
        ON_STANDALONE(calls_are_counted),
        ON_STANDALONE(policies_warn_and_refuse),
        ON_BOTH(text_from_a_document_stays_text),
    };
    return RUN_LIVE_TESTS(tests);
}
