/* appshard_get_counters(): reports what this process has done on each logical collection. */
#include "base/doc.h"
#include "base/lock.h"
#include "catalog/router.h"

static const char *const COUNTER_WORDS[COUNTER_COUNT] = {
    [COUNTER_TARGETED] = "targeted", [COUNTER_MULTI_BUCKET] = "multi_bucket",
    [COUNTER_SCATTER] = "scatter",   [COUNTER_UNSPLIT] = "unsplit",
    [COUNTER_COVERED] = "covered",   [COUNTER_FETCHED] = "fetched",
    [COUNTER_INSERTED] = "inserted", [COUNTER_ERRORS] = "errors",
};

typedef VEC(collection_state_t *) states_t;

typedef struct {
    arena_t *arena;
    states_t states;
} gather_context_t;

static void gather_state(void *state, void *untyped)
{
    gather_context_t *context = untyped;
    VEC_PUSH(context->arena, context->states, state);
}

static int compare_namespaces(const void *left, const void *right)
{
    const collection_state_t *a = *(collection_state_t *const *)left;
    const collection_state_t *b = *(collection_state_t *const *)right;
    const int order = strcmp(a->configured->database, b->configured->database);
    return order ? order : strcmp(a->logical, b->logical);
}

static states_t sorted_states(arena_t *arena, const appshard_t *router)
{
    gather_context_t context = {.arena = arena};
    global_lock();
    map_each(&router->states, gather_state, &context);
    global_unlock();
    const states_t states = context.states;
    if (states.count > 0) {
        qsort((void *)states.items, states.count, sizeof *states.items, compare_namespaces);
    }
    return states;
}

/* A namespace has one collection state for each deployment. This returns the sums over them. */
static const bson_t *describe_namespace(arena_t *arena, collection_state_t *const *states,
                                        size_t count)
{
    const char *namespace =
        arena_printf(arena, "%s.%s", states[0]->configured->database, states[0]->logical);
    bson_t *entry = DOC(arena, "namespace", BCON_UTF8(namespace));
    for (counter_t counter = 0; counter < COUNTER_COUNT; counter++) {
        int64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += states[i]->counters[counter];
        }
        BSON_APPEND_INT64(entry, COUNTER_WORDS[counter], sum);
    }
    return entry;
}

void appshard_get_counters(const appshard_t *shard, bson_t *reply)
{
    if (!reply) {
        return;
    }
    arena_t arena = {0};
    const states_t states = sorted_states(&arena, shard);
    list_t entries = list_new(&arena);
    for (size_t first = 0, end = 0; first < states.count; first = end) {
        while (end < states.count &&
               compare_namespaces(&states.items[first], &states.items[end]) == 0) {
            end++;
        }
        list_add(&entries, describe_namespace(&arena, states.items + first, end - first));
    }
    bson_init(reply);
    BSON_APPEND_ARRAY(reply, "collections", entries.doc);
    arena_free(&arena);
}
