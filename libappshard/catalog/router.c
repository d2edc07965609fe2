#include "catalog/router.h"

#include "base/invariant.h"
#include "base/lock.h"
#include "catalog/catalog.h"
#include "config/lookup.h"

#include <xxhash.h>

enum { MAX_IDLE_STATES = 4096 };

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
    map_clear(&state->owned, NULL);
}

void catalog_invalidate(collection_state_t *state)
{
    global_lock();
    catalog_t *cached[CACHE_SLOTS];
    memcpy((void *)cached, (void *)state->catalogs, sizeof cached);
    memset((void *)state->catalogs, 0, sizeof cached);
    state_forget_collections(state);
    global_unlock();
    for (size_t slot = 0; slot < CACHE_SLOTS; slot++) {
        catalog_release(cached[slot]);
    }
}

static void destroy_state(void *value)
{
    collection_state_t *state = value;
    catalog_invalidate(state);
    bson_free((char *)state->logical);
    bson_free(state->key);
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

/* ---- The states of collections. The static functions need global_lock(). ---- */

static collection_state_t *add_state(appshard_t *router, const char *key, const layout_t *layout,
                                     const char *logical, size_t logical_length)
{
    collection_state_t *state = bson_malloc0(sizeof *state);
    state->configured = layout;
    state->logical = bson_strndup(logical, logical_length);
    state->key = bson_strdup(key);
    map_put(&router->states, key, state);
    return state;
}

static void leave_idle_list(appshard_t *router, collection_state_t *state)
{
    TAILQ_REMOVE(&router->idle_states, state, idle_link);
    router->idle_count--;
}

static void join_idle_list(appshard_t *router, collection_state_t *state)
{
    if (router->idle_count == 0) {
        TAILQ_INIT(&router->idle_states);
    }
    TAILQ_INSERT_TAIL(&router->idle_states, state, idle_link);
    router->idle_count++;
}

/* The counts of a state that is forgotten go to a state that is named as the pattern, so that the
 * program's totals never fall. No target holds that one, and it is never idle. */
static void keep_counters(appshard_t *router, const collection_state_t *state)
{
    const layout_t *layout = state->configured;
    char *key = bson_strdup_printf("forgotten %s.%s", layout->database, layout->pattern);
    collection_state_t *sum = map_get(&router->states, key);
    if (!sum) {
        sum = add_state(router, key, layout, layout->pattern, strlen(layout->pattern));
    }
    bson_free(key);
    for (counter_t counter = 0; counter < COUNTER_COUNT; counter++) {
        counter_add(sum, counter, state->counters[counter]);
    }
}

/* Returns the state that has been idle longest, taken out of the router, or NULL.
 */
static collection_state_t *take_surplus_state(appshard_t *router)
{
    if (router->idle_count <= MAX_IDLE_STATES) {
        return NULL;
    }
    collection_state_t *oldest = TAILQ_FIRST(&router->idle_states);
    leave_idle_list(router, oldest);

    keep_counters(router, oldest);
    return map_take(&router->states, oldest->key);
}

/* ---- Targets ---- */

static collection_state_t *hold_state(const target_t *target, const lookup_t *found)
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
        state = add_state(target->router, key, found->layout, target->name, found->logical_length);
    } else if (state->references == 0) {
        leave_idle_list(target->router, state);
    }
    state->references++;
    global_unlock();
    bson_free(key);
    return state;
}

static void release_state(appshard_t *router, collection_state_t *state)
{
    global_lock();
    INVARIANT(state->references > 0);
    state->references--;
    if (state->references == 0) {
        join_idle_list(router, state);
    }
    collection_state_t *surplus = take_surplus_state(router);
    global_unlock();
    if (surplus) {
        destroy_state(surplus);
    }
}

target_t target_of_database(appshard_t *router, mongoc_client_t *client, const char *database)
{
    return (target_t){
        .router = router_retain(router), .client = client, .database = database, .name = ""};
}

target_t target_resolve(appshard_t *router, mongoc_client_t *client, const char *database,
                        const char *name)
{
    const lookup_t found = config_lookup(&router->config, database, name);
    target_t target = target_of_database(router, client, database);
    target.name = name;
    if (found.layout) {
        target.state = hold_state(&target, &found);
        target.logical = target.state->logical;
        target.table = found.table;
    } else {
        target.is_reserved = config_reserves(&router->config, database, name);
    }
    return target;
}

status_t target_refuse_reserved(call_t *call, const char *name)
{
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "%s is a name that a layout of %s uses for its physical collections, and "
                          "what is written there would be taken for the layout's; give your "
                          "collection another name",
                          name, call->target.router->config.path);
}

void target_retain(const target_t *target)
{
    global_lock();
    target->router->references++;
    if (target->state) {
        target->state->references++;
    }
    global_unlock();
}

void target_release(const target_t *target)
{
    if (target->state) {
        release_state(target->router, target->state);
    }
    router_release(target->router);
}
