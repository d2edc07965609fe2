/* An upsert stalls, and lands between the rename of its collection and the fence. */
#include "support/rival.h"

#include <pthread.h>
#include <unistd.h>

#define BEFORE "key = uid\nbuckets = 2\n" LOG_AND_QUERY
#define AFTER "key = uid\nbuckets = 4\n" LOG_AND_QUERY
#define BUCKET "things_001" /* It holds the uid "a". */

static bool names(const bson_t *command, const char *command_name, const char *collection)
{
    const char *operand = string_at(command, command_name);
    return operand && strstr(operand, collection);
}

static bool reshard_on(const side_t *side, bson_error_t *error)
{
    appshard_collection_t *things =
        appshard_get_collection(side->shard, side->client, side->database, STEP_COLLECTION);
    const bool ok = appshard_admin_reshard(things, NULL, NULL, NULL, error);
    appshard_collection_destroy(things);
    return ok;
}

static void before_each_command(const side_t *side, mongoc_apm_command_started_cb_t callback,
                                void *context)
{
    mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
    mongoc_apm_set_command_started_cb(callbacks, callback);
    mongoc_client_set_apm_callbacks(side->client, callbacks, context);
    mongoc_apm_callbacks_destroy(callbacks);
}

/* ---- Late documents that break no unique key ---- */

typedef struct {
    live_t *live;
    int written;
} late_writer_t;

/* The first write makes the collection again. The second comes just before it is taken away. */
static void write_late(const mongoc_apm_command_started_t *event)
{
    late_writer_t *writer = mongoc_apm_command_started_get_context(event);
    const bson_t *command = mongoc_apm_command_started_get_command(event);
    const bool frees_name =
        names(command, "drop", BUCKET) || names(command, "renameCollection", BUCKET);
    if ((writer->written == 0 && names(command, "create", BUCKET)) ||
        (writer->written == 1 && frees_name)) {
        expect_done(step_around(
            writer->live, json("{'op': 'insert_one', 'on': '" BUCKET "', 'doc': {'uid': 'a'}}")));
        writer->written++;
    }
}

static void each_late_document_is_kept(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = uid\nbuckets = 2\n");
    insert_all(live, "[{'uid': 'a'}]");
    const side_t resharder = rival_open(live, "key = uid\nbuckets = 4\n");
    late_writer_t writer = {.live = live};
    before_each_command(&resharder, write_late, &writer);
    assert_ok(reshard_on(&resharder, &live->error), live->error);
    rival_close(&resharder);
    assert_int_equal(writer.written, 2);
    assert_int_equal(count_of(live, "things"), 3);
    assert_null(strstr(collection_names(live), "aside"));
}

/* ---- A late upsert of the library's own ---- */

static struct {
    const char *rivals_insert; /* It happens while the upsert stalls. */
    side_t resharder;
    mongoc_client_t *watcher;
    pthread_t thread;
    pthread_barrier_t in_gap;
    bool has_reached_gap;
    bool has_switched;
} race;

static void hold_gap_open(const mongoc_apm_command_started_t *event)
{
    if (race.has_reached_gap ||
        !names(mongoc_apm_command_started_get_command(event), "create", BUCKET)) {
        return;
    }
    race.has_reached_gap = true;
    pthread_barrier_wait(&race.in_gap);
    const side_t watcher = {run_on_driver, race.watcher, race.resharder.database, NULL, NULL};
    const bson_t *count = json("{'op': 'count_documents', 'on': '" BUCKET "'}");
    for (int tries = 0; tries < 1000 && number_at(run_on_driver(&watcher, count), "count") == 0;
         tries++) {
        usleep(10000);
    }
}

static void *reshard_in_thread(void *unused)
{
    race.has_switched = reshard_on(&race.resharder, NULL);
    json_release();
    return unused;
}

static void stall_upsert_until_gap(live_t *live, const char *name)
{
    const bson_t *command = item(live->commands, bson_count_keys(live->commands) - 1);
    if (strcmp(name, "findAndModify") != 0 || !names(command, name, BUCKET) ||
        !has(command, "upsert")) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, BEFORE);
    expect_done(rival_step(&rival, json("{'op': 'insert_one', 'doc': %s}", race.rivals_insert)));
    rival_close(&rival);
    assert_int_equal(pthread_create(&race.thread, NULL, reshard_in_thread, NULL), 0);
    pthread_barrier_wait(&race.in_gap);
}

static const bson_t *upsert_in_gap(live_t *live, const char *rivals_insert)
{
    use_layout(live, BEFORE);
    run_job(live, appshard_admin_init, "{}");
    race.rivals_insert = rivals_insert;
    race.resharder = rival_open(live, AFTER);
    race.watcher = mongoc_client_new(live->uri);
    race.has_reached_gap = false;
    pthread_barrier_init(&race.in_gap, NULL, 2);
    before_each_command(&race.resharder, hold_gap_open, NULL);
    commands_forget(live);
    live->before_command = stall_upsert_until_gap;
    const bson_t *result =
        step_through(live, json("{'op': 'find_and_modify', 'filter': {'_id': 1, 'uid': 'a'}, "
                                "'doc': {'$inc': {'v': 1}}, 'opts': {'upsert': true}}"));
    assert_null(live->before_command);
    pthread_join(race.thread, NULL);
    assert_true(race.has_switched);
    pthread_barrier_destroy(&race.in_gap);
    mongoc_client_destroy(race.watcher);
    rival_close(&race.resharder);
    use_layout(live, AFTER);
    return result;
}

static void a_late_upsert_is_kept_and_its_writer_is_told(void **state)
{
    live_t *live = *state;
    expect_refusal(upsert_in_gap(live, "{'_id': 2, 'uid': 'a', 'v': 10}"), APPSHARD_ERROR_LAYOUT,
                   "may not have been applied");
    assert_int_equal(count_of(live, "things"), 2);
    expect_clean(live);
}

static void a_late_upsert_that_breaks_a_unique_key_fails(void **state)
{
    live_t *live = *state;
    expect_refusal(upsert_in_gap(live, "{'_id': 1, 'uid': 'a', 'v': 10}"), APPSHARD_ERROR_LAYOUT,
                   "may not have been applied");
    assert_int_equal(number_at(step_through(live, json("{'op': 'find'}")), "docs.0.v"), 10);
    assert_int_equal(number_at(run_job(live, appshard_admin_status, "{}"), "unplaced_documents"),
                     1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(each_late_document_is_kept),
        ON_STANDALONE(a_late_upsert_is_kept_and_its_writer_is_told),
        ON_STANDALONE(a_late_upsert_that_breaks_a_unique_key_fails),
    };
    return RUN_LIVE_TESTS(tests);
}
