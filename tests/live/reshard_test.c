/* Resharding. The test's own router keeps the old layout throughout, as a running program would. */
#include "base/clock.h"
#include "support/migration.h"

#define BY_XXH3 "[query things.by_uid]\nkey = uid\nhash = xxh3\nbuckets = 3\nfields = uid, v\n"

static const bson_t *try_reshard(live_t *live, const char *layout, const char *opts,
                                 interruption_t interruption)
{
    return try_job(live, appshard_admin_reshard, layout, opts, interruption);
}

static const bson_t *reshard(live_t *live, const char *layout, const char *opts)
{
    return run_elsewhere(live, appshard_admin_reshard, layout, opts);
}

static void reshard_under_stale_routers(live_t *live, const char *from, const char *to,
                                        const char *a_new_name)
{
    use_layout(live, from);
    insert_numbered(live, 20);
    migrate_under_stale_routers(live, appshard_admin_reshard, from, to, "{'renameLog': true}");
    assert_contains(collection_names(live), a_new_name);
    expect_done(step_through(live, json("{'op': 'drop'}")));
    assert_string_equal(collection_names(live), "appshard_layouts system.views");
}

static void a_query_table_gets_another_hash(void **state)
{
    reshard_under_stale_routers(*state, LOG_AND_QUERY, BY_XXH3, "things_by_uid_g2_002");
}

static void the_log_gets_other_buckets(void **state)
{
    reshard_under_stale_routers(*state, PLAIN_SPLIT, "key = uid\nbounds = \"u2\"\n",
                                "things_g2_001");
}

static void a_query_table_is_added(void **state)
{
    reshard_under_stale_routers(
        *state, LOG_AND_QUERY,
        LOG_AND_QUERY "[query things.by_w]\nkey = w\nbuckets = 2\nfields = w\n", "things_g2");
}

static void a_query_table_gives_way_to_a_split_log(void **state)
{
    reshard_under_stale_routers(*state, LOG_AND_QUERY, PLAIN_SPLIT, "things_g2_003");
}

static void a_transaction_follows_a_switch(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 20);
    reshard(live, BY_XXH3, "{}");
    change_things(live);
    reshard(live, LOG_AND_QUERY, "{}");
    const bson_t *counting = json("{'op': 'transaction', 'steps': [{'op': 'count_documents'}]}");
    expect_same(live, counting);
}

static void an_open_find_goes_on(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 30);
    appshard_cursor_t *cursors[] = {
        appshard_collection_find_with_opts(live->things, blank(), json("{'batchSize': 2}"), NULL),
        appshard_collection_find_with_opts(
            live->things, blank(),
            json("{'batchSize': 2, 'limit': 7, 'projection': {'_id': 0, 'none': 1}}"), NULL),
        appshard_collection_aggregate(live->things, MONGOC_QUERY_NONE,
                                      json("{'pipeline': [{'$sort': {'_id': 1}}]}"),
                                      json("{'batchSize': 2}"), NULL),
    };
    const bson_t *doc;
    int64_t sums[3] = {0};
    for (size_t i = 0; i < 9; i++) {
        assert_true(appshard_cursor_next(cursors[i % 3], &doc));
        sums[i % 3] += 1000 + number_at(doc, "_id");
    }

    reshard(live, "key = uid\nbuckets = 2\n", "{}");
    for (size_t i = 0; i < 3; i++) {
        while (appshard_cursor_next(cursors[i], &doc)) {
            sums[i] += 1000 + number_at(doc, "_id");
        }
        assert_ok(!appshard_cursor_error(cursors[i], &live->error), live->error);
        appshard_cursor_destroy(cursors[i]);
    }
    assert_int_equal(sums[0], 30 * 1000 + 29 * 30 / 2);
    assert_int_equal(sums[1], 7 * 1000);
    assert_int_equal(sums[2], sums[0]);
}

/* The first three documents are read before the switch, and the rest after it. */
static void an_open_find_in_order_goes_on_only_where_it_fits(void **state)
{
    static const struct {
        const char *opts;
        const char *values; /* the ids that it must return, or NULL if it must fail */
    } FINDS[] = {
        {"'sort': {'_id': -1}, 'skip': 2, 'limit': 6", "27 26 25 24 23 22 "},
        {"'sort': {'_id': 1}", NULL},            /* The new document sorts before those read. */
        {"'sort': {'_id': 1}, 'skip': 9", NULL}, /* It also shifts the skip. */
        {"'skip': 1", NULL},
        {"'projection': {'_id': 0}", NULL}, /* Without ids, changed documents look new. */
    };
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 30);
    appshard_cursor_t *cursors[COUNT_OF(FINDS)];
    const char *values[COUNT_OF(FINDS)];
    const bson_t *doc;
    for (size_t i = 0; i < COUNT_OF(FINDS); i++) {
        cursors[i] = appshard_collection_find_with_opts(
            live->things, blank(), json("{'batchSize': 1, %s}", FINDS[i].opts), NULL);
        values[i] = "";
        for (int read = 0; read < 3; read++) {
            assert_true(appshard_cursor_next(cursors[i], &doc));
            values[i] = text_of("%s%" PRId64 " ", values[i], number_at(doc, "_id"));
        }
    }
    expect_same(live, json("{'op': 'insert_one', 'doc': {'_id': -1, 'uid': 'u1'}}"));
    expect_same(
        live,
        json("{'op': 'update_many', 'filter': {'_id': {'$lt': 20}}, 'doc': {'$inc': {'v': 1}}}"));
    reshard(live, "key = uid\nbuckets = 2\n", "{}");
    reshard(live, "key = uid\nbuckets = 2\n", "{'cleanUp': true}");
    for (size_t i = 0; i < COUNT_OF(FINDS); i++) {
        while (appshard_cursor_next(cursors[i], &doc)) {
            values[i] = text_of("%s%" PRId64 " ", values[i], number_at(doc, "_id"));
        }
        assert_int_equal(appshard_cursor_error(cursors[i], &live->error), !FINDS[i].values);
        if (FINDS[i].values) {
            assert_contains(values[i], FINDS[i].values);
        } else {
            assert_contains(live->error.message, "while the cursor was open");
        }
        appshard_cursor_destroy(cursors[i]);
    }
}

static void try_a_second_run(live_t *live)
{
    expect_done(expect_same(
        live, json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                   "[{'key': {'uid': 1, '_id': 1}, 'name': 'late', 'unique': true}]}}")));
    assert_null(try_reshard(live, "key = uid\nbuckets = 8\n", "{}", (interruption_t){0}));
    assert_contains(live->error.message, "an unfinished run is taking");
}

static void it_resumes_from_each_step_and_can_be_abandoned(void **state)
{
    live_t *live = *state;
    const char *to = "key = uid\nbuckets = 2\n";
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 20);
    const char *before = collection_names(live);
    assert_true(number_at(reshard(live, to, "{'dryRun': true}"), "open_files") > 0);
    assert_string_equal(collection_names(live), before);
    assert_null(try_reshard(live, to, "{}", (interruption_t){.stop_at = "copying"}));
    reshard(live, to, "{'abandon': true}");
    assert_string_equal(collection_names(live), before);

    static const char *const STEPS[] = {"making collections", "copying", "catching up",
                                        "comparing"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        assert_null(try_reshard(live, to, "{'rate': 20}", (interruption_t){.stop_at = STEPS[i]}));
        assert_int_equal(live->error.code, APPSHARD_ERROR_STOPPED);
        change_things(live);
    }
    assert_ok(
        try_reshard(live, to, "{}",
                    (interruption_t){.stop_at = "catching up", .meanwhile = try_a_second_run}),
        live->error);
    expect_same(live, json("{'op': 'find'}"));
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_clean(live);
    assert_string_equal(string_at(reshard(live, to, "{}"), "outcome"), "unchanged");
    assert_contains(json_text(run_job(live, appshard_admin_status, "{}")),
                    "\"step\" : \"abandoned\"");
}

static void what_would_be_lost_is_refused(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    expect_done(step_through(live, json("{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'a', "
                                        "'v': [1]}, {'_id': 1, 'uid': 'b'}]}")));
    expect_done(step_around(live, json("{'op': 'insert_one', 'on': 'things_g2_001', 'doc': {}}")));
    assert_null(try_reshard(live, "key = v\nbuckets = 2\n", "{}", (interruption_t){0}));
    assert_contains(live->error.message, "needs the name things_g2_001");
    command_around(live, live->database, json("{'drop': 'things_g2_001'}"));
    assert_null(try_reshard(live, "key = v\nbuckets = 2\n", "{}", (interruption_t){0}));
    assert_contains(live->error.message, "{ \"_id\" : 1 } has no place");
    reshard(live, PLAIN_SPLIT, "{'abandon': true}");
    assert_null(try_reshard(live, "", "{}", (interruption_t){0}));
    assert_contains(live->error.message, "has an id twice");
    reshard(live, "", "{'abandon': true}");
    assert_int_equal(count_of(live, "things"), 2);
    expect_done(
        step_through(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                                "[{'key': {'uid': 1}, 'name': 'u', 'unique': true}]}}")));
    assert_null(try_reshard(live, "key = w\n", "{}", (interruption_t){0}));
    assert_contains(live->error.message, "a unique index without");
}

/* A switch renames each old collection, and then puts a view in its place as a fence. Dropping the
 * views recreates the instant between the two. */
static void an_absent_collection_is_not_taken_for_an_empty_one(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 20);
    appshard_t *own = live->shard;
    appshard_t *stale_routers[4];
    for (size_t i = 0; i < COUNT_OF(stale_routers); i++) {
        stale_routers[i] = shard_with(live, PLAIN_SPLIT);
        live->shard = stale_routers[i];
        assert_int_equal(count_of(live, "things"), 20);
    }
    reshard(live, "key = uid\nbuckets = 2\n", "{}");
    for (int bucket = 0; bucket < 4; bucket++) {
        command_around(live, live->database, json("{'drop': 'things_00%d'}", bucket));
    }
    static const char *const CALLS[] = {
        "{'op': 'find', 'filter': {'uid': 'u2'}}", "{'op': 'count_documents'}",
        "{'op': 'aggregate', 'on': 'other', 'pipeline': [{'$unionWith': 'things'}]}",
        "{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}"};
    for (size_t i = 0; i < COUNT_OF(stale_routers); i++) {
        live->shard = stale_routers[i];
        expect_done(expect_same(live, json("%s", CALLS[i])));
        appshard_destroy(stale_routers[i]);
    }
    live->shard = own;
}

enum { ARRIVING = 6000 };

static void insert_arriving(live_t *live)
{
    bson_t *docs = blank();
    for (int i = 0; i < ARRIVING; i++) {
        BSON_APPEND_DOCUMENT(docs, text_of("%d", i), json("{'_id': %d, 'uid': %d}", 1000 + i, i));
    }
    expect_done(step_through(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)))));
    commands_forget(live);
}

/* Counts the statements of all commands of this kind that went to the new query table. */
static size_t count_copies(const live_t *live, const char *kind, const char *list, size_t *commands)
{
    size_t statements = 0;
    for (size_t i = 0; item(live->commands, i); i++) {
        const bson_t *command = item(live->commands, i);
        if (has(command, list) && strstr(string_at(command, kind), "_g2_")) {
            statements += bson_count_keys(part(command, list));
            ++*commands;
        }
    }
    return statements;
}

static void documents_that_arrive_are_inserted_once_in_large_batches(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 20);
    const interruption_t arrival = {.stop_at = "catching up", .meanwhile = insert_arriving};
    assert_ok(try_reshard(live, BY_XXH3, "{}", arrival), live->error);
    size_t commands = 0;
    assert_int_equal(count_copies(live, "insert", "documents", &commands), ARRIVING);
    assert_int_equal(count_copies(live, "update", "updates", &commands), 0);
    assert_in_range(commands, 3, 6);
    assert_int_equal(count_of(live, "things_by_uid"), 20 + ARRIVING);
}

/* The copy of the deleted document is still in the new log, and blocks that of its successor. */
static void reuse_a_unique_value(live_t *live)
{
    expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': 1}}"));
    insert_all(live, "[{'_id': 100, 'uid': 'u1', 'v': 1}]");
}

static void changes_during_the_copy_are_mended_despite_a_unique_index(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\nbuckets = 1\n");
    insert_numbered(live, 20);
    expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': "
                           "[{'key': {'uid': 1, 'v': 1}, 'name': 'u', 'unique': true}]}}"));
    const interruption_t reuse = {.stop_at = "copying", .meanwhile = reuse_a_unique_value};
    assert_ok(try_reshard(live, "key = uid\nbuckets = 2\n", "{}", reuse), live->error);
    expect_same(live, json("{'op': 'find'}"));
}

static void repeat_an_id(live_t *live)
{
    expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'c'}}")));
}

static void insert_an_id_twice(live_t *live)
{
    expect_done(step_through(live, json("{'op': 'insert_many', 'docs': [{'_id': 2, 'uid': 'a'}, "
                                        "{'_id': 2, 'uid': 'c'}]}")));
}

/* The buckets of 'a' and 'c' become one, which cannot hold an id twice. */
static void an_id_that_is_repeated_after_the_audit_stops_the_switch(void **state)
{
    live_t *live = *state;
    void (*const repeats[])(live_t *) = {repeat_an_id, insert_an_id_twice};
    for (size_t i = 0; i < COUNT_OF(repeats); i++) {
        use_layout(live, PLAIN_SPLIT);
        expect_done(
            step_through(live, json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a'}}")));
        const interruption_t repeat = {.stop_at = "catching up", .meanwhile = repeats[i]};
        assert_null(try_reshard(live, "key = uid\nbuckets = 2\n", "{}", repeat));
        assert_contains(live->error.message, "an id twice");
        assert_int_equal(count_of(live, "things"), 2 + i);
        expect_done(step_through(live, json("{'op': 'drop'}")));
    }
}

static void note_falling_behind(mongoc_log_level_t level, const char *domain, const char *message,
                                void *context)
{
    (void)level;
    (void)domain;
    *(bool *)context |= strstr(message, "is falling behind") != NULL;
}

/* Each of these deletes' batches makes the reshard search the new table, which is made slow. */
static void delete_all_and_slow_down(live_t *live)
{
    expect_done(step_through(live, json("{'op': 'delete_many'}")));
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': {'times': 10}, 'data': "
                        "{'failCommands': ['delete'], 'blockConnection': true, "
                        "'blockTimeMS': 1100}}"));
}

static void a_reshard_that_falls_behind_says_so(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_arriving(live);
    bool has_warned = false;
    mongoc_log_set_handler(note_falling_behind, &has_warned);
    const interruption_t burst = {.stop_at = "catching up", .meanwhile = delete_all_and_slow_down};
    const bson_t *report = try_reshard(live, BY_XXH3, "{}", burst);
    mongoc_log_set_handler(mongoc_log_default_handler, NULL);
    assert_ok(report, live->error);
    assert_true(has_warned);
    assert_int_equal(count_of(live, "things_by_uid"), 0);
}

static void a_reshard_makes_the_present_period_of_any_length(void **state)
{
    static const char *const PERIODS[] = {"hour", "day", "week", "month"};
    live_t *live = *state;
    use_layout(live, "time_field = ts\n");
    insert_numbered(live, 1);
    for (size_t i = 0; i < COUNT_OF(PERIODS); i++) {
        run_elsewhere(live, appshard_admin_reshard,
                      text_of("time_field = ts\nperiod = %s\n", PERIODS[i]), "{}");
        assert_contains(collection_names(live), text_of("things_g%zu_2", i + 2));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_query_table_gets_another_hash),
        ON_BOTH(the_log_gets_other_buckets),
        ON_BOTH(a_query_table_is_added),
        ON_REPLICA_SET(a_query_table_gives_way_to_a_split_log),
        ON_REPLICA_SET(a_transaction_follows_a_switch),
        ON_REPLICA_SET(an_open_find_goes_on),
        ON_REPLICA_SET(an_open_find_in_order_goes_on_only_where_it_fits),
        ON_BOTH(it_resumes_from_each_step_and_can_be_abandoned),
        ON_REPLICA_SET(what_would_be_lost_is_refused),
        ON_REPLICA_SET(an_absent_collection_is_not_taken_for_an_empty_one),
        ON_REPLICA_SET(documents_that_arrive_are_inserted_once_in_large_batches),
        ON_REPLICA_SET(changes_during_the_copy_are_mended_despite_a_unique_index),
        ON_REPLICA_SET(an_id_that_is_repeated_after_the_audit_stops_the_switch),
        ON_REPLICA_SET(a_reshard_makes_the_present_period_of_any_length),
        ON_REPLICA_SET(a_reshard_that_falls_behind_says_so),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
