/* What drivers for other languages rely on, beyond the documents of an answer. */
#include "support/live.h"

static void a_cursors_id_is_zero_only_once_it_needs_no_server(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 12);
    static const char *const OPTIONS[] = {"{'noCursorTimeout': true}",
                                          "{'hint': '_id_', 'limit': 11}",
                                          "{'projection': {'a': {'$slice': 1}}, 'sort': {'v': 1}}"};
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        appshard_cursor_t *cursor =
            appshard_collection_find_with_opts(live->things, blank(), json("%s", OPTIONS[i]), NULL);
        int documents = 0;
        for (const bson_t *doc; appshard_cursor_next(cursor, &doc); documents++) {
            assert_int_not_equal(appshard_cursor_get_id(cursor), 0);
        }
        assert_in_range(documents, 11, 12);
        assert_int_equal(appshard_cursor_get_id(cursor), 0);
        commands_forget(live);
        appshard_cursor_destroy(cursor);
        assert_string_equal(commands_sent(live), "");
    }
}

static void raw_replies_have_the_servers_time(void **state)
{
    live_t *live = *state;
    static const char *const LAYOUTS[] = {PLAIN_SPLIT, LOG_AND_QUERY};
    static const char *const COMMANDS[] = {
        "{'insert': 'things', 'documents': [{'uid': 'a'}]}",
        "{'update': 'things', 'updates': [{'q': {'uid': 'a'}, 'u': {'$set': {'v': 1}}}]}",
        "{'findAndModify': 'things', 'query': {'uid': 'a'}, 'update': {'$set': {'v': 2}}}",
        "{'count': 'things'}",
        "{'listIndexes': 'things'}",
        "{'delete': 'things', 'deletes': [{'q': {}, 'limit': 0}]}",
        "{'drop': 'things'}"};
    for (size_t i = 0; i < COUNT_OF(LAYOUTS) * COUNT_OF(COMMANDS); i++) {
        use_layout(live, LAYOUTS[i / COUNT_OF(COMMANDS)]);
        bson_t *reply = blank();
        assert_ok(appshard_collection_command_simple(live->things,
                                                     json("%s", COMMANDS[i % COUNT_OF(COMMANDS)]),
                                                     NULL, reply, &live->error),
                  live->error);
        assert_true(has(reply, "operationTime"));
        assert_true(has(reply, "$clusterTime"));
    }
}

static void a_bulk_takes_the_clients_write_concern(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1}]");
    mongoc_write_concern_t *concern = mongoc_write_concern_new();
    mongoc_write_concern_set_w(concern, 0);
    mongoc_client_set_write_concern(live->client, concern);
    appshard_bulk_operation_t *bulk = appshard_bulk_operation_new(true);
    appshard_bulk_operation_set_shard(bulk, live->shard);
    appshard_bulk_operation_set_client(bulk, live->client);
    appshard_bulk_operation_set_database(bulk, live->database);
    appshard_bulk_operation_set_collection(bulk, STEP_COLLECTION);
    appshard_bulk_operation_insert(bulk, json("{'_id': 1}"));
    bson_t *reply = blank();
    assert_ok(appshard_bulk_operation_execute(bulk, reply, &live->error) != 0, live->error);
    assert_json(reply, "{}");
    appshard_bulk_operation_destroy(bulk);
    mongoc_write_concern_set_w(concern, 1);
    mongoc_client_set_write_concern(live->client, concern);
    mongoc_write_concern_destroy(concern);
}

static void a_commands_write_concern_error_has_the_drivers_words(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    const bson_t *step =
        json("{'op': 'find_and_modify', 'filter': {'uid': 'a'}, 'doc': {'$inc': {'v': 1}}, "
             "'opts': {'writeConcern': {'w': 3}}}");
    const char *expected = string_at(step_on_oracle(live, step), "message");
    assert_contains(expected, "Write Concern error: ");
    assert_string_equal(string_at(step_through(live, step), "message"), expected);
}

static void an_unacknowledged_command_has_an_empty_reply(void **state)
{
    static const char *const COMMANDS[] = {
        "{'findAndModify': 'things', 'query': {'uid': 'a'}, 'update': {'$inc': {'v': 1}}}",
        "{'findAndModify': 'things', 'query': {'uid': 'a'}, 'update': {'$inc': {'uid': 1}}}",
        "{'insert': 'things', 'documents': [{'_id': 2, 'uid': 'b'}]}",
    };
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        const bson_t *command = json("%s", COMMANDS[i]);
        const bson_t *opts = json("{'writeConcern': {'w': 0}}");
        bson_t *expected = blank();
        assert_ok(mongoc_client_write_command_with_opts(live->client, live->oracle_database,
                                                        command, opts, expected, &live->error),
                  live->error);
        assert_json(expected, "{}");
        bson_t *reply = blank();
        assert_ok(appshard_collection_write_command_with_opts(live->things, command, opts, reply,
                                                              &live->error),
                  live->error);
        assert_json(reply, "{}");
    }
}

static void the_explanation_of_a_union_has_a_plan_and_totals(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 14);
    const bson_t *step =
        json("{'op': 'command', 'doc': {'explain': {'find': 'things', 'filter': {'v': 1}}}}");
    const bson_t *reply = part(expect_done(step_through(live, step)), "reply");
    assert_true(has(reply, "queryPlanner.winningPlan"));
    assert_int_equal(number_at(reply, "executionStats.nReturned"), 2);
    assert_int_equal(number_at(reply, "executionStats.totalDocsExamined"), 14);
}

static const bson_t *modify_index(const char *index)
{
    return json("{'op': 'command', 'doc': {'collMod': 'things', 'index': %s}}", index);
}

static void coll_mod_changes_an_index_in_every_collection(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}, {'_id': 2, 'uid': 'b'}]");
    expect_done(
        expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                               "[{'key': {'v': 1}, 'name': 'v', 'expireAfterSeconds': 50}]}}")));
    expect_done(expect_same(live, modify_index("{'keyPattern': {'v': 1}, 'hidden': true}")));
    expect_done(expect_same(live, modify_index("{'name': 'v', 'expireAfterSeconds': 90}")));
    expect_same(live, modify_index("{'keyPattern': {'uid': 1}, 'hidden': true}"));
    expect_same(live, modify_index("{'name': 'absent', 'hidden': true}"));
    insert_all(live, "[{'_id': 3, 'uid': 'c'}]");
    static const char *const UIDS[] = {"a", "b", "c"};
    for (size_t i = 0; i < 2 * COUNT_OF(UIDS); i++) {
        if (i == COUNT_OF(UIDS)) {
            expect_done(expect_same(live, modify_index("{'name': 'v', 'hidden': false}")));
        }
        const bson_t *find = json("{'op': 'find', 'filter': {'uid': '%s'}, 'opts': {'hint': 'v'}}",
                                  UIDS[i % COUNT_OF(UIDS)]);
        assert_int_equal(number_at(expect_same(live, find), "ok"), i >= COUNT_OF(UIDS));
    }
    const bson_t *listed =
        command_around(live, live->database, json("{'listIndexes': 'things_003'}"));
    assert_contains(json_text(listed), "\"expireAfterSeconds\" : 90");
    expect_clean(live);
}

static void a_listing_passes_on_authorized_collections(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1}]");
    commands_forget(live);
    expect_done(
        expect_same(live, json("{'op': 'command', 'doc': {'listCollections': 1, 'nameOnly': true, "
                               "'authorizedCollections': true}}")));
    assert_contains(json_text(item(live->commands, bson_count_keys(live->commands) - 2)),
                    "authorizedCollections");
}

static void a_key_field_with_one_bucket_need_not_be_in_a_unique_index(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = tenant, no\nbuckets = 16, 1\n");
    expect_done(expect_same(
        live, json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                   "[{'key': {'tenant': 1, 'idem': 1}, 'name': 'u', 'unique': true}]}}")));
    insert_all(live, "[{'_id': 1, 'tenant': 'a', 'no': 1, 'idem': 7}]");
    const bson_t *again =
        json("{'op': 'insert_one', 'doc': {'_id': 2, 'tenant': 'a', 'no': 2, 'idem': 7}}");
    assert_int_equal(number_at(expect_same(live, again), "code"), 11000);
}

static void set_parameter(live_t *live, const char *name, int64_t *value)
{
    const bson_t *reply =
        command_around(live, "admin", json("{'setParameter': 1, '%s': %" PRId64 "}", name, *value));
    *value = number_at(reply, "was");
}

/* The server limits what one $lookup gathers, normally to 100 MB. Here the limit is 17 MB. */
static void a_transaction_groups_more_than_a_lookup_can_hold(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 20);
    expect_done(expect_same(
        live,
        json("{'op': 'update_many', 'doc': [{'$set': {'uid': 'a', 'pad': {'$reduce': {'input': "
             "{'$range': [0, 20]}, 'initialValue': 'x', 'in': {'$concat': ['$$value', "
             "'$$value']}}}}}]}")));
    int64_t limit = 17 << 20;
    set_parameter(live, "internalLookupStageIntermediateDocumentMaxSizeBytes", &limit);
    const bson_t *step = json("{'op': 'transaction', 'steps': [{'op': 'aggregate', 'pipeline': "
                              "[{'$group': {'_id': null, 'sum': {'$sum': '$v'}}}]}]}");
    const bson_t *result = step_through(live, step);
    set_parameter(live, "internalLookupStageIntermediateDocumentMaxSizeBytes", &limit);
    assert_json(part(result, "steps.0.docs"), "[{'_id': null, 'sum': 57}]");
}

static size_t longest_pipeline(const bson_t *doc)
{
    size_t longest = 0;
    bson_iter_t field;
    for (bson_iter_init(&field, doc); bson_iter_next(&field);) {
        const bson_t *child = part(doc, bson_iter_key(&field));
        const bool is_pipeline = child && strcmp(bson_iter_key(&field), "pipeline") == 0;
        const size_t within = child ? longest_pipeline(child) : 0;
        const size_t own = is_pipeline ? bson_count_keys(child) : 0;
        longest = BSON_MAX(longest, within);
        longest = BSON_MAX(longest, own);
    }
    return longest;
}

/* Some hosted servers allow 50 stages, and the program's own need room too. */
static void no_pipeline_of_a_union_has_over_40_stages(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\nhash = xxh3\nbuckets = 1024\n");
    insert_numbered(live, 3);
    commands_forget(live);
    expect_done(expect_same(live, json("{'op': 'find', 'opts': {'sort': {'v': 1}}}")));
    const char *group = "{'op': 'aggregate', 'pipeline': [{'$group': {'_id': '$v'}}]}";
    expect_done(expect_same(live, json("%s", group)));
    expect_done(expect_same(live, json("{'op': 'transaction', 'steps': [%s]}", group)));
    assert_in_range(longest_pipeline(live->commands), 30, 40);
}

static void a_bit_operation_moves_a_document_to_its_bucket(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 6}, {'_id': 2, 'uid': -3}, {'_id': 3}, "
                     "{'_id': 4, 'uid': {'$numberLong': '9223372036854775807'}}]");
    static const char *const OPERATIONS[] = {"'or': 9", "'xor': -2", "'and': -77", "'and': 0",
                                             "'xor': {'$numberLong': '-9223372036854775808'}"};
    for (size_t i = 0; i < COUNT_OF(OPERATIONS); i++) {
        const char *update = text_of("'doc': {'$bit': {'uid': {%s}}}", OPERATIONS[i]);
        expect_done(expect_same(live, json("{'op': 'update_many', %s}", update)));
        commands_forget(live);
        expect_done(expect_same(
            live, json("{'op': 'update_one', 'filter': {'_id': %zu, 'uid': -12345}, %s, "
                       "'opts': {'upsert': true}}",
                       10 + i, update)));
        /* A wrong prediction would be mended by a move, which deletes. */
        assert_null(strstr(commands_sent(live), "delete things_"));
        expect_same(live, json("{'op': 'find'}"));
    }
    expect_clean(live);
}

/* Returns {a: {a: ...}}, written byte by byte, since libbson's own builders recurse. */
static const bson_t *nested(uint32_t levels)
{
    enum { HEADER_BYTES = 7, LEVEL_BYTES = 8, EMPTY_BYTES = 5 };
    const uint32_t size = EMPTY_BYTES + levels * LEVEL_BYTES;
    uint8_t *bytes = bson_malloc0(size);
    for (size_t level = 0; level <= levels; level++) {
        const uint32_t length = BSON_UINT32_TO_LE(size - (uint32_t)level * LEVEL_BYTES);
        uint8_t *header = bytes + level * HEADER_BYTES;
        memcpy(header, &length, sizeof length);
        if (level < levels) {
            memcpy(header + sizeof length, "\3a", 3);
        }
    }
    const bson_t *doc = keep(bson_new_from_data(bytes, size));
    bson_free(bytes);
    return doc;
}

static void a_very_deep_argument_is_refused_before_the_driver_sees_it(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    const bson_t *deep = nested(20000);
    bson_error_t errors[4];
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(live->things, deep, NULL, NULL);
    assert_true(appshard_cursor_error(cursor, &errors[0]));
    appshard_cursor_destroy(cursor);
    cursor = appshard_collection_find_with_opts(live->things, deep, NULL, NULL);
    const bson_t *doc;
    assert_false(appshard_cursor_next(cursor, &doc));
    assert_true(appshard_cursor_error(cursor, &errors[1]));
    appshard_cursor_destroy(cursor);
    assert_false(appshard_collection_insert_one(live->things, deep, NULL, NULL, &errors[2]));
    assert_false(
        appshard_collection_replace_one(live->things, blank(), deep, NULL, NULL, &errors[3]));
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        assert_contains(errors[i].message, "deeper than 200 levels");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_cursors_id_is_zero_only_once_it_needs_no_server),
        ON_REPLICA_SET(raw_replies_have_the_servers_time),
        ON_STANDALONE(a_bulk_takes_the_clients_write_concern),
        ON_REPLICA_SET(a_commands_write_concern_error_has_the_drivers_words),
        ON_STANDALONE(an_unacknowledged_command_has_an_empty_reply),
        ON_STANDALONE(the_explanation_of_a_union_has_a_plan_and_totals),
        ON_STANDALONE(coll_mod_changes_an_index_in_every_collection),
        ON_STANDALONE(a_listing_passes_on_authorized_collections),
        ON_STANDALONE(a_key_field_with_one_bucket_need_not_be_in_a_unique_index),
        ON_REPLICA_SET(a_transaction_groups_more_than_a_lookup_can_hold),
        ON_REPLICA_SET(no_pipeline_of_a_union_has_over_40_stages),
        ON_STANDALONE(a_very_deep_argument_is_refused_before_the_driver_sees_it),
        ON_REPLICA_SET(a_bit_operation_moves_a_document_to_its_bucket),
    };
    return RUN_LIVE_TESTS(tests);
}
