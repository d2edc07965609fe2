/* Writes beside other callers end as they do on one collection. */
#include "support/rival.h"

#include <stdatomic.h>

enum { CALLERS = 4, KEYS = 30 };

static side_t rival;
static _Atomic int misses;

static void start_with(live_t *live, const char *layout)
{
    use_layout(live, layout);
    run_job(live, appshard_admin_init, "{}");
}

static void upsert_ids_with_own_uid(const side_t *side, int number)
{
    for (int id = 0; id < KEYS; id++) {
        rival_checked_step(side,
                           json("{'op': 'update_one', 'filter': {'_id': %d}, 'opts': {'upsert': "
                                "true}, 'doc': {'$setOnInsert': {'uid': '%c'}, '$inc': {'v': 1}}}",
                                id, 'a' + number));
    }
}

static int64_t sum_of_v(live_t *live)
{
    return number_at(step_through(live, json("{'op': 'aggregate', 'pipeline': [{'$group': "
                                             "{'_id': 0, 'v': {'$sum': '$v'}}}]}")),
                     "docs.0.v");
}

static void racing_upserts_never_double_an_id(void **state)
{
    live_t *live = *state;
    start_with(live, PLAIN_SPLIT);
    run_rivals(live, PLAIN_SPLIT, CALLERS, upsert_ids_with_own_uid);
    assert_int_equal(count_of(live, "things"), KEYS);
    assert_int_equal(sum_of_v(live), CALLERS * KEYS);
}

static void an_upsert_does_not_double_an_id_of_another_bucket(void **state)
{
    static const char *const UPSERTS[] = {
        "'op': 'update_one', 'filter': {'_id': 1, 'uid': 'b'}, 'doc': {'$set': {'v': 1}}",
        "'op': 'update_one', 'filter': {'uid': 'b'}, 'doc': {'$setOnInsert': {'_id': 1}}",
        "'op': 'update_one', 'filter': {'uid': 'b'}, 'doc': [{'$set': {'_id': {'$add': [0, 1]}}}]",
        "'op': 'update_one', 'filter': {'uid': 'b', '_id.k': 1}, 'doc': {'$set': {'v': 1}}",
        "'op': 'replace_one', 'filter': {'uid': 'b'}, 'doc': {'_id': 1, 'uid': 'b'}",
        "'op': 'find_and_modify', 'filter': {'_id': 1, 'v': 9}, 'doc': {'$set': {'uid': 'c'}}",
    };
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}, {'_id': {'k': 1}, 'uid': 'a'}]");
    for (size_t i = 0; i < COUNT_OF(UPSERTS); i++) {
        const bson_t *result =
            expect_same(live, json("{%s, 'opts': {'upsert': true}}", UPSERTS[i]));
        assert_int_equal(number_at(result, "code"), 11000);
    }
}

static void upsert_uids(const side_t *side, int number)
{
    (void)number;
    for (int uid = 0; uid < KEYS; uid++) {
        rival_checked_step(side, json("{'op': 'update_one', 'filter': {'uid': 'u%d'}, "
                                      "'doc': {'$inc': {'v': 1}}, 'opts': {'upsert': true}}",
                                      uid));
    }
}

static void racing_upserts_on_a_key_make_one_document(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_AND_QUERY);
    run_rivals(live, LOG_AND_QUERY, CALLERS, upsert_uids);
    assert_int_equal(count_of(live, "things"), KEYS);
    assert_int_equal(sum_of_v(live), CALLERS * KEYS);
    expect_clean(live);
}

static void upsert_one_hot_document(const side_t *side, int number)
{
    (void)number;
    for (int i = 0; i < 30; i++) {
        rival_checked_step(side, json("{'op': 'update_one', 'filter': {'uid': 'a'}, "
                                      "'doc': {'$inc': {'v': 1}}, 'opts': {'upsert': true}}"));
    }
}

static void a_hot_document_gets_every_increment(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_AND_QUERY);
    run_rivals(live, LOG_AND_QUERY, CALLERS, upsert_one_hot_document);
    assert_int_equal(sum_of_v(live), CALLERS * 30);
    expect_clean(live);
}

static struct {
    mongoc_client_session_t *session;
    int64_t until;
    int tries;
} holder;

static void let_go_after_a_second(live_t *live, const char *command)
{
    if (strcmp(command, "update") != 0) {
        return;
    }
    holder.tries++;
    if (bson_get_monotonic_time() >= holder.until) {
        live->before_command = NULL;
        assert_true(mongoc_client_session_commit_transaction(holder.session, NULL, NULL));
    }
}

/* The shortest waits are 4, 8, 16, 32 and 64 ms and then 128, and a slow machine tries less often.
 */
static void a_held_document_causes_no_storm_of_retries(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'v': 0}]");
    mongoc_client_t *client = mongoc_client_new_from_uri(mongoc_client_get_uri(live->client));
    mongoc_collection_t *log = mongoc_client_get_collection(client, live->database, "things");
    holder.session = mongoc_client_start_session(client, NULL, NULL);
    bson_t *opts = blank();
    assert_true(mongoc_client_session_start_transaction(holder.session, NULL, NULL));
    assert_true(mongoc_client_session_append(holder.session, opts, NULL));
    assert_true(mongoc_collection_update_one(log, json("{'_id': 1}"), json("{'$set': {'big': 1}}"),
                                             opts, NULL, NULL));
    holder.until = bson_get_monotonic_time() + 1000000;
    live->before_command = let_go_after_a_second;
    expect_done(step_through(
        live, json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}}}")));
    assert_in_range(holder.tries, 1, 14);
    assert_int_equal(sum_of_v(live), 1);
    mongoc_client_session_destroy(holder.session);
    mongoc_collection_destroy(log);
    mongoc_client_destroy(client);
}

/* The first caller moves the document to and fro, and the others change it by its id. */
static void move_or_increment(const side_t *side, int number)
{
    static const char *const WRITES[] = {"'op': 'update_one', 'filter': {'_id': 1}",
                                         "'op': 'update_many', 'filter': {'_id': {'$in': [1, 2]}}",
                                         "'op': 'update_one', 'filter': {'_id': 1}, "
                                         "'opts': {'upsert': true}"};
    for (int i = 0; i < (number == 0 ? 160 : 40); i++) {
        const bson_t *step =
            number == 0 ? json("{%s, 'doc': {'$set': {'uid': '%c'}}}", WRITES[0], "dc"[i % 2])
                        : json("{%s, 'doc': {'$inc': {'v': 1}}}", WRITES[number - 1]);
        if (number_at(rival_checked_step(side, step), "reply.matchedCount") != 1) {
            misses++;
        }
    }
}

static void a_write_by_id_never_misses_a_moving_document(void **state)
{
    live_t *live = *state;
    const char *layout = "key = uid\nbuckets = 32\n";
    start_with(live, layout);
    insert_all(live, "[{'_id': 1, 'uid': 'c', 'v': 0}]");
    misses = 0;
    run_rivals(live, layout, CALLERS, move_or_increment);
    assert_int_equal(misses, 0);
    assert_int_equal(count_of(live, "things"), 1);
    assert_int_equal(sum_of_v(live), (CALLERS - 1) * 40);
}

/* A second try would search outside the snapshot, where it could miss a move. */
static void a_write_by_id_reports_the_failure_of_its_search(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    fail_next_commands(live, "find", 1, 8);
    const bson_t *result = step_through(
        live, json("{'op': 'update_many', 'filter': {'_id': 0}, 'doc': {'$inc': {'v': 1}}}"));
    assert_int_equal(number_at(result, "code"), 8);
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
}

/* mongos answers so while another writer's first write is making the database. */
static void a_search_that_finds_no_database_is_repeated(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    fail_next_commands(live, "aggregate", 1, 26);
    const bson_t *result = step_through(
        live, json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}}}"));
    assert_int_equal(number_at(expect_done(result), "reply.modifiedCount"), 1);
}

static void change_the_fraction_before_the_delete(live_t *live, const char *command)
{
    if (strcmp(command, "delete") == 0) {
        live->before_command = NULL;
        expect_done(rival_step(&rival, json("{'op': 'update_one', 'filter': {'_id': 1}, "
                                            "'doc': {'$set': {'price': 2.9}}}")));
    }
}

static void a_delete_notices_that_only_a_fraction_has_changed(void **state)
{
    live_t *live = *state;
    const char *layout = "[query things.by_price]\nkey = price\nbounds = 2.5\nfields = price\n";
    start_with(live, layout);
    insert_all(live, "[{'_id': 1, 'price': 2.1}]");
    rival = rival_open(live, layout);
    live->before_command = change_the_fraction_before_the_delete;
    const bson_t *result = step_through(live, json("{'op': 'delete_one', 'filter': {'_id': 1}}"));
    rival_close(&rival);
    assert_int_equal(number_at(result, "reply.deletedCount"), 1);
    assert_int_equal(count_of(live, "things_by_price"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(racing_upserts_never_double_an_id),
        ON_BOTH(an_upsert_does_not_double_an_id_of_another_bucket),
        ON_BOTH(racing_upserts_on_a_key_make_one_document),
        ON_BOTH(a_hot_document_gets_every_increment),
        ON_REPLICA_SET(a_held_document_causes_no_storm_of_retries),
        ON_REPLICA_SET(a_write_by_id_never_misses_a_moving_document),
        ON_REPLICA_SET(a_search_that_finds_no_database_is_repeated),
        ON_REPLICA_SET(a_write_by_id_reports_the_failure_of_its_search),
        ON_BOTH(a_delete_notices_that_only_a_fraction_has_changed),
    };
    return RUN_LIVE_TESTS(tests);
}
