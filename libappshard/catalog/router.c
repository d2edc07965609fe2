#include "catalog/router.h"

#include "base/invariant.h"
#include "base/lock.h"
#include "catalog/catalog.h"
#include "config/lookup.h"

#include <xxhash.h>

appshard_t *router_retain(appshard_t *router)
{
    global_lock();
    router->references++;
    global_unlock();
    return router;
}

void state_forget_collections(collection_state_t *state)
{
    map_clear(&state->provisioned, bson_free);
    map_clear(&state->listed_periods, NULL);
}

void catalog_invalidate(collection_state_t *state)
{
    global_lock();
    catalog_t *catalog = state->catalog;
    state->catalog = NULL;
    state_forget_collections(state);
    global_unlock();
    catalog_release(catalog);
}

static void destroy_state(void *value)
{
    collection_state_t *state = value;
    catalog_invalidate(state);
    map_clear(&state->open_cursors[0], bson_free);
    map_clear(&state->open_cursors[1], bson_free);
    bson_free((char *)state->logical);
    bson_free(state);
}

void router_release(appshard_t *router)
{
    if (!router) {
        return;
    }
    global_lock();
    INVARIANT(router->references > 0);
    router->references--;
    const bool was_last = router->references == 0;
    global_unlock();
    if (was_last) {
        map_clear(&router->states, destroy_state);
        config_free(&router->config);
        bson_free(router);
    }
}

status_t router_check_config(call_t *call)
{
    const bson_error_t *error = &call->target.router->config.failure;
    if (error->domain != 0) {
        return status_from_error(call, error, NULL);
    }
    return STATUS_OK;
}

static collection_state_t *find_or_add_state(const target_t *target, const lookup_t *found)
{
    /* One router may serve clients of several deployments, so the key has the client's URI. The URI
     * is hashed, because it may hold a password. */
    const char *uri =
        target->client ? mongoc_uri_get_string(mongoc_client_get_uri(target->client)) : "";
    char *key = bson_strdup_printf("%" PRIx64 " %s.%.*s", (uint64_t)XXH3_64bits(uri, strlen(uri)),
                                   target->database, (int)found->logical_length, target->name);
    global_lock();
    collection_state_t *state = map_get(&target->router->states, key);
    if (!state) {
        state = bson_malloc0(sizeof *state);
        state->configured = found->layout;
        state->logical = bson_strndup(target->name, found->logical_length);
        map_put(&target->router->states, key, state);
    }
    global_unlock();
    bson_free(key);
    return state;
}

target_t target_of_database(appshard_t *router, mongoc_client_t *client, const char *database)
{
    return (target_t){.router = router, .client = client, .database = database, .name = ""};
}

target_t target_resolve(appshard_t *router, mongoc_client_t *client, const char *database,
                        const char *name)
{
    const lookup_t found = config_lookup(&router->config, database, name);
    target_t target = target_of_database(router, client, database);
    target.name = name;
    if (found.layout) {
        target.state = find_or_add_state(&target, &found);
        target.logical = target.state->logical;
        target.table = found.table;
    }
    return target;
}
