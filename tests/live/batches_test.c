/* Statements that are sent together end as they would one by one. */
#include "support/rival.h"

static const char *const LAYOUTS[] = {PLAIN_SPLIT, LOG_AND_QUERY, PLAIN_SPLIT LOG_AND_QUERY};

static side_t rival;

#define SET(filter, fields)                                                                        \
    "{'op': 'update_one', 'filter': {" filter "}, 'doc': {'$set': {" fields "}}}"
#define INC(filter) "{'op': 'update_one', 'filter': {" filter "}, 'doc': {'$inc': {'v': 1}}}"
#define UPSERT(filter)                                                                             \
    "{'op': 'update_one', 'filter': {" filter                                                      \
    "}, 'doc': {'$inc': {'v': 1}}, 'opts': {'upsert': true}}"
#define DELETE(filter) "{'op': 'delete_one', 'filter': {" filter "}}"
#define U1 "'uid': 'u1'"
#define U2 "'uid': 'u2'"

static void expect_same_everywhere(live_t *live, const char *steps)
{
    for (size_t i = 0; i < COUNT_OF(LAYOUTS) * 2; i++) {
        use_layout(live, LAYOUTS[i / 2]);
        insert_numbered(live, 4);
        expect_same(live, json("{'op': 'bulk', 'opts': {'ordered': %s}, 'steps': [%s]}",
                               i % 2 ? "true" : "false", steps));
        expect_same(live, json("{'op': 'find', 'opts': {'sort': {'uid': 1, 'v': 1}, "
                               "'projection': {'_id': 0}}}"));
        expect_clean(live);
        expect_same(live, json("{'op': 'drop'}"));
    }
}

static void an_error_keeps_its_index_and_ends_an_ordered_bulk(void **state)
{
    expect_same_everywhere(*state,
                           INC(U2) "," INC(U1) "," INC(U2) "," SET(U1, "'v': 'text'") "," INC(
                               U2) "," INC(U1) "," INC(U2) "," INC(U1));
}

static void an_invalid_update_fails_without_a_match(void **state)
{
    expect_same_everywhere(*state,
                           INC(U1) "," INC(U2) ", {'op': 'update_one', 'filter': {'uid': 'none'}, "
                                               "'doc': {'$bad': {'v': 1}}}," INC(U1));
}

static void a_statement_sees_what_the_earlier_ones_did(void **state)
{
    expect_same_everywhere(
        *state, INC(U2) "," SET(U1, "'v': 5") "," INC(U1 ", 'v': 1") "," INC(U1 ", 'v': 5") "," INC(
                    U1 ", 'v': 6") "," DELETE(U2) "," DELETE(U2) "," DELETE(U1));
}

static void an_upsert_is_matched_by_the_next_one(void **state)
{
    expect_same_everywhere(*state, UPSERT(U1) "," UPSERT(U2) "," UPSERT("'uid': 'new'") "," UPSERT(
                                       "'uid': 'new'") "," UPSERT(U1));
}

static void a_change_of_the_key_is_followed(void **state)
{
    expect_same_everywhere(*state,
                           INC(U2) "," SET(U1, "'uid': 'u5'") "," INC("'uid': 'u5'") "," SET(
                               "'_id': 1", "'uid': 'u6'") "," INC("'_id': 1") "," INC(U1));
}

static void two_documents_with_one_id_are_both_deleted(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    expect_done(
        step_through(live, json("{'op': 'insert_many', 'docs': [{'_id': 1, " U1 ", 'v': 1}, "
                                "{'_id': 1, " U2 ", 'v': 2}]}")));
    const bson_t *result = expect_done(step_through(
        live, json("{'op': 'bulk', 'steps': [" DELETE("'v': 1") "," DELETE("'v': 2") "]}")));
    assert_int_equal(number_at(result, "reply.nRemoved"), 2);
    assert_int_equal(count_of(live, "things"), 0);
}

static void ordered_updates_of_many_uids_share_their_commands(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    commands_forget(live);
    expect_done(step_through(live, json("{'op': 'bulk', 'steps': [" INC(U1) "," INC(U2) "," INC(
                                       U1) "," INC(U2) "," INC(U1) "]}")));
    assert_non_null(
        strstr(commands_sent(live), "update things_002, update things_003, commitTransaction"));
}

static void change_a_uid_before_the_transaction(live_t *live, const char *command)
{
    if (strcmp(command, "update") == 0) {
        live->before_command = NULL;
        expect_done(rival_step(&rival, json(SET("'_id': 1", "'uid': 'u3'"))));
    }
}

static void a_batch_notices_a_change_since_its_search(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 4);
    rival = rival_open(live, LOG_AND_QUERY);
    live->before_command = change_a_uid_before_the_transaction;
    const bson_t *bulk =
        json("{'op': 'bulk', 'steps': [" INC("'_id': 2") "," SET("'_id': 1", "'uid': 'u1'") "]}");
    assert_int_equal(number_at(expect_done(step_through(live, bulk)), "reply.nModified"), 2);
    rival_close(&rival);
    assert_int_equal(number_at(stored_in(live, "things"), "2.v"), 3);
    expect_clean(live);
}

static void a_batch_crosses_a_switch(void **state)
{
    live_t *live = *state;
    for (size_t i = 0; i < 2; i++) {
        use_layout(live, LAYOUTS[i]);
        insert_numbered(live, 4);
        rival = rival_open(live, "key = uid\nhash = xxh3\nbuckets = 3\n");
        appshard_collection_t *things =
            appshard_get_collection(rival.shard, rival.client, live->database, STEP_COLLECTION);
        assert_ok(appshard_admin_reshard(things, NULL, NULL, NULL, &live->error), live->error);
        appshard_collection_destroy(things);
        rival_close(&rival);
        expect_same(live, json("{'op': 'bulk', 'steps': [" INC(U1) "," INC(U1) "," INC(U2) "]}"));
        expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
        expect_same(live, json("{'op': 'drop'}"));
    }
}

static void the_driver_retries_a_batch_as_on_a_plain_collection(void **state)
{
    enum { NOT_WRITABLE_PRIMARY = 10107 };
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, 'data': "
                        "{'failCommands': ['update'], 'errorCode': %d, 'errorLabels': "
                        "['RetryableWriteError']}}",
                        NOT_WRITABLE_PRIMARY));
    const bson_t *bulk = json("{'op': 'bulk', 'steps': [" INC(U1) "," INC(U1) "]}");
    assert_int_equal(number_at(expect_done(step_through(live, bulk)), "reply.nModified"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(an_error_keeps_its_index_and_ends_an_ordered_bulk),
        ON_REPLICA_SET(an_invalid_update_fails_without_a_match),
        ON_REPLICA_SET(a_statement_sees_what_the_earlier_ones_did),
        ON_REPLICA_SET(an_upsert_is_matched_by_the_next_one),
        ON_REPLICA_SET(a_change_of_the_key_is_followed),
        ON_REPLICA_SET(two_documents_with_one_id_are_both_deleted),
        ON_REPLICA_SET(ordered_updates_of_many_uids_share_their_commands),
        ON_REPLICA_SET(a_batch_notices_a_change_since_its_search),
        ON_REPLICA_SET(a_batch_crosses_a_switch),
        ON_REPLICA_SET(the_driver_retries_a_batch_as_on_a_plain_collection),
    };
    return RUN_LIVE_TESTS(tests);
}
