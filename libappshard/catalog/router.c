#include "catalog/router.h"

#include "base/lock.h"
#include "catalog/catalog.h"
#include "config/lookup.h"

#include <xxhash.h>

appshard_t *router_retain(appshard_t *router)
{
    lock_shared();
    router->references++;
    unlock_shared();
    return router;
}

void catalog_invalidate(collection_state_t *state)
{
    lock_shared();
    catalog_t *catalog = state->catalog;
    state->catalog = NULL;
    map_clear(&state->provisioned, bson_free);
    unlock_shared();
    catalog_release(catalog);
}

static void destroy_binding(void *value)
{
    collection_state_t *state = value;
    catalog_invalidate(state);
    map_clear(&state->open_cursors[0], bson_free);
    map_clear(&state->open_cursors[1], bson_free);
    bson_destroy(state->behind);
    bson_free((char *)state->logical);
    bson_free(state);
}

void router_release(appshard_t *router)
{
    if (!router) {
        return;
    }
    lock_shared();
    const bool last = --router->references == 0;
    unlock_shared();
    if (last) {
        map_clear(&router->states, destroy_binding);
        config_free(&router->config);
        bson_free(router);
    }
}

target_t target_resolve(appshard_t *router, mongoc_client_t *client, const char *database,
                        const char *name)
{
    const lookup_t found = config_lookup(&router->config, database, name);
    target_t target = {router, client, database, name, NULL, found.table};
    if (!found.layout) {
        return target;
    }
    /* One shard may serve clients of several deployments. The hash keeps a password out. */
    const char *uri = client ? mongoc_uri_get_string(mongoc_client_get_uri(client)) : "";
    char *key = bson_strdup_printf("%" PRIx64 " %s.%.*s", (uint64_t)XXH3_64bits(uri, strlen(uri)),
                                   database, (int)found.logical_length, name);
    lock_shared();
    target.state = map_get(&router->states, key);
    if (!target.state) {
        target.state = bson_malloc0(sizeof *target.state);
        target.state->configured = found.layout;
        target.state->logical = bson_strndup(name, found.logical_length);
        map_put(&router->states, key, target.state);
    }
    unlock_shared();
    bson_free(key);
    return target;
}
