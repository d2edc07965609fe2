#include "concurrent/target.h"

#include "support/json.h"

#include <appshard.h>

static appshard_t *new_router(const char *config)
{
    bson_error_t error;
    appshard_t *router = appshard_new(config, &error);
    if (!router) {
        printf("concurrent: %s\n", error.message);
        exit(2);
    }
    return router;
}

/* This goes by the file and not by the library's plan, so that a wrong plan cannot excuse itself.
 */
static bool opts_out_of_atomic_inserts(const char *config, const char *section)
{
    const char *start = strstr(read_whole_file(config), text_of("[collection %s]", section));
    BSON_ASSERT(start);
    const char *option = strstr(start, "\natomic_inserts = no");
    const char *end = strstr(start, "\n[");
    return option && (!end || option < end);
}

static target_t describe_layout(const char *config, const deployment_t *deployment,
                                const bson_t *layout)
{
    target_t target = {.config = config, .upsert_lock_lapses = !deployment->has_transactions};
    bson_strncpy(target.name, string_at(layout, "database"), sizeof target.name);
    target.is_behind_front = strcmp(target.name, "front") == 0;
    target.is_unsplit = strcmp(target.name, "moves_out") == 0;
    target.is_adopted = target.is_unsplit || strcmp(target.name, "moves_in") == 0;
    const char *log_key = string_at(layout, "tables.0.key.0");
    /* No workload changes a name in any case. */
    if (log_key && strcmp(log_key, "name") != 0 && !deployment->has_transactions) {
        bson_strncpy(target.fixed_field, log_key, sizeof target.fixed_field);
    }
    target.commits_shard_by_shard = has(layout, "tables.1") && deployment->is_cluster;
    target.goes_log_first = has(layout, "tables.1") &&
                            (!deployment->has_transactions ||
                             opts_out_of_atomic_inserts(config, string_at(layout, "section")));
    return target;
}

size_t targets_read(const char *config, const deployment_t *deployment,
                    target_t targets[MAX_TARGETS])
{
    appshard_t *router = new_router(config);
    bson_t *description = blank();
    appshard_describe(router, description);
    appshard_destroy(router);
    const bson_t *layouts = part(description, "collections");
    size_t count = 0;
    targets[count++] = (target_t){.name = "plain"};
    for (size_t i = 0; item(layouts, i); i++) {
        BSON_ASSERT(count < MAX_TARGETS);
        targets[count++] = describe_layout(config, deployment, item(layouts, i));
    }
    return count;
}

side_t target_open(const target_t *target, const deployment_t *deployment, const char *application)
{
    side_t side = {.run = run_on_driver,
                   .client = deployment_connect(deployment, application),
                   .database = target->name};
    if (target->config) {
        side.run = run_on_library;
        side.shard = new_router(target->config);
    }
    return side;
}

void target_close(side_t *side)
{
    appshard_destroy(side->shard);
    mongoc_client_destroy(side->client);
}

static appshard_collection_t *collection_of(const side_t *side)
{
    return appshard_get_collection(side->shard, side->client, side->database, STEP_COLLECTION);
}

static void make_tables(const target_t *target, const deployment_t *deployment)
{
    side_t side = target_open(target, deployment, "controller");
    appshard_collection_t *things = collection_of(&side);
    bson_error_t error;
    if (!appshard_admin_init(things, NULL, NULL, NULL, &error)) {
        printf("concurrent: init of %s failed: %s\n", target->name, error.message);
        exit(2);
    }
    appshard_collection_destroy(things);
    target_close(&side);
}

/* On a plain collection, racing upserts make one document only under a unique index. A split log
 * cannot have that index, and relies on the library's lock instead. */
static void make_plain_collection(const target_t *target, const deployment_t *deployment)
{
    must_run(deployment->client, target->name,
             json("{'createIndexes': '%s', 'indexes': [{'key': {'uid': 1}, 'name': 'uid'}, "
                  "{'key': {'name': 1}, 'name': 'name', 'unique': true}]}",
                  STEP_COLLECTION));
}

void target_reset(const target_t *target, const deployment_t *deployment, bool in_advance)
{
    must_run(deployment->client, target->name, json("{'dropDatabase': 1}"));
    if (!target->config) {
        make_plain_collection(target, deployment);
    } else if (target->is_adopted) {
        make_plain_collection(target, deployment);
        must_run(deployment->client, target->name,
                 json("{'insert': '%s', 'documents': [{'name': 'first', 'uid': 'first', 'v': 0}]}",
                      STEP_COLLECTION));
    } else if (in_advance) {
        make_tables(target, deployment);
    }
}

const char *target_verify(const side_t *side)
{
    appshard_collection_t *things = collection_of(side);
    bson_t *report = blank();
    bson_error_t error;
    const bool ok = appshard_admin_verify(things, NULL, NULL, report, &error);
    appshard_collection_destroy(things);
    if (!ok) {
        return text_of("%s", error.message);
    }
    return number_at(report, "clean") ? NULL : json_text(report);
}
