/* Switches that leave the log under its name, beside writers that are held up. */
#include "base/clock.h"
#include "support/migration.h"
#include "support/rival.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static const char *const WRITES[] = {
    "{'op': 'insert_one', 'doc': {'_id': 100, 'uid': 'u1', 'v': 1}}",
    "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 5}}}",
    "{'op': 'update_many', 'filter': {'_id': {'$in': [2, 3]}}, 'doc': {'$set': {'uid': 'x'}}}",
    "{'op': 'find_and_modify', 'filter': {'_id': 4}, 'doc': {'$inc': {'v': 5}}}",
    "{'op': 'delete_one', 'filter': {'_id': 5}}",
    "{'op': 'update_one', 'filter': {'_id': 101}, 'doc': {'$set': {'v': 1}}, "
    "'opts': {'upsert': true}}",
};

/* A writer that stops just before it sends its write to the log. */
typedef struct {
    side_t side;
    const char *write;
    pthread_t thread;
    atomic_bool is_held;
    char result[512];
} held_writer_t;

static held_writer_t writers[COUNT_OF(WRITES)];
/* The writers go on at this time of the library's clock, which a job's sleeps step forward. */
static _Atomic int64_t held_until;

static void hold_first_write(const mongoc_apm_command_started_t *event)
{
    held_writer_t *writer = mongoc_apm_command_started_get_context(event);
    const char *name = mongoc_apm_command_started_get_command_name(event);
    const char *collection = string_at(mongoc_apm_command_started_get_command(event), name);
    if (strstr("insert update delete findAndModify", name) && strcmp(name, "find") != 0 &&
        strcmp(collection, STEP_COLLECTION) == 0 && !atomic_exchange(&writer->is_held, true)) {
        while (!clock_passed(held_until)) {
            usleep(1000);
        }
    }
}

static void *run_writer(void *argument)
{
    held_writer_t *writer = argument;
    const bson_t *result = rival_step(&writer->side, json("%s", writer->write));
    bson_strncpy(writer->result, number_at(result, "ok") ? "ok" : json_text(result),
                 sizeof writer->result);
    json_release();
    return NULL;
}

static void start_writers(live_t *live)
{
    held_until = INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        held_writer_t *writer = &writers[i];
        *writer = (held_writer_t){.side = rival_open(live, LOG_AND_QUERY), .write = WRITES[i]};
        mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
        mongoc_apm_set_command_started_cb(callbacks, hold_first_write);
        mongoc_client_set_apm_callbacks(writer->side.client, callbacks, writer);
        mongoc_apm_callbacks_destroy(callbacks);
        assert_int_equal(pthread_create(&writer->thread, NULL, run_writer, writer), 0);
        while (!writer->is_held) {
            usleep(1000);
        }
    }
}

static void start_writers_for_a_while(live_t *live)
{
    start_writers(live);
    held_until = clock_after_seconds(7);
}

static void join_writers(live_t *live)
{
    held_until = 0;
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        pthread_join(writers[i].thread, NULL);
        rival_close(&writers[i].side);
        expect_done(step_on_oracle(live, json("%s", WRITES[i])));
    }
}

static void fill_plain(live_t *live)
{
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 'first'}}");
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 20);
}

/* They are held for longer than the run waits for processes to notice it. */
static void the_switch_waits_for_writers_that_know_of_it(void **state)
{
    live_t *live = *state;
    fill_plain(live);
    const interruption_t start = {"catching up", start_writers_for_a_while};
    assert_ok(try_job(live, appshard_admin_adopt, LOG_AND_QUERY, "{}", start), live->error);
    join_writers(live);
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        assert_string_equal(writers[i].result, "ok");
    }
    expect_clean(live);
    expect_same(live, json("{'op': 'find'}"));
}

static void a_writer_that_is_held_up_for_the_whole_run_is_told(void **state)
{
    live_t *live = *state;
    fill_plain(live);
    start_writers(live);
    run_job(live, appshard_admin_adopt, "{}");
    join_writers(live);
    /* A writer that has listed its documents writes their rows itself. */
    int64_t behind = 0;
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        if (strcmp(writers[i].result, "ok") != 0) {
            assert_contains(writers[i].result, "appshard repair");
            behind += strstr(WRITES[i], "update_many") ? 2 : 1;
        }
    }
    const bson_t *found = part(run_job(live, appshard_admin_repair, "{}"), "found");
    assert_true(behind > 0);
    assert_int_equal(number_at(found, "missing_rows") + number_at(found, "orphaned_rows") +
                         number_at(found, "stale_rows"),
                     behind);
    expect_clean(live);
    expect_same(live, json("{'op': 'find'}"));
}

static mongoc_client_t *outsider;

static void read_the_log(live_t *live, const char *command)
{
    const side_t side = {run_on_driver, outsider, live->database, NULL, NULL};
    const bson_t *found = run_on_driver(&side, json("{'op': 'find', 'filter': {'_id': 1}}"));
    if (!has(found, "docs.0")) {
        fail_msg("before %s: %s", command, json_text(found));
    }
}

static void other_clients_read_the_log_while_it_gets_a_query_table(void **state)
{
    live_t *live = *state;
    const char *to = LOG_AND_QUERY "[query things.by_w]\nkey = w\nbuckets = 2\nfields = w\n";
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 20);
    outsider = mongoc_client_new(live->uri);
    live->before_command = read_the_log;
    migrate_under_stale_routers(live, appshard_admin_reshard, LOG_AND_QUERY, to, "{}");
    live->before_command = NULL;
    mongoc_client_destroy(outsider);
    assert_null(strstr(collection_names(live), "things_g2"));
}

static void a_wait_for_transactions_that_is_cut_short_stops_the_switch(void **state)
{
    live_t *live = *state;
    fill_plain(live);
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, 'data': "
                        "{'failCommands': ['dropIndexes'], 'errorCode': 11601}}"));
    assert_null(try_job(live, appshard_admin_adopt, LOG_AND_QUERY, "{}", (interruption_t){0}));
    run_job(live, appshard_admin_adopt, "{}");
    expect_clean(live);
}

static void start_committing(live_t *live)
{
    (void)live;
    writers[0].thread = rival_commit_later(&writers[0].side);
}

/* No listing shows a collection until the transaction that makes it has committed. */
static void the_switch_waits_for_a_transaction_that_makes_a_bucket(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    side_t *side = &writers[0].side;
    *side = rival_open(live, PLAIN_SPLIT);
    side->session = mongoc_client_start_session(side->client, NULL, NULL);
    assert_true(mongoc_client_session_start_transaction(side->session, NULL, NULL));
    const bson_t *insert = json("{'op': 'insert_one', 'doc': {'_id': 2, 'uid': 'b'}}");
    expect_done(rival_step(side, insert));
    expect_done(step_on_oracle(live, insert));
    const interruption_t commit = {"catching up", start_committing};
    assert_ok(try_job(live, appshard_admin_reshard, "key = uid\nbuckets = 2\n", "{}", commit),
              live->error);
    pthread_join(writers[0].thread, NULL);
    mongoc_client_session_destroy(side->session);
    side->session = NULL;
    rival_close(side);
    expect_same(live, json("{'op': 'find'}"));
}

#define TWO_QUERY_TABLES LOG_AND_QUERY "[query things.by_w]\nkey = w\nbuckets = 2\nfields = w\n"

static void add_a_table_before_the_update(live_t *live, const char *command)
{
    if (strcmp(command, "update") == 0) {
        live->before_command = NULL;
        const side_t other = rival_open(live, TWO_QUERY_TABLES);
        appshard_collection_t *things =
            appshard_get_collection(other.shard, other.client, live->database, STEP_COLLECTION);
        assert_ok(appshard_admin_reshard(things, NULL, NULL, NULL, &live->error), live->error);
        appshard_collection_destroy(things);
        rival_close(&other);
    }
}

/* A refusal of the library's leaves the transaction open, and the caller may commit the rest. */
static void a_transaction_that_has_missed_a_switch_cannot_commit_after_a_refusal(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 4);
    side_t side = {run_on_library, live->client, live->database, live->shard,
                   mongoc_client_start_session(live->client, NULL, NULL)};
    assert_true(mongoc_client_session_start_transaction(side.session, NULL, NULL));
    live->before_command = add_a_table_before_the_update;
    const bson_t *result = rival_step(
        &side, json("{'op': 'bulk', 'steps': [{'op': 'update_one', 'filter': {'_id': 1}, 'doc': "
                    "{'$set': {'w': 1}}}, {'op': 'update_one', 'filter': {'_id': 2}, 'doc': "
                    "{'$set': {'uid': []}}}]}"));
    assert_null(live->before_command);
    assert_false(number_at(result, "ok"));
    assert_false(mongoc_client_session_commit_transaction(side.session, NULL, NULL));
    mongoc_client_session_destroy(side.session);
    use_layout(live, TWO_QUERY_TABLES);
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(the_switch_waits_for_writers_that_know_of_it),
        ON_REPLICA_SET(a_writer_that_is_held_up_for_the_whole_run_is_told),
        ON_REPLICA_SET(other_clients_read_the_log_while_it_gets_a_query_table),
        ON_REPLICA_SET(a_wait_for_transactions_that_is_cut_short_stops_the_switch),
        ON_REPLICA_SET(the_switch_waits_for_a_transaction_that_makes_a_bucket),
        ON_REPLICA_SET(a_transaction_that_has_missed_a_switch_cannot_commit_after_a_refusal),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
