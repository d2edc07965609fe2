/* A program's own collection is never taken for one of the layout's. */
#include "support/live.h"

static const char RESERVED[] = "uses for its physical collections";
static const char STRANGER[] = "the layout did not make it";

static void every_write_to_a_reserved_name_is_refused(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    static const char *const STEPS[] = {
        "'op': 'insert_one', 'doc': {}",
        "'op': 'insert_many', 'docs': [{}]",
        "'op': 'insert', 'doc': {}",
        "'op': 'update_one', 'doc': {'$set': {'v': 1}}, 'opts': {'upsert': true}",
        "'op': 'replace_one', 'doc': {}",
        "'op': 'delete_many'",
        "'op': 'find_and_modify'",
        "'op': 'bulk', 'steps': [{'op': 'insert_one', 'doc': {}}]",
        "'op': 'drop'",
        "'op': 'command', 'doc': {'insert': 'things_001', 'documents': [{}]}",
        "'op': 'command', 'via': 'client', 'doc': {'create': 'things_002'}",
        "'op': 'command', 'doc': {'createIndexes': 'things_old1_002', 'indexes': []}",
        "'op': 'command', 'doc': {'cloneCollectionAsCapped': 'x', 'toCollection': 'things_002'}",
        "'op': 'aggregate', 'pipeline': [{'$out': 'things_002'}]",
        "'op': 'aggregate', 'pipeline': [{'$merge': {'into': 'things_002'}}]",
    };
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        expect_refusal(step_through(live, json("{%s, 'on': 'things_001'}", STEPS[i])),
                       APPSHARD_ERROR_REFUSED, RESERVED);
    }
    appshard_collection_t *other =
        appshard_get_collection(live->shard, live->client, live->database, "other");
    assert_false(appshard_collection_rename(other, NULL, "things_002", true, &live->error));
    assert_contains(live->error.message, RESERVED);
    appshard_collection_destroy(other);
    assert_string_equal(collection_names(live), "appshard_layouts things_001");
    expect_same(live, json("{'op': 'find'}"));
}

static void other_names_and_reads_pass_through(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    assert_int_equal(count_of(live, "things_001"), 1);
    expect_done(expect_same(live, json("{'op': 'insert_one', 'on': 'things_004', 'doc': {}}")));
    expect_done(expect_same(live, json("{'op': 'drop'}")));
    assert_int_equal(count_of(live, "things_004"), 1);
}

static void under_a_wildcard_no_name_is_left_unsplit(void **state)
{
    live_t *live = *state;
    use_layout(live, "[collection rooms]\nnamespace = @.room*\nkey = uid\nbuckets = 4\n");
    static const char *const NAMES[] = {"room_001", "room_g2", "room_old1"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const bson_t *insert = json("{'op': 'insert_one', 'on': '%s', 'doc': {}}", NAMES[i]);
        expect_refusal(step_through(live, insert), APPSHARD_ERROR_REFUSED, RESERVED);
    }
    expect_done(step_through(live, json("{'op': 'insert_one', 'on': 'room_004', 'doc': {}}")));
    assert_string_equal(collection_names(live), "appshard_layouts room_004_000");
}

static void make_stranger(live_t *live, const char *name)
{
    const bson_t *docs = json("[{'_id': 8, 'ts': 1}, {'_id': 9, 'ts': 1}]");
    expect_done(step_around(live, keep(BCON_NEW("op", "insert_many", "on", BCON_UTF8(name), "docs",
                                                BCON_ARRAY(docs)))));
}

static void expect_job_refused(live_t *live, job_fn job, const char *opts)
{
    assert_false(job(live->things, json("%s", opts), NULL, blank(), &live->error));
    assert_contains(live->error.message, STRANGER);
}

static void expect_stranger_untouched(live_t *live, const char *name, const char *uid)
{
    use_layout(live, PLAIN_SPLIT "time_field = ts\nretain = 1d\n");
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    expect_same(live, json("{'op': 'find'}"));
    make_stranger(live, name);
    const char *const steps[] = {
        "{'op': 'find'}",
        "{'op': 'count_documents'}",
        "{'op': 'delete_many'}",
        "{'op': 'update_one', 'filter': {'_id': 9}, 'doc': {'$set': {'v': 1}}}",
        text_of("{'op': 'insert_one', 'doc': {'uid': '%s'}}", uid),
        "{'op': 'command', 'doc': {'collMod': 'things', 'validator': {'a': 1}}}",
        "{'op': 'drop'}",
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        expect_refusal(step_through(live, json("%s", steps[i])), APPSHARD_ERROR_LAYOUT, STRANGER);
    }
    expect_job_refused(live, appshard_admin_init, "{}");
    expect_job_refused(live, appshard_admin_purge, "{}");
    expect_job_refused(live, appshard_admin_repair, "{}");
    expect_job_refused(live, appshard_admin_reshard, "{}");
    expect_same(live, json("{'op': 'find', 'filter': {'uid': 'a'}}"));
    assert_json(stored_in(live, name), "[{'_id': 8, 'ts': 1}, {'_id': 9, 'ts': 1}]");

    command_around(live, "admin",
                   json("{'renameCollection': '%s.%s', 'to': '%s.mine'}", live->database, name,
                        live->database));
    expect_done(expect_same(live, json("{'op': 'find'}")));
    expect_done(expect_same(live, json("{'op': 'drop'}")));
}

static void another_clients_collection_is_not_read_changed_or_dropped(void **state)
{
    expect_stranger_untouched(*state, "things_002", "b");
}

/* Documents without the key do belong in the first bucket. */
static void nor_is_one_with_the_first_buckets_name(void **state)
{
    expect_stranger_untouched(*state, "things_000", "d");
}

static void nor_is_one_with_a_name_of_an_earlier_layout(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    use_layout(live, "key = uid\nbuckets = 2\n");
    run_job(live, appshard_admin_reshard, "{}");
    make_stranger(live, "things_old1_003");
    expect_job_refused(live, appshard_admin_reshard, "{'cleanUp': true}");
    expect_refusal(step_through(live, json("{'op': 'drop'}")), APPSHARD_ERROR_LAYOUT, STRANGER);
    assert_int_equal(count_of(live, "things_old1_003"), 2);
}

static void a_bucket_is_known_by_its_documents_or_its_index(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}, {'_id': 2}]");
    expect_done(expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                       "'indexes': [{'key': {'uid': 1}, 'name': 'mine'}]}}")));
    command_around(live, live->database, json("{'dropIndexes': 'things_001', 'index': '*'}"));
    command_around(live, live->database, json("{'dropIndexes': 'things_000', 'index': '*'}"));
    use_layout(live, PLAIN_SPLIT);
    expect_done(expect_same(live, json("{'op': 'find'}")));
    run_job(live, appshard_admin_repair, "{}");
    expect_clean(live);
}

static void after_init_the_check_is_one_listing_for_each_process(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    run_job(live, appshard_admin_init, "{}");
    insert_numbered(live, 8);
    use_layout(live, PLAIN_SPLIT);
    commands_forget(live);
    expect_done(step_through(live, json("{'op': 'find'}")));
    expect_done(step_through(live, json("{'op': 'find'}")));
    assert_string_equal(
        commands_sent(live),
        "find appshard_layouts, listCollections, aggregate things_000, aggregate things_000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(every_write_to_a_reserved_name_is_refused),
        ON_STANDALONE(other_names_and_reads_pass_through),
        ON_STANDALONE(under_a_wildcard_no_name_is_left_unsplit),
        ON_BOTH(another_clients_collection_is_not_read_changed_or_dropped),
        ON_STANDALONE(nor_is_one_with_the_first_buckets_name),
        ON_REPLICA_SET(nor_is_one_with_a_name_of_an_earlier_layout),
        ON_STANDALONE(a_bucket_is_known_by_its_documents_or_its_index),
        ON_STANDALONE(after_init_the_check_is_one_listing_for_each_process),
    };
    return RUN_LIVE_TESTS(tests);
}
