/* A run is suspended just before it writes a batch, and wakes after another has finished. */
#include "support/rival.h"

#define RESHARDED "key = uid\nbuckets = 2\n"

static job_fn job;

static bool run_job_on(const side_t *side, bson_error_t *error)
{
    appshard_collection_t *things =
        appshard_get_collection(side->shard, side->client, side->database, STEP_COLLECTION);
    const bool ok = job(things, NULL, NULL, NULL, error);
    appshard_collection_destroy(things);
    return ok;
}

static void take_over_before_batch(live_t *live, const char *name)
{
    const bson_t *command = item(live->commands, bson_count_keys(live->commands) - 1);
    const char *collection = string_at(command, "insert");
    if (strcmp(name, "insert") != 0 || !strstr(collection, "things.appshard_new_")) {
        return;
    }
    live->before_command = NULL;
    const side_t rival = rival_open(live, RESHARDED);
    bson_error_t error;
    assert_ok(run_job_on(&rival, &error), error);
    assert_int_equal(
        number_at(rival_step(&rival, json("{'op': 'delete_many'}")), "reply.deletedCount"), 4);
    rival_close(&rival);
}

static void expect_no_stale_batch(live_t *live, job_fn suspended)
{
    job = suspended;
    use_layout(live, RESHARDED);
    commands_forget(live);
    live->before_command = take_over_before_batch;
    assert_false(job(live->things, NULL, NULL, NULL, &live->error));
    assert_null(live->before_command);
    assert_int_equal(count_of(live, "things"), 0);
    assert_contains(live->error.message, "another run has taken over");
    expect_clean(live);
}

static void a_woken_reshard_writes_nothing(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_numbered(live, 4);
    expect_no_stale_batch(live, appshard_admin_reshard);
    assert_null(strstr(collection_names(live), "_g2"));
}

static void a_woken_adoption_writes_nothing(void **state)
{
    live_t *live = *state;
    expect_done(step_around(live, json("{'op': 'insert_many', 'docs': [{'uid': 0}, {'uid': 1}, "
                                       "{'uid': 2}, {'uid': 3}]}")));
    expect_no_stale_batch(live, appshard_admin_adopt);
    assert_contains(collection_names(live), "things_000 things_001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_woken_reshard_writes_nothing),
        ON_REPLICA_SET(a_woken_adoption_writes_nothing),
    };
    return RUN_LIVE_TESTS(tests);
}
