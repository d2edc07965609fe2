/* Reads over many collections, where a plain union would be wrong or refused; and cursors. */
#include "support/live.h"

static void expect_same_for_each(live_t *live, const char *const *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        expect_done(expect_same(live, json("%s", steps[i])));
    }
}

static void create_index(live_t *live, const char *index)
{
    expect_done(expect_same(
        live,
        json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': [%s]}}", index)));
}

static void text_scores_survive_the_union(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\nbuckets = 16\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a', 's': 'x y'}, {'_id': 2, 'uid': 'b', 's': 'x x z'}, "
                     "{'_id': 3, 'uid': 'c', 's': 'x'}, {'_id': 4, 'uid': 'd', 's': 'q'}]");
    assert_int_equal(
        number_at(
            expect_same(live,
                        json("{'op': 'find', 'filter': {'uid': 'e', '$text': {'$search': 'x'}}}")),
            "code"),
        27);
    create_index(live, "{'key': {'s': 'text'}, 'name': 't'}");
    static const char *const STEPS[] = {
        "{'op': 'find', 'filter': {'$text': {'$search': 'x'}}, "
        "'opts': {'projection': {'score': {'$meta': 'textScore'}}, "
        "'sort': {'score': {'$meta': 'textScore'}}, 'limit': 2}}",
        "{'op': 'find', 'filter': {'$text': {'$search': 'x'}}, "
        "'opts': {'projection': {'score': {'$meta': 'textScore'}}}}",
        "{'op': 'find', 'filter': {'$text': {'$search': 'x'}}, "
        "'opts': {'sort': {'score': {'$meta': 'textScore'}}}}",
        "{'op': 'aggregate', 'pipeline': [{'$match': {'$text': {'$search': 'x'}}}, "
        "{'$project': {'score': {'$meta': 'textScore'}}}]}",
        "{'op': 'count_documents', 'filter': {'$text': {'$search': 'x'}}}",
        "{'op': 'update_many', 'filter': {'$text': {'$search': 'z'}}, 'doc': {'$set': {'v': 1}}}",
        "{'op': 'delete_one', 'filter': {'$text': {'$search': 'q'}}}",
    };
    expect_same_for_each(live, STEPS, COUNT_OF(STEPS));
}

static void a_hint_reaches_every_collection(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(
        live,
        "[{'_id': 1, 'uid': 'a', 'v': 1}, {'_id': 2, 'uid': 'b'}, {'_id': 3, 'uid': 'c', 'v': 3}]");
    create_index(live, "{'key': {'v': 1}, 'name': 'sparse', 'sparse': true}");
    static const char *const STEPS[] = {
        "{'op': 'find', 'opts': {'hint': 'sparse'}}",
        "{'op': 'find', 'opts': {'hint': {'v': 1}, 'min': {'v': 2}, 'returnKey': true}}",
        "{'op': 'command', 'doc': {'count': 'things', 'hint': 'sparse'}}",
        "{'op': 'update_many', 'doc': {'$set': {'w': 1}}, 'opts': {'hint': 'sparse'}}",
    };
    expect_same_for_each(live, STEPS, COUNT_OF(STEPS));
    expect_refusal(
        step_through(live, json("{'op': 'find', 'opts': {'hint': 'sparse', 'sort': {'_id': 1}}}")),
        APPSHARD_ERROR_REFUSED, "hint of a sparse");
    expect_refusal(
        step_through(live, json("{'op': 'count_documents', 'opts': {'hint': 'sparse'}}")),
        APPSHARD_ERROR_REFUSED, "hint of a sparse");
}

static void a_default_collation_holds_without_the_first_bucket(void **state)
{
    live_t *live = *state;
    static const char *const LAYOUTS[] = {"key = uid\nbuckets = 64\n", LOG_AND_QUERY};
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        use_layout(live, LAYOUTS[i]);
        expect_done(expect_same(live, json("{'op': 'command', 'doc': {'create': 'things', "
                                           "'collation': {'locale': 'en', 'strength': 2}}}")));
        insert_all(live, "[{'_id': 1, 'uid': 'a', 'v': 'b'}, {'_id': 2, 'uid': 'A', 'v': 'C'}, "
                         "{'_id': 3, 'uid': 7, 'v': 'B'}]");
        step_around(live, json("{'op': 'drop', 'on': 'things_000'}"));
        static const char *const STEPS[] = {
            "{'op': 'find', 'filter': {'uid': 'a'}, "
            "'opts': {'sort': {'v': 1}, 'projection': {'v': 1}}}",
            "{'op': 'find', 'filter': {'uid': 7, 'v': 'b'}, 'opts': {'projection': {'v': 1}}}",
            "{'op': 'count_documents', 'filter': {'v': 'b'}}",
            "{'op': 'update_many', 'filter': {'uid': 'A'}, 'doc': {'$set': {'v': 1}}}",
            "{'op': 'drop'}",
        };
        expect_same_for_each(live, STEPS, COUNT_OF(STEPS));
    }
}

static void a_hinted_find_sees_the_buckets_that_its_transaction_has_made(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\nbuckets = 64\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    expect_same(live, json("{'op': 'transaction', 'commit': true, 'steps': ["
                           "{'op': 'insert_one', 'doc': {'_id': 2, 'uid': 'b'}}, "
                           "{'op': 'find', 'opts': {'hint': '_id_'}}]}"));
}

static void what_only_a_find_can_do(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'v': [5, {'b': 9}], 'at': [0, 0]}, "
                     "{'_id': 2, 'uid': 'b', 'v': [{'b': 3}, {'b': 4}]}, "
                     "{'_id': 3, 'uid': 'c', 'v': {'b': 1}}]");
    static const char *const STEPS[] = {
        "{'op': 'find', 'opts': {'sort': {'v.b': 1}, 'projection': {'uid': 1}}}",
        "{'op': 'aggregate', 'pipeline': [{'$sort': {'v.b': 1}}, {'$project': {'uid': 1}}]}",
        "{'op': 'find', "
        "'opts': {'sort': {'uid': -1}, 'skip': 1, 'projection': {'v': {'$slice': -1}, '_id': 0}}}",
        "{'op': 'find', 'filter': {'v.b': {'$gt': 3}}, "
        "'opts': {'sort': {'uid': 1}, 'projection': {'v.$': 1}}}",
        "{'op': 'find', 'opts': {'projection': {'v': {'$elemMatch': {'b': 4}}}}}",
        "{'op': 'find', 'filter': {'$where': 'this._id > 1'}}",
        "{'op': 'find', 'opts': {'projection': {}, 'limit': 0, 'sort': {'_id': 1}, "
        "'noCursorTimeout': true, 'allowDiskUse': true, 'comment': 'x'}}",
    };
    expect_same_for_each(live, STEPS, COUNT_OF(STEPS));
    static const char *const WRONG[] = {
        "{'skip': -1}",       "{'limit': -1}",
        "{'limit': 'x'}",     "{'sort': 1}",
        "{'sort': {'v': 2}}", "{'unknown': 1}",
        "{'$max': 1}",        "{'projection': {'v': {'$slice': 'x'}}, 'sort': {'v': 1}}"};
    for (size_t i = 0; i < COUNT_OF(WRONG); i++) {
        assert_false(
            number_at(expect_same(live, json("{'op': 'find', 'opts': %s}", WRONG[i])), "ok"));
    }
    create_index(live, "{'key': {'at': '2d'}, 'name': 'geo'}");
    expect_done(
        expect_same(live, json("{'op': 'find', 'filter': {'uid': 'a', 'at': {'$near': [1, 1]}}}")));
    static const char *const REFUSED[][2] = {
        {"{'op': 'find', 'filter': {'at': {'$near': [1, 1]}}}", "$near"},
        {"{'op': 'find', 'filter': {'$where': 'true'}, 'opts': {'sort': {'v': 1}}}", "$where"},
        {"{'op': 'aggregate', 'pipeline': [{'$geoNear': {'near': [1, 1], 'distanceField': 'd'}}]}",
         "$geoNear"},
        {"{'op': 'aggregate', 'pipeline': [{'$planCacheStats': {}}]}", "$planCacheStats"},
        {"{'op': 'command', "
         "'doc': {'mapReduce': 'things', 'map': 'x', 'reduce': 'y', 'out': {'inline': 1}}}",
         "mapReduce"},
        {"{'op': 'command', 'via': 'client', 'doc': {'compact': 'things'}}", "compact"},
    };
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++) {
        expect_refusal(step_through(live, json("%s", REFUSED[i][0])), APPSHARD_ERROR_REFUSED,
                       REFUSED[i][1]);
    }
}

static void a_pipeline_elsewhere_never_sees_an_empty_collection(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\n");
    insert_all(
        live,
        "[{'_id': 1, 'uid': 'a', 'up': 'b'}, {'_id': 2, 'uid': 'b'}, {'_id': 3, 'uid': 'A'}]");
    static const char *const STEPS[] = {
        "{'op': 'command', "
        "'doc': {'create': 'other', 'collation': {'locale': 'en', 'strength': 2}}}",
        "{'op': 'insert_many', 'on': 'other', 'docs': [{'_id': 1, 'who': ['b', 'c']}, {'_id': 2}]}",
        "{'op': 'aggregate', 'on': 'other', 'pipeline': [{'$lookup': {'from': 'things', "
        "'localField': 'who', 'foreignField': 'uid', 'as': 'j'}}]}",
        "{'op': 'aggregate', 'on': 'other', "
        "'pipeline': [{'$unionWith': {'coll': 'things', 'pipeline': [{'$match': {'uid': 'a'}}]}}]}",
        "{'op': 'aggregate', 'on': 'other', "
        "'pipeline': [{'$facet': {'f': [{'$lookup': {'from': 'other', 'pipeline': [{'$lookup': "
        "{'from': 'things', 'pipeline': [{'$count': 'n'}], 'as': 'k'}}], 'as': 'j'}}]}}]}",
        "{'op': 'command', 'via': 'database', 'doc': {'aggregate': 1, "
        "'pipeline': [{'$documents': [{'x': 1}]}, {'$unionWith': 'things'}], 'cursor': {}}}",
        "{'op': 'aggregate', 'pipeline': [{'$match': {'uid': {'$ne': 'b'}}}, {'$out': 'copy'}]}",
        "{'op': 'find', 'on': 'copy'}",
    };
    expect_same_for_each(live, STEPS, COUNT_OF(STEPS));
    static const char *const REFUSED[][2] = {
        {"{'$out': 'things'}", "$out"},
        {"{'$merge': {'into': 'things'}}", "$merge"},
        {"{'$graphLookup': {'from': 'things', 'startWith': '$who', 'connectFromField': 'up', "
         "'connectToField': 'uid', 'as': 'j'}}",
         "$graphLookup"},
    };
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++) {
        expect_refusal(
            step_through(
                live, json("{'op': 'aggregate', 'on': 'other', 'pipeline': [%s]}", REFUSED[i][0])),
            APPSHARD_ERROR_REFUSED, REFUSED[i][1]);
    }
    expect_refusal(
        step_through(live,
                     json("{'op': 'command', 'doc': {'create': 'view', 'viewOn': 'things'}}")),
        APPSHARD_ERROR_REFUSED, "things");
}

static void a_long_filter_stays_within_one_command(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\nbuckets = 128\n");
    insert_numbered(live, 100);
    bson_t *keys = blank();
    bson_t *ids = blank();
    for (int i = 0; i < 12000; i++) {
        BSON_APPEND_UTF8(keys, text_of("%d", i),
                         i % 2 ? text_of("u%d", i)
                               : text_of("%c-padding-padding-%d", '!' + i % 90, i));
        BSON_APPEND_INT64(ids, text_of("%d", i), (int64_t)i * 2);
    }
    assert_int_equal(
        number_at(expect_same(live, keep(BCON_NEW("op", "count_documents", "filter", "{", "uid",
                                                  "{", "$in", BCON_ARRAY(keys), "}", "}"))),
                  "count"),
        50);
    assert_int_equal(
        number_at(expect_same(live, keep(BCON_NEW("op", "count_documents", "filter", "{", "_id",
                                                  "{", "$in", BCON_ARRAY(ids), "}", "}"))),
                  "count"),
        50);
}

static int64_t open_cursors(live_t *live)
{
    return number_at(
        command_around(live, "admin",
                       json("{'aggregate': 1, 'cursor': {}, "
                            "'pipeline': [{'$currentOp': {'idleCursors': true, 'localOps': true}}, "
                            "{'$match': {'type': 'idleCursor', "
                            "'ns': {'$gte': '%s.', '$lt': '%s/'}}}, {'$count': 'n'}]}",
                            live->database, live->database)),
        "cursor.firstBatch.0.n");
}

static void a_cursor_that_ends_early_leaves_nothing_open(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 40);
    static const char *const OPTIONS[] = {
        "{'batchSize': 2}", "{'batchSize': 2, 'hint': '_id_'}",
        "{'batchSize': 2, 'sort': {'v': 1}, 'projection': {'x': {'$slice': 1}}}"};
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        appshard_collection_t *handle = appshard_collection_copy(live->things);
        appshard_cursor_t *cursor =
            appshard_collection_find_with_opts(handle, json("{}"), json("%s", OPTIONS[i]), NULL);
        appshard_collection_destroy(handle);
        const bson_t *doc;
        assert_true(appshard_cursor_next(cursor, &doc));
        assert_ptr_equal(appshard_cursor_current(cursor), doc);
        assert_int_not_equal(appshard_cursor_get_id(cursor), 0);
        assert_int_equal(open_cursors(live), 1);
        appshard_cursor_destroy(cursor);
        assert_int_equal(open_cursors(live), 0);
    }
}

static void a_cursor_behaves_as_the_drivers_does(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 10);
    appshard_cursor_t *cursor =
        appshard_collection_find_with_opts(live->things, json("{}"), NULL, NULL);
    const bson_t *doc;
    mongoc_host_list_t host;
    assert_true(appshard_cursor_set_limit(cursor, -2));
    assert_int_equal(appshard_cursor_get_limit(cursor), -2);
    appshard_cursor_set_batch_size(cursor, 7);
    assert_int_equal(appshard_cursor_get_batch_size(cursor), 7);
    assert_true(appshard_cursor_next(cursor, &doc));
    assert_false(appshard_cursor_set_limit(cursor, 5));
    assert_int_not_equal(appshard_cursor_get_server_id(cursor), 0);
    appshard_cursor_get_host(cursor, &host);
    assert_contains(live->uri, host.host_and_port);
    assert_true(appshard_cursor_next(cursor, &doc));
    assert_false(appshard_cursor_next(cursor, &doc));
    assert_false(appshard_cursor_more(cursor));
    assert_false(appshard_cursor_error(cursor, NULL));
    assert_false(appshard_cursor_next(cursor, &doc));
    assert_true(appshard_cursor_error(cursor, &live->error));
    assert_int_equal(live->error.code, MONGOC_ERROR_CURSOR_INVALID_CURSOR);
    appshard_cursor_destroy(cursor);
}

static void a_drop_under_a_cursor_is_an_error(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    static const char *const OPTIONS[] = {"{'batchSize': 2}", "{'hint': '_id_'}"};
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        insert_numbered(live, 40);
        appshard_cursor_t *cursor = appshard_collection_find_with_opts(
            live->things, json("{}"), json("%s", OPTIONS[i]), NULL);
        const bson_t *doc;
        assert_true(appshard_cursor_next(cursor, &doc));
        expect_same(live, json("{'op': 'drop'}"));
        while (appshard_cursor_next(cursor, &doc)) {
        }
        assert_true(appshard_cursor_error(cursor, NULL));
        appshard_cursor_destroy(cursor);
    }
}

static void raw_cursors_stats_and_explain(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 20);
    bson_t *reply = blank();
    assert_ok(appshard_collection_command_simple(live->things,
                                                 json("{'find': 'things', 'batchSize': 3}"), NULL,
                                                 reply, &live->error),
              live->error);
    const int64_t id = number_at(reply, "cursor.id");
    reply = blank();
    assert_ok(appshard_collection_command_simple(
                  live->things,
                  keep(BCON_NEW("killCursors", "things", "cursors", "[", BCON_INT64(id), "]")),
                  NULL, reply, &live->error),
              live->error);
    assert_int_equal(number_at(reply, "cursorsKilled.0"), id);

    const bson_t *stats = json("{'op': 'command', 'doc': {'collStats': 'things'}}");
    static const char *const FIGURES[] = {"reply.count", "reply.size", "reply.avgObjSize",
                                          "reply.nindexes"};
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        assert_int_equal(number_at(step_through(live, stats), FIGURES[i]),
                         number_at(step_on_oracle(live, stats), FIGURES[i]));
    }
    reply = blank();
    assert_ok(appshard_collection_command_simple(live->things, json("{'validate': 'things'}"), NULL,
                                                 reply, &live->error),
              live->error);
    assert_true(number_at(reply, "valid"));
    assert_int_equal(number_at(reply, "nrecords"), 20);

    const bson_t *explained = expect_done(step_through(
        live,
        json(
            "{'op': 'command', 'doc': {'explain': {'find': 'things', 'filter': {'uid': 'u1'}}}}")));
    assert_string_equal(string_at(explained, "reply.appshard.collections.0"), "things_002");
    assert_contains(json_text(explained), "appshard_uid_1");
    expect_done(step_through(live, json("{'op': 'command', 'doc': {'explain': {'delete': 'things', "
                                        "'deletes': [{'q': {}, 'limit': 0}]}}}")));
    expect_same(live, json("{'op': 'count_documents'}"));
    const bson_t *listed =
        step_through(live, json("{'op': 'command', 'doc': {'listCollections': 1, 'nameOnly': true, "
                                "'filter': {'type': 'collection'}}}"));
    assert_json(part(listed, "docs"), "[{'name': 'things', 'type': 'collection'}]");
}

static void an_index_of_one_field_turns_no_missing_field_into_null(void **state)
{
    live_t *live = *state;
    static const char *const LAYOUTS[] = {"time_field = f\nretain = 2d\n", "key = f\nbuckets = 2\n",
                                          "index = f\n"};
    static const char *const READS[] = {
        "{'op': 'find', 'opts': {'sort': {'f': 1}, 'projection': {'f': 1, '_id': 0}}}",
        "{'op': 'find', 'filter': {'f': {'$ne': 2}}, 'opts': {'projection': {'_id': 0, 'f': 1}}}",
        "{'op': 'aggregate', 'pipeline': [{'$sort': {'f': 1}}, {'$project': {'f': 1, '_id': 0}}]}",
        "{'op': 'aggregate', "
        "'pipeline': [{'$match': {'f': {'$ne': 2}}}, {'$project': {'f': 1, '_id': 0}}]}",
    };
    for (size_t l = 0; l < COUNT_OF(LAYOUTS); l++) {
        use_layout(live, LAYOUTS[l]);
        insert_all(live, "[{'_id': 1}, {'_id': 2, 'f': 1}]");
        for (size_t i = 0; i < COUNT_OF(READS); i++) {
            expect_done(expect_same(live, json("%s", READS[i])));
        }
        expect_same(live, json("{'op': 'drop'}"));
    }
}

static void rare_spellings_of_a_read_give_the_same(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 9);
    expect_done(expect_same(
        live, json("{'op': 'command', 'doc': {'find': 'things', 'sort': {'_id': 1}, "
                   "'skip': {'$numberDecimal': '2'}, 'limit': {'$numberDecimal': '3.0'}}}")));
    commands_forget(live);
    expect_done(expect_same(live, json("{'op': 'find', 'filter': {'$and': [{'v': {'$gt': 0}}, "
                                       "{'$and': [{'uid': {'$in': ['u0', 'u1', 'u2']}}]}]}}")));
    assert_contains(json_text(live->commands), "{ \"$in\" : [ \"u1\" ] }");
    expect_same(live, json("{'op': 'command', 'doc': {'explain': {'count': 'other'}, "
                           "'pipeline': [{'$unionWith': 'things'}]}}"));
}

static void a_raw_cursor_outlives_a_rejected_get_more(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 20);
    bson_t *reply = blank();
    const bson_t *find = json("{'find': 'things', 'batchSize': 3}");
    assert_ok(appshard_collection_command_simple(live->things, find, NULL, reply, &live->error),
              live->error);
    const int64_t id = number_at(reply, "cursor.id");
    const bson_t *bad = keep(
        BCON_NEW("getMore", BCON_INT64(id), "collection", "things", "batchSize", BCON_INT32(-1)));
    assert_false(appshard_collection_command_simple(live->things, bad, NULL, NULL, &live->error));
    const bson_t *good = keep(BCON_NEW("getMore", BCON_INT64(id), "collection", "things"));
    reply = blank();
    assert_ok(appshard_collection_command_simple(live->things, good, NULL, reply, &live->error),
              live->error);
    assert_int_equal(bson_count_keys(part(reply, "cursor.nextBatch")), 17);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_raw_cursor_outlives_a_rejected_get_more),
        ON_STANDALONE(text_scores_survive_the_union),
        ON_STANDALONE(a_hint_reaches_every_collection),
        ON_STANDALONE(a_default_collation_holds_without_the_first_bucket),
        ON_REPLICA_SET(a_hinted_find_sees_the_buckets_that_its_transaction_has_made),
        ON_STANDALONE(what_only_a_find_can_do),
        ON_STANDALONE(a_pipeline_elsewhere_never_sees_an_empty_collection),
        ON_STANDALONE(a_long_filter_stays_within_one_command),
        ON_STANDALONE(a_cursor_that_ends_early_leaves_nothing_open),
        ON_STANDALONE(a_cursor_behaves_as_the_drivers_does),
        ON_STANDALONE(a_drop_under_a_cursor_is_an_error),
        ON_BOTH(raw_cursors_stats_and_explain),
        ON_STANDALONE(an_index_of_one_field_turns_no_missing_field_into_null),
        ON_STANDALONE(rare_spellings_of_a_read_give_the_same),
    };
    return RUN_LIVE_TESTS(tests);
}
