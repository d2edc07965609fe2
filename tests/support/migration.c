#include "support/migration.h"

#include "support/results.h"

typedef struct {
    interruption_t interruption;
    live_t *live;
    bool reached;
} watch_t;

static bool interrupt_at_step(const char *step, int64_t done, int64_t total, void *context)
{
    (void)done;
    (void)total;
    watch_t *watch = context;
    const interruption_t *interruption = &watch->interruption;
    if (!interruption->stop_at || watch->reached || strcmp(step, interruption->stop_at) != 0) {
        return true;
    }
    watch->reached = true;
    if (interruption->meanwhile) {
        interruption->meanwhile(watch->live);
    }
    return interruption->meanwhile != NULL;
}

const bson_t *try_job(live_t *live, job_fn job, const char *layout, const char *opts,
                      interruption_t interruption)
{
    appshard_t *router = shard_with(live, layout);
    appshard_collection_t *things =
        appshard_get_collection(router, live->client, live->database, STEP_COLLECTION);
    bson_t *reply = blank();
    watch_t watch = {.interruption = interruption, .live = live};
    const bool ok = job(things, json("%s", opts), &(appshard_progress_t){interrupt_at_step, &watch},
                        reply, &live->error);
    appshard_collection_destroy(things);
    appshard_destroy(router);
    assert_ok(watch.reached || !interruption.stop_at, live->error);
    return ok ? reply : NULL;
}

const bson_t *run_elsewhere(live_t *live, job_fn job, const char *layout, const char *opts)
{
    const bson_t *reply = try_job(live, job, layout, opts, (interruption_t){0});
    assert_ok(reply, live->error);
    return reply;
}

void change_things(live_t *live)
{
    expect_same(live, json("{'op': 'update_many', 'filter': {'_id': {'$lt': 4}}, "
                           "'doc': {'$inc': {'v': 1, 'w': 1}}}"));
    expect_same(live, json("{'op': 'find_and_modify', 'filter': {'_id': {'$gt': 5}}, "
                           "'opts': {'sort': {'_id': 1}}}"));
    expect_same(live, json("{'op': 'update_one', 'filter': {'_id': 99, 'uid': 'u1'}, "
                           "'doc': {'$inc': {'v': 1}}, 'opts': {'upsert': true}}"));
}

static const char *const FIRST_CALLS[] = {
    "{'op': 'find', 'filter': {'uid': 'u1'}, 'opts': {'projection': {'v': 1}}}",
    "{'op': 'find', 'filter': {'uid': 'u2'}}",
    "{'op': 'count_documents'}",
    "{'op': 'command', 'doc': {'distinct': 'things', 'key': 'v'}}",
    "{'op': 'aggregate', 'on': 'other', 'pipeline': [{'$unionWith': 'things'}]}",
    "{'op': 'insert_one', 'doc': {'_id': 100, 'uid': 'u1', 'v': 1, 'w': 1}}",
    "{'op': 'insert_many', 'docs': [{'_id': 101, 'uid': 'u1'}, {'_id': 102, 'uid': 'u2'}]}",
    "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'w': 5}}}",
    "{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}",
    "{'op': 'update_one', 'filter': {'_id': 103, 'uid': 'u3'}, 'doc': {'$set': {'v': 1}}, "
    "'opts': {'upsert': true}}",
    "{'op': 'delete_many', 'filter': {'uid': 'u0'}}",
    "{'op': 'list_indexes'}",
};

void migrate_under_stale_routers(live_t *live, job_fn job, const char *from, const char *to,
                                 const char *opts)
{
    appshard_t *stale_routers[COUNT_OF(FIRST_CALLS)];
    appshard_t *own = live->shard;
    for (size_t i = 0; i < COUNT_OF(stale_routers); i++) {
        stale_routers[i] = shard_with(live, from);
        live->shard = stale_routers[i];
        expect_same(live, json("{'op': 'insert_many', 'docs': [{'_id': 'a%zu', 'uid': 'u1'}, "
                               "{'_id': 'b%zu', 'uid': 'u2'}]}",
                               i, i));
    }
    live->shard = own;
    const interruption_t changes = {.stop_at = "catching up", .meanwhile = change_things};
    assert_ok(try_job(live, job, to, opts, changes), live->error);
    run_elsewhere(live, job, to, "{'cleanUp': true}");
    assert_null(strstr(collection_names(live), "_old"));
    for (size_t i = 0; i < COUNT_OF(stale_routers); i++) {
        live->shard = stale_routers[i];
        expect_done(expect_same(live, json("%s", FIRST_CALLS[i])));
        appshard_destroy(stale_routers[i]);
    }
    live->shard = own;
    expect_same(live, json("{'op': 'find'}"));
    use_layout(live, to);
    expect_clean(live);
}

void on_both_without_library(live_t *live, const char *step)
{
    expect_done(step_around(live, json("%s", step)));
    expect_done(step_on_oracle(live, json("%s", step)));
}

void expect_same_around(live_t *live, const char *step)
{
    const bson_t *parsed = json("%s", step);
    const char *expected = answer_text(parsed, step_on_oracle(live, parsed));
    assert_string_equal(answer_text(parsed, step_around(live, parsed)), expected);
}

const bson_t *stored_record(live_t *live)
{
    const bson_t *find = json("{'find': 'appshard_layouts', 'filter': {'_id': 'things'}}");
    return part(command_around(live, live->database, find), "cursor.firstBatch.0");
}
