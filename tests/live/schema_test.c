/* Every physical collection has the indexes and options that one plain collection would have. */
#include "support/migration.h"

#define BY_EMAIL                                                                                   \
    PLAIN_SPLIT "[query things.by_email]\nkey = email\nbuckets = 4\nfields = email, ts\n"
#define TTL_INDEX "{'key': {'ts': 1}, 'name': 'ttl', 'expireAfterSeconds': 3600}"
#define UNIQUE_UID "{'key': {'uid': 1}, 'name': 'u', 'unique': true}"
#define UNIQUE_EMAIL "{'key': {'email': 1}, 'name': 'email', 'unique': true}"

enum { BUCKETS = 4, UNAUTHORIZED = 13, DUPLICATE_KEY = 11000 };

static const bson_t *command(const char *text)
{
    return json("{'op': 'command', 'doc': %s}", text);
}

static const bson_t *create_indexes(const char *specifications)
{
    return command(text_of("{'createIndexes': 'things', 'indexes': [%s]}", specifications));
}

static const char *indexes_of(live_t *live, const char *collection)
{
    return json_text(
        command_around(live, live->database, json("{'listIndexes': '%s'}", collection)));
}

static int buckets_with(live_t *live, const char *words)
{
    int count = 0;
    for (int i = 0; i < BUCKETS; i++) {
        count += strstr(indexes_of(live, text_of("things_00%d", i)), words) != NULL;
    }
    return count;
}

static void start(live_t *live, const char *layout)
{
    use_layout(live, layout);
    insert_numbered(live, 20);
    run_job(live, appshard_admin_init, "{}");
}

/* MongoDB 8.3 ignores the unknown name, and earlier servers reject the command. */
static void a_drop_with_an_unknown_name_treats_all_buckets_alike(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT);
    expect_same(live,
                create_indexes(TTL_INDEX ", {'key': {'uid': 1}, 'name': 'u', 'unique': true}"));
    const bson_t *result =
        expect_same(live, command("{'dropIndexes': 'things', 'index': ['u', 'ttl', 'absent']}"));
    assert_int_equal(buckets_with(live, "expireAfterSeconds"),
                     number_at(result, "ok") ? 0 : BUCKETS);
    expect_same(live, json("{'op': 'list_indexes'}"));
}

static void a_failing_command_builds_no_ttl_and_leaves_nothing(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_EMAIL);
    insert_all(live,
               "[{'_id': 1, 'uid': 'a', 'email': 'x'}, {'_id': 2, 'uid': 'b', 'email': 'x'}]");
    const char *names = collection_names(live);
    commands_forget(live);
    const bson_t *result = step_through(live, create_indexes(TTL_INDEX ", " UNIQUE_EMAIL));
    assert_int_equal(number_at(result, "code"), DUPLICATE_KEY);
    for (size_t i = 0; item(live->commands, i); i++) {
        const char *collection = string_at(item(live->commands, i), "createIndexes");
        if (collection && strncmp(collection, "things_", strlen("things_")) == 0) {
            assert_null(strstr(json_text(item(live->commands, i)), "expireAfterSeconds"));
        }
    }
    assert_string_equal(collection_names(live), names);
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_clean(live);
}

static void a_ttl_index_needs_no_right_to_use_collmod(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT);
    fail_next_commands(live, "collMod", 100, UNAUTHORIZED);
    expect_done(expect_same(live, create_indexes(TTL_INDEX)));
    assert_int_equal(buckets_with(live, "\"expireAfterSeconds\" : 3600"), BUCKETS);
}

static void an_index_can_be_asked_for_again_in_its_own_spelling(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT);
    expect_same(live, create_indexes(UNIQUE_UID ", " UNIQUE_UID));
    for (int round = 0; round < 2; round++) {
        expect_same(live, create_indexes("{'key': {'ts': 1}, 'name': 't', 'expireAfterSeconds': "
                                         "7200.5}, {'key': {'v': 1.0}, 'name': 'v', 'sparse': 1}"));
        expect_same(live, json("{'op': 'list_indexes'}"));
    }
    expect_clean(live);
}

static void one_collmod_changes_an_index_and_the_validator(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT);
    expect_same(live, create_indexes(TTL_INDEX));
    expect_done(expect_same(live, command("{'collMod': 'things', 'validator': {'v': {'$lt': 9}}, "
                                          "'index': {'keyPattern': {'ts': 1}, 'hidden': 1}}")));
    assert_int_equal(buckets_with(live, "\"hidden\" : true"), BUCKETS);
    expect_same(live, json("{'op': 'insert_one', 'doc': {'_id': 50, 'uid': 'b', 'v': 9}}"));
    expect_same(live, command("{'collMod': 'things', 'validator': {}}"));
    expect_done(expect_same(live, json("{'op': 'insert_one', 'doc': {'_id': 51, 'uid': 'b'}}")));
}

static void init_replaces_an_index_of_the_layout(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT "index = uid, v\n");
    use_layout(live, PLAIN_SPLIT "index = uid, ts\n");
    const bson_t *status = run_job(live, appshard_admin_status, "{}");
    assert_string_equal(string_at(status, "tables.0.missing_indexes.0"), "appshard_uid_1_ts_1");
    assert_string_equal(string_at(status, "tables.0.surplus_indexes.0"), "appshard_uid_1_v_1");

    /* Neither a write nor a call on the program's indexes builds it. */
    insert_all(live, "[{'_id': 50, 'uid': 'a'}]");
    expect_same(live, create_indexes(TTL_INDEX));
    assert_int_equal(buckets_with(live, "appshard_uid_1_ts_1"), 0);

    run_job(live, appshard_admin_init, "{}");
    assert_int_equal(buckets_with(live, "appshard_uid_1_ts_1"), BUCKETS);
    assert_int_equal(buckets_with(live, "appshard_uid_1_v_1"), 0);
    status = run_job(live, appshard_admin_status, "{}");
    assert_false(has(status, "tables.0.missing_indexes.0") ||
                 has(status, "tables.0.surplus_indexes.0"));

    use_layout(live, PLAIN_SPLIT "index = uid, v\n");
    command_around(live, live->database, json("{'drop': 'things_001'}"));
    insert_all(live, "[{'_id': 51, 'uid': 'a'}, {'_id': 52, 'uid': 'b'}]");
    run_job(live, appshard_admin_repair, "{}");
    assert_int_equal(buckets_with(live, "appshard_uid_1_ts_1"), BUCKETS);
    assert_int_equal(buckets_with(live, "appshard_uid_1_v_1"), 0);
}

static void an_index_command_leaves_new_processes_nothing_to_check(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT);
    const bson_t *const commands[] = {create_indexes(TTL_INDEX), create_indexes(TTL_INDEX),
                                      command("{'collMod': 'things', 'validator': {'uid': 'a'}}"),
                                      command("{'dropIndexes': 'things', 'index': 'ttl'}")};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        expect_done(step_through(live, commands[i]));
        use_layout(live, PLAIN_SPLIT);
        commands_forget(live);
        expect_done(step_through(live, json("{'op': 'insert_one', 'doc': {'uid': 'a'}}")));
        assert_string_equal(commands_sent(live),
                            "find appshard_layouts, listCollections, insert things_001");
    }
}

static void asking_again_for_an_index_touches_one_collection(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT);
    expect_same(live, create_indexes(TTL_INDEX));
    commands_forget(live);
    expect_done(step_through(live, create_indexes(TTL_INDEX)));
    assert_contains(commands_sent(live), "createIndexes things_000");
    assert_null(strstr(commands_sent(live), "things_001"));
    assert_null(strstr(commands_sent(live), "aside"));
}

static void a_write_refuses_a_filled_bucket_that_lacks_a_unique_index(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    expect_same(live, create_indexes("{'key': {'uid': 1}, 'name': 'u', 'unique': true}"));
    command_around(live, live->database,
                   json("{'insert': 'things_001', 'documents': [{'uid': 'a'}]}"));
    const bson_t *insert = json("{'op': 'insert_one', 'doc': {'uid': 'a'}}");
    expect_refusal(step_through(live, insert), APPSHARD_ERROR_LAYOUT, "appshard repair");
    run_job(live, appshard_admin_repair, "{}");
    assert_int_equal(number_at(step_through(live, insert), "code"), DUPLICATE_KEY);
}

static void repair_drops_an_index_that_the_program_does_not_have(void **state)
{
    live_t *live = *state;
    start(live, PLAIN_SPLIT);
    command_around(live, live->database,
                   json("{'createIndexes': 'things_002', 'indexes': [" TTL_INDEX "]}"));
    const bson_t *report = run_job(live, appshard_admin_verify, "{}");
    assert_int_equal(number_at(report, "found.surplus_indexes"), 1);
    assert_false(number_at(report, "clean"));
    run_job(live, appshard_admin_repair, "{}");
    assert_int_equal(buckets_with(live, "expireAfterSeconds"), 0);
    expect_clean(live);
}

static void an_index_that_another_client_gave_the_log_stays(void **state)
{
    live_t *live = *state;
    start(live, LOG_AND_QUERY);
    on_both_without_library(live, "{'op': 'command', 'doc': {'createIndexes': 'things', "
                                  "'indexes': [{'key': {'w': 1}, 'name': 'w'}]}}");
    run_job(live, appshard_admin_repair, "{}");
    expect_same(live, create_indexes("{'key': {'v': 1}, 'name': 'v'}"));
    run_elsewhere(live, appshard_admin_reshard, PLAIN_SPLIT, "{}");
    expect_same(live, json("{'op': 'list_indexes'}"));
    assert_contains(indexes_of(live, "things_g2_003"), "\"name\" : \"w\"");
}

static void a_unique_index_must_hold_the_key_as_it_is(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    const bson_t *step = create_indexes("{'key': {'uid': 'text'}, 'name': 't', 'unique': true}");
    expect_refusal(step_through(live, step), APPSHARD_ERROR_REFUSED, "cannot be enforced");
    assert_string_equal(collection_names(live), "");
}

static void a_large_validator_on_many_buckets_is_listed_in_pages(void **state)
{
    live_t *live = *state;
    const char *layout = "key = uid\nbuckets = 32\n";
    use_layout(live, layout);
    expect_done(expect_same(
        live,
        command(text_of("{'create': 'things', 'validator': {'v': {'$ne': '%0600000d'}}}", 0))));
    run_job(live, appshard_admin_init, "{}");
    use_layout(live, layout);
    insert_numbered(live, 40);
    expect_same(live, json("{'op': 'find'}"));
    const bson_t *listed = expect_done(step_through(live, command("{'listCollections': 1}")));
    assert_contains(json_text(listed), "\"name\" : \"things\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_drop_with_an_unknown_name_treats_all_buckets_alike),
        ON_REPLICA_SET(a_failing_command_builds_no_ttl_and_leaves_nothing),
        ON_STANDALONE(a_ttl_index_needs_no_right_to_use_collmod),
        ON_STANDALONE(an_index_can_be_asked_for_again_in_its_own_spelling),
        ON_REPLICA_SET(one_collmod_changes_an_index_and_the_validator),
        ON_STANDALONE(init_replaces_an_index_of_the_layout),
        ON_STANDALONE(an_index_command_leaves_new_processes_nothing_to_check),
        ON_STANDALONE(asking_again_for_an_index_touches_one_collection),
        ON_STANDALONE(a_write_refuses_a_filled_bucket_that_lacks_a_unique_index),
        ON_STANDALONE(repair_drops_an_index_that_the_program_does_not_have),
        ON_STANDALONE(an_index_that_another_client_gave_the_log_stays),
        ON_STANDALONE(a_unique_index_must_hold_the_key_as_it_is),
        ON_STANDALONE(a_large_validator_on_many_buckets_is_listed_in_pages),
    };
    return RUN_LIVE_TESTS(tests);
}
