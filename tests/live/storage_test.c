/* What is stored where, and which commands a call sends. */
#include "base/clock.h"
#include "support/live.h"
#include "support/rival.h"

#define CLICK_LOG "[query things.by_uid]\nkey = uid\nfields = uid, ts\n"
#define UID "AB4A821C5DB3930C32A34000799F2D710E36"

static const char *index_names(live_t *live, const char *collection)
{
    const bson_t *indexes =
        part(step_around(live, json("{'op': 'list_indexes', 'on': '%s'}", collection)), "docs");
    const char *names = "";
    for (size_t i = 0; item(indexes, i); i++) {
        names = text_of("%s%s%s", names, i > 0 ? " " : "", string_at(item(indexes, i), "name"));
    }
    return names;
}

static void a_handle_and_a_cursor_send_nothing_until_used(void **state)
{
    live_t *live = *state;
    use_layout(live, CLICK_LOG);
    appshard_cursor_t *cursor =
        appshard_collection_find_with_opts(live->things, json("{}"), NULL, NULL);
    assert_true(appshard_cursor_more(cursor));
    assert_false(appshard_cursor_error(cursor, NULL));
    appshard_cursor_destroy(cursor);
    assert_string_equal(commands_sent(live), "");
}

static void the_first_write_makes_one_bucket_and_the_record(void **state)
{
    live_t *live = *state;
    use_layout(live, CLICK_LOG);
    expect_done(step_through(
        live, json("{'op': 'insert_one', 'doc': {'url': 'x', 'uid': '" UID "', 'ts': 5}}")));
    assert_string_equal(collection_names(live), "appshard_layouts things things_by_uid_235");
    assert_string_equal(index_names(live, "things_by_uid_235"), "_id_ appshard_uid_1");
    const bson_t *row = item(stored_in(live, "things_by_uid_235"), 0);
    bson_t *log_fields = blank();
    bson_copy_to_excluding_noinit(item(stored_in(live, "things"), 0), log_fields, "url", NULL);
    assert_true(bson_equal(row, log_fields));
    assert_json(
        item(stored_in(live, "appshard_layouts"), 0),
        "{'_id': 'things', 'format': 1, "
        "'epoch': {'$oid': '000000000000000000000000'}, 'revision': {'$numberLong': '1'}, "
        "'tables': [{'name': '', 'generation': 1, 'state': 'ready'}, "
        "{'name': 'by_uid', 'fields': ['_id', 'ts', 'uid'], 'key': ['uid'], 'hash': 'charsum', "
        "'buckets': [256], 'suffix': 'decimal', 'generation': 1, 'state': 'ready'}], "
        "'own_indexes': [{'table': '', 'keys': []}, {'table': 'by_uid', 'keys': []}], "
        "'indexes': [], 'options': {}, 'periods': {}}");
}

static void a_covered_find_is_one_find_on_its_bucket(void **state)
{
    live_t *live = *state;
    use_layout(live, CLICK_LOG);
    insert_all(live, "[{'_id': 1, 'uid': '" UID "', 'ts': 5, 'url': 'x'}, {'_id': 2, 'uid': 'b'}]");
    commands_forget(live);
    assert_json(part(step_through(live, json("{'op': 'find', 'filter': {'uid': '" UID
                                             "'}, 'opts': {'projection': {'ts': 1}}}")),
                     "docs"),
                "[{'_id': 1, 'ts': 5}]");
    assert_string_equal(commands_sent(live), "find things_by_uid_235");
    commands_forget(live);
    assert_string_equal(
        string_at(step_through(live, json("{'op': 'find', 'filter': {'uid': '" UID "'}}")),
                  "docs.0.url"),
        "x");
    assert_string_equal(commands_sent(live), "find things_by_uid_235, find things");
    commands_forget(live);
    assert_int_equal(
        number_at(step_through(live, json("{'op': 'count_documents', 'filter': {'uid': 'b'}}")),
                  "count"),
        1);
    assert_string_equal(commands_sent(live), "aggregate things_by_uid_098");
}

static void the_plain_split_sends_one_command_for_each_call(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\n");
    run_job(live, appshard_admin_init, "{}");
    insert_all(live, "[{'_id': 1, 'uid': 'a'}, {'_id': 2, 'uid': 'b'}]");
    assert_json(stored_in(live, "things_097"), "[{'_id': 1, 'uid': 'a'}]");
    commands_forget(live);
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'a'}}")));
    expect_done(step_through(
        live, json("{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$set': {'v': 1}}}")));
    expect_done(step_through(live, json("{'op': 'delete_one', 'filter': {'uid': 'a'}}")));
    assert_int_equal(
        bson_count_keys(
            part(step_through(live, json("{'op': 'find', 'opts': {'sort': {'uid': 1}}}")), "docs")),
        2);
    assert_string_equal(
        commands_sent(live),
        "insert things_097, update things_097, delete things_097, aggregate things_000");
}

static void a_query_table_opens_read_only(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'big': 1}, {'_id': 2, 'uid': 'b', 'v': 2}]");
    assert_json(
        part(step_through(
                 live, json("{'op': 'find', 'on': 'things_by_uid', 'opts': {'sort': {'_id': 1}}}")),
             "docs"),
        "[{'_id': 1, 'uid': 'a'}, {'_id': 2, 'uid': 'b', 'v': 2}]");
    expect_refusal(
        step_through(live, json("{'op': 'insert_one', 'on': 'things_by_uid', 'doc': {}}")),
        APPSHARD_ERROR_REFUSED, "read-only");
    expect_refusal(step_through(live, json("{'op': 'drop', 'on': 'things_by_uid'}")),
                   APPSHARD_ERROR_REFUSED, "read-only");
}

static void an_unlisted_collection_passes_through(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    expect_done(
        step_through(live, json("{'op': 'insert_one', 'on': 'other', 'doc': {'uid': [1]}}")));
    assert_string_equal(commands_sent(live), "insert other");
}

static void count_warnings(mongoc_log_level_t level, const char *domain, const char *message,
                           void *count)
{
    (void)domain;
    *(int *)count +=
        level == MONGOC_LOG_LEVEL_WARNING && strstr(message, "under its stored layout");
}

static void another_file_works_under_the_stored_layout_and_warns_once(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 8);
    int warnings = 0;
    mongoc_log_set_handler(count_warnings, &warnings);
    use_layout(live, "key = v\nbuckets = 8\n" LOG_AND_QUERY);
    static const char *const STEPS[] = {
        "{'op': 'find', 'filter': {'uid': 'u1'}}",
        "{'op': 'insert_one', 'doc': {'_id': 9, 'uid': 'u1', 'v': 5}}",
        "{'op': 'count_documents', 'filter': {'v': 5}}", "{'op': 'list_indexes'}",
        "{'op': 'delete_many', 'filter': {'uid': 'u2'}}"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        clock_step_milliseconds(3000);
        expect_done(expect_same(live, json("%s", STEPS[i])));
    }
    mongoc_log_set_handler(mongoc_log_default_handler, NULL);
    assert_int_equal(warnings, 1);
    assert_string_equal(collection_names(live),
                        "appshard_layouts things_000 things_001 things_002 things_003");
    assert_false(appshard_admin_init(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "appshard reshard");
    use_layout(live, PLAIN_SPLIT "scatter = warn\nmissing_key = reject\nindex = v\n");
    expect_done(expect_same(live, json("{'op': 'find', 'filter': {'uid': 'u1'}}")));
}

static void a_layout_over_tables_made_by_hand_is_an_error(void **state)
{
    live_t *live = *state;
    static const char *const CASES[][2] = {{PLAIN_SPLIT, "things_002"},
                                           {LOG_AND_QUERY, "things_by_uid_002"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        use_layout(live, CASES[i][0]);
        expect_done(step_through(live, json("{'op': 'find'}")));
        step_around(live,
                    json("{'op': 'insert_one', 'on': '%s', 'doc': {'uid': 'a'}}", CASES[i][1]));
        expect_refusal(step_through(live, json("{'op': 'find'}")), APPSHARD_ERROR_LAYOUT,
                       "appshard adopt");
        expect_refusal(step_through(live, json("{'op': 'insert_one', 'doc': {}}")),
                       APPSHARD_ERROR_LAYOUT, "appshard adopt");
        assert_string_equal(collection_names(live), CASES[i][1]);
        command_around(live, live->database, json("{'dropDatabase': 1}"));
    }
}

static void a_newer_format_is_refused(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1}]");
    step_around(
        live,
        json("{'op': 'update_one', 'on': 'appshard_layouts', 'doc': {'$set': {'format': 4}}}"));
    use_layout(live, PLAIN_SPLIT);
    expect_refusal(step_through(live, json("{'op': 'find'}")), APPSHARD_ERROR_LAYOUT,
                   "upgrade libappshard");
}

static void a_drop_leaves_nothing_and_frees_the_layout(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}, {'_id': 2, 'uid': 'b'}]");
    step_around(live, json("{'op': 'insert_one', 'on': 'things_backup', 'doc': {}}"));
    expect_same(live, json("{'op': 'command', 'doc': {'drop': 'things'}}"));
    expect_same(live, json("{'op': 'drop'}"));
    assert_string_equal(collection_names(live), "appshard_layouts things_backup");
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
}

static void a_drop_fails_if_it_cannot_delete_the_documents_beside_the_record(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failAllRemoves', 'mode': 'alwaysOn'}"));
    const bson_t *failed = step_through(live, json("{'op': 'drop'}"));
    command_around(live, "admin", json("{'configureFailPoint': 'failAllRemoves', 'mode': 'off'}"));
    assert_contains(string_at(failed, "message"), "failAllRemoves");
    expect_done(step_through(live, json("{'op': 'drop'}")));
    assert_true(bson_empty(stored_in(live, "appshard_layouts")));
}

static void a_job_fails_if_it_cannot_note_its_run(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    command_around(live, live->database,
                   json("{'collMod': 'appshard_layouts', 'validator': {'_id.job': null}}"));
    assert_false(appshard_admin_verify(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "validation");
}

static void a_write_after_a_drop_elsewhere_brings_the_indexes_back(void **state)
{
    live_t *live = *state;
    static const char *const CASES[][2] = {{PLAIN_SPLIT, "things_001"},
                                           {LOG_AND_QUERY, "things_by_uid_001"}};
    static const char *const WRITES[] = {
        "{'op': 'insert_one', 'doc': {'uid': 'a'}}",
        "{'op': 'insert_many', 'docs': [{'uid': 'a'}, {'uid': 'b'}]}",
        "{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$set': {'v': 1}}, "
        "'opts': {'upsert': true}}"};
    for (size_t i = 0; i < 2; i++) {
        use_layout(live, CASES[i][0]);
        expect_done(step_through(live, json("%s", WRITES[1])));
        for (size_t j = 0; j < 3; j++) {
            command_around(live, live->database, json("{'dropDatabase': 1}"));
            expect_done(step_through(live, json("%s", WRITES[j])));
            assert_string_equal(index_names(live, CASES[i][1]), "_id_ appshard_uid_1");
            assert_int_equal(bson_count_keys(stored_in(live, CASES[i][1])), 1);
            assert_int_equal(
                strcmp(string_at(stored_in(live, "appshard_layouts"), "0._id"), "things"), 0);
        }
        command_around(live, live->database, json("{'dropDatabase': 1}"));
    }
}

static void init_makes_every_collection_and_later_indexes(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    bson_t *reply = blank();
    assert_ok(appshard_admin_init(live->things, NULL, NULL, reply, &live->error), live->error);
    assert_int_equal(number_at(reply, "created"), 5);
    use_layout(live, LOG_AND_QUERY "index = -v\n");
    reply = blank();
    assert_ok(appshard_admin_init(live->things, NULL, NULL, reply, &live->error), live->error);
    assert_int_equal(number_at(reply, "created"), 0);
    assert_string_equal(index_names(live, "things_by_uid_003"),
                        "_id_ appshard_uid_1 appshard_v_-1");
}

static void a_batch_with_an_array_key_stores_nothing(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    expect_refusal(step_through(live, json("{'op': 'insert_many', 'docs': [{'uid': 'a'}, "
                                           "{'uid': ['b']}], 'opts': {'ordered': false}}")),
                   APPSHARD_ERROR_KEY, "document 1");
    assert_string_equal(collection_names(live), "");
}

static void a_row_gets_the_timestamp_that_the_server_gave_the_log(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    expect_done(step_through(
        live,
        json("{'op': 'insert_one', 'doc': {'uid': 'a', 'v': {'$timestamp': {'t': 0, 'i': 0}}}}")));
    assert_true(bson_equal(stored_in(live, "things"), stored_in(live, "things_by_uid_001")));
}

static void an_unreachable_server_is_an_error(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    /* The URI names a replica set that the test's server is not in, so no server can
     * be selected. */
    mongoc_client_t *client =
        mongoc_client_new(text_of("%s%creplicaSet=absent&serverSelectionTimeoutMS=100",
                                  strchr(live->uri, '?') ? live->uri : text_of("%s/", live->uri),
                                  strchr(live->uri, '?') ? '&' : '?'));
    static const char *const STEPS[] = {"{'op': 'find'}", "{'op': 'count_documents'}",
                                        "{'op': 'insert_one', 'doc': {}}", "{'op': 'delete_many'}"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        assert_int_equal(number_at(run_on_library(&(side_t){run_on_library, client, live->database,
                                                            live->shard, NULL},
                                                  json("%s", STEPS[i])),
                                   "domain"),
                         MONGOC_ERROR_SERVER_SELECTION);
    }
    mongoc_client_destroy(client);
}

static void query_tables_have_small_pages_where_the_server_allows(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 1);
    fail_next_commands(live, "create", 1, 8000);
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'u1'}}")));
    const bson_t *tuned =
        part(command_around(
                 live, live->database,
                 json("{'listCollections': 1, 'filter': "
                      "{'options.storageEngine.wiredTiger.configString': 'leaf_page_max=4KB'}}")),
             "cursor.firstBatch");
    assert_int_equal(bson_count_keys(tuned), 1);
    assert_string_equal(string_at(tuned, "0.name"), "things_by_uid_001");
    const bson_t *stats =
        command_around(live, live->database, json("{'collStats': 'things_by_uid_001'}"));
    assert_contains(string_at(stats, "indexDetails.appshard_uid_1.creationString"),
                    "leaf_page_max=2KB");
    /* A key may be longer than a page. */
    const bson_t *long_key = json("{'uid': '%09000d'}", 1);
    expect_done(
        step_through(live, keep(BCON_NEW("op", "insert_one", "doc", BCON_DOCUMENT(long_key)))));
    const bson_t *count =
        keep(BCON_NEW("op", "count_documents", "filter", BCON_DOCUMENT(long_key)));
    assert_int_equal(number_at(step_through(live, count), "count"), 1);
    expect_clean(live);
}

static void rows_that_an_index_holds_whole_keep_the_default_pages(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY "index = uid, v, _id\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    const bson_t *stats =
        command_around(live, live->database, json("{'collStats': 'things_by_uid_001'}"));
    assert_contains(string_at(stats, "wiredTiger.creationString"), "leaf_page_max=32KB");
    assert_contains(string_at(stats, "indexDetails.appshard_uid_1_v_1__id_1.creationString"),
                    "leaf_page_max=2KB");
}

static void a_refused_index_takes_no_other_with_it(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    commands_forget(live);
    expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                           "'indexes': [{'key': {'v': 1}, 'name': '*'}]}}"));
    assert_null(strstr(commands_sent(live), "dropIndexes"));
}

/* The bucket of the uid "d" is the first, so the overtaken drop has passed it by then. */
static void drop_and_insert_before_a_drop(live_t *live, const char *command)
{
    static int drops;
    if (strcmp(command, "drop") != 0 || ++drops % 2 != 0) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, LOG_AND_QUERY);
    expect_done(rival_step(&rival, json("{'op': 'drop'}")));
    expect_done(rival_step(&rival, json("{'op': 'insert_one', 'doc': {'_id': 2, 'uid': 'd'}}")));
    rival_close(&rival);
}

static void an_overtaken_drop_spares_what_was_stored_after_the_other(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    live->before_command = drop_and_insert_before_a_drop;
    expect_done(expect_same(live, json("{'op': 'drop'}")));
    assert_null(live->before_command);
    expect_done(step_on_oracle(live, json("{'op': 'insert_one', 'doc': {'_id': 2, 'uid': 'd'}}")));
    expect_same(live,
                json("{'op': 'find', 'filter': {'uid': 'd'}, 'opts': {'projection': {'uid': 1}}}"));
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_drop_fails_if_it_cannot_delete_the_documents_beside_the_record),
        ON_STANDALONE(a_job_fails_if_it_cannot_note_its_run),
        ON_BOTH(an_overtaken_drop_spares_what_was_stored_after_the_other),
        ON_STANDALONE(a_handle_and_a_cursor_send_nothing_until_used),
        ON_BOTH(the_first_write_makes_one_bucket_and_the_record),
        ON_BOTH(a_covered_find_is_one_find_on_its_bucket),
        ON_BOTH(the_plain_split_sends_one_command_for_each_call),
        ON_STANDALONE(a_query_table_opens_read_only),
        ON_STANDALONE(an_unlisted_collection_passes_through),
        ON_STANDALONE(another_file_works_under_the_stored_layout_and_warns_once),
        ON_STANDALONE(a_layout_over_tables_made_by_hand_is_an_error),
        ON_STANDALONE(a_newer_format_is_refused),
        ON_BOTH(a_drop_leaves_nothing_and_frees_the_layout),
        ON_BOTH(a_write_after_a_drop_elsewhere_brings_the_indexes_back),
        ON_STANDALONE(init_makes_every_collection_and_later_indexes),
        ON_STANDALONE(a_batch_with_an_array_key_stores_nothing),
        ON_BOTH(a_row_gets_the_timestamp_that_the_server_gave_the_log),
        ON_STANDALONE(an_unreachable_server_is_an_error),
        ON_REPLICA_SET(query_tables_have_small_pages_where_the_server_allows),
        ON_REPLICA_SET(rows_that_an_index_holds_whole_keep_the_default_pages),
        ON_STANDALONE(a_refused_index_takes_no_other_with_it),
    };
    return RUN_LIVE_TESTS(tests);
}
