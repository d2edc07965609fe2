/* TTL indexes beside query tables. */
#include "support/migration.h"

#include <unistd.h>

#define WITH_TIME "[query things.by_uid]\nkey = uid\nbuckets = 4\nfields = uid, ts, v\n"
#define TTL_INDEX(more)                                                                            \
    "{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': [{'key': {'ts': 1}, "         \
    "'name': 'expiry'" more "}]}}"
#define HOUR_TTL TTL_INDEX(", 'expireAfterSeconds': 3600")
#define FIND_ROWS "{'op': 'find', 'filter': {'uid': 'a'}, 'opts': {'projection': {'v': 1}}}"

static void set_monitor(live_t *live, bool is_on)
{
    command_around(live, "admin",
                   json("{'setParameter': 1, 'ttlMonitorEnabled': %s}", is_on ? "true" : "false"));
}

static int64_t monitor_passes(live_t *live)
{
    return number_at(command_around(live, "admin", json("{'serverStatus': 1}")),
                     "metrics.ttl.passes");
}

/* A pass may be counted as it begins, so the first is over once the second is counted. */
static void let_expire(live_t *live)
{
    const int64_t passes = monitor_passes(live);
    set_monitor(live, true);
    for (int tries = 0; monitor_passes(live) < passes + 2; tries++) {
        assert_true(tries < 2000);
        usleep(50000);
    }
    set_monitor(live, false);
}

static const char *old_and_new(void)
{
    return text_of("{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'a', 'v': 1, 'ts': %s}, "
                   "{'_id': 2, 'uid': 'a', 'v': 2, 'ts': %s}, {'_id': 3, 'uid': 'a', 'v': 3, "
                   "'ts': %s}, {'_id': 4, 'uid': 'a'}]}",
                   hours_ago(5), hours_ago(5), hours_ago(0));
}

static void expect_left(live_t *live, int64_t documents)
{
    assert_int_equal(count_of(live, "things"), documents);
    assert_int_equal(count_of(live, "things_by_uid"), documents);
    expect_same(live, json("{'op': 'find'}"));
    expect_same(live, json(FIND_ROWS));
    expect_same(live, json("{'op': 'list_indexes'}"));
    expect_clean(live);
}

static void documents_and_rows_both_expire(void **state)
{
    live_t *live = *state;
    set_monitor(live, false);
    use_layout(live, "time_field = ts\nperiod = day\n" WITH_TIME);
    expect_done(expect_same(
        live,
        json(TTL_INDEX(", 'expireAfterSeconds': 3600, 'partialFilterExpression': {'v': 1}"))));
    assert_int_equal(number_at(stored_record(live), "format"), 2);
    expect_done(expect_same(live, json("%s", old_and_new())));
    let_expire(live);
    expect_left(live, 3);
    assert_json(part(run_job(live, appshard_admin_status, "{}"), "ttl_indexes"), "['expiry']");
}

static void an_adoption_carries_the_index_over(void **state)
{
    live_t *live = *state;
    set_monitor(live, false);
    on_both_without_library(live, HOUR_TTL);
    on_both_without_library(live, old_and_new());
    use_layout(live, PLAIN_SPLIT WITH_TIME);
    run_job(live, appshard_admin_adopt, "{}");
    expect_left(live, 4);
    let_expire(live);
    expect_left(live, 2);
}

static void coll_mod_can_give_an_index_a_ttl(void **state)
{
    live_t *live = *state;
    set_monitor(live, false);
    use_layout(live, WITH_TIME "index = ts\n");
    expect_done(expect_same(live, json(TTL_INDEX(""))));
    expect_done(expect_same(live, json("%s", old_and_new())));
    expect_done(expect_same(live, json("{'op': 'command', 'doc': {'collMod': 'things', 'index': "
                                       "{'name': 'expiry', 'expireAfterSeconds': 3600}}}")));
    let_expire(live);
    expect_left(live, 2);
}

static void a_table_without_the_field_is_named(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    expect_refusal(step_through(live, json(HOUR_TTL)), APPSHARD_ERROR_REFUSED,
                   "add it to the fields of [query things.by_uid]");
    use_layout(live, WITH_TIME);
    expect_done(step_through(live, json(HOUR_TTL)));
    assert_null(try_job(live, appshard_admin_reshard, LOG_AND_QUERY, "{}", (interruption_t){0}));
    assert_contains(live->error.message, "the index expiry: a TTL index needs \"ts\"");
}

/* The deletes around the library are what the server's monitor leaves in the midst of a pass. */
static void a_half_done_expiry_is_no_fault_and_ends_with_the_ttl(void **state)
{
    static const char *const ENDINGS[] = {
        "{'dropIndexes': 'things', 'index': 'expiry'}",
        "{'collMod': 'things', 'index': {'name': 'expiry', 'expireAfterSeconds': 999999}}"};
    live_t *live = *state;
    set_monitor(live, false);
    use_layout(live, WITH_TIME);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        expect_done(expect_same(live, json(HOUR_TTL)));
        expect_done(expect_same(live, json("%s", old_and_new())));
        on_both_without_library(live, "{'op': 'delete_one', 'filter': {'_id': 1}}");
        expect_done(step_around(
            live, json("{'op': 'delete_one', 'on': 'things_by_uid_001', 'filter': {'_id': 2}}")));
        expect_clean(live);
        expect_done(expect_same(live, json("{'op': 'command', 'doc': %s}", ENDINGS[i])));
        expect_left(live, 3);
        expect_done(step_around(
            live, json("{'op': 'delete_one', 'on': 'things_by_uid_001', 'filter': {'_id': 3}}")));
        assert_int_equal(
            number_at(run_job(live, appshard_admin_verify, "{}"), "found.missing_rows"), 1);
        expect_same(live, json("{'op': 'drop'}"));
    }
}

static void a_document_whose_row_has_expired_can_be_renewed(void **state)
{
    live_t *live = *state;
    set_monitor(live, false);
    use_layout(live, WITH_TIME);
    expect_done(expect_same(live, json(HOUR_TTL)));
    expect_done(expect_same(live, json("%s", old_and_new())));
    expect_done(step_around(
        live, json("{'op': 'delete_one', 'on': 'things_by_uid_001', 'filter': {'_id': 2}}")));
    expect_same(live,
                json("{'op': 'update_one', 'filter': {'_id': 2}, 'doc': {'$set': {'ts': %s}}}",
                     hours_ago(0)));
    expect_left(live, 4);
}

#define TWO_BUCKETS "key = uid\nbuckets = 2\n"

static side_t outsider;

/* The new log has the TTL index until the run drops it there, and the monitor may use it so long.
 */
static void expire_in_new_log(live_t *live, const char *command)
{
    if (strcmp(command, "dropIndexes") != 0) {
        return;
    }
    live->before_command = NULL;
    const bson_t *expiry =
        json("{'op': 'delete_one', 'on': 'things.appshard_new_g2_001', 'filter': {'_id': 1}}");
    assert_int_equal(number_at(run_on_driver(&outsider, expiry), "reply.deletedCount"), 1);
}

static void drop_the_ttl(live_t *live)
{
    expect_done(expect_same(
        live, json("{'op': 'command', 'doc': {'dropIndexes': 'things', 'index': 'expiry'}}")));
    live->before_command = expire_in_new_log;
}

static void a_ttl_that_ends_during_a_reshard_takes_no_document_along(void **state)
{
    live_t *live = *state;
    set_monitor(live, false);
    use_layout(live, PLAIN_SPLIT);
    expect_done(expect_same(live, json(HOUR_TTL)));
    expect_done(expect_same(live, json("%s", old_and_new())));
    outsider = (side_t){run_on_driver, mongoc_client_new(live->uri), live->database, NULL, NULL};
    const interruption_t ending = {"copying", drop_the_ttl};
    assert_ok(try_job(live, appshard_admin_reshard, TWO_BUCKETS, "{}", ending), live->error);
    assert_null(live->before_command);
    mongoc_client_destroy(outsider.client);
    expect_same(live, json("{'op': 'find'}"));
}

static void write_behind_the_copy(live_t *live)
{
    expect_same(
        live, json("{'op': 'insert_one', 'doc': {'_id': 0, 'uid': 'a', 'ts': %s}}", hours_ago(0)));
    expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': 1}}"));
}

static void a_reshard_keeps_the_writes_to_documents_that_soon_expire(void **state)
{
    live_t *live = *state;
    set_monitor(live, false);
    use_layout(live, PLAIN_SPLIT);
    expect_done(expect_same(live, json(TTL_INDEX(", 'expireAfterSeconds': 30"))));
    expect_same(
        live, json("{'op': 'insert_one', 'doc': {'_id': 1, 'uid': 'a', 'ts': %s}}", hours_ago(0)));
    const interruption_t writes = {"copying", write_behind_the_copy};
    assert_ok(try_job(live, appshard_admin_reshard, TWO_BUCKETS, "{}", writes), live->error);
    expect_same(live, json("{'op': 'find'}"));
}

static int leave_monitor_on(void **state)
{
    set_monitor(*state, true);
    return live_teardown(state);
}

int main(void)
{
    struct CMUnitTest tests[] = {
        ON_REPLICA_SET(documents_and_rows_both_expire),
        ON_REPLICA_SET(an_adoption_carries_the_index_over),
        ON_STANDALONE(coll_mod_can_give_an_index_a_ttl),
        ON_STANDALONE(a_table_without_the_field_is_named),
        ON_BOTH(a_half_done_expiry_is_no_fault_and_ends_with_the_ttl),
        ON_BOTH(a_document_whose_row_has_expired_can_be_renewed),
        ON_REPLICA_SET(a_ttl_that_ends_during_a_reshard_takes_no_document_along),
        ON_REPLICA_SET(a_reshard_keeps_the_writes_to_documents_that_soon_expire),
    };
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        tests[i].teardown_func = leave_monitor_on;
    }
    return RUN_LIVE_TESTS(tests);
}
