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

/* A copy of one state's counters, since another thread may make the router forget the state. */
typedef struct {
    const char *namespace;
    int64_t counts[COUNTER_COUNT];
} tally_t;

typedef VEC(tally_t) tallies_t;

typedef struct {
    arena_t *arena;
    tallies_t tallies;
} gather_context_t;

static void gather_tally(void *value, void *untyped)
{
    const collection_state_t *state = value;
    gather_context_t *context = untyped;
    tally_t tally = {.namespace = arena_printf(context->arena, "%s.%s", state->configured->database,
                                               state->logical)};
    for (counter_t counter = 0; counter < COUNTER_COUNT; counter++) {
        tally.counts[counter] = state->counters[counter];
    }
    VEC_PUSH(context->arena, context->tallies, tally);
}

static int compare_namespaces(const void *left, const void *right)
{
    const tally_t *a = left;
    const tally_t *b = right;
    return strcmp(a->namespace, b->namespace);
}

static tallies_t sorted_tallies(arena_t *arena, const appshard_t *router)
{
    gather_context_t context = {.arena = arena};
    global_lock();
    map_each(&router->states, gather_tally, &context);
    global_unlock();
    const tallies_t tallies = context.tallies;
    if (tallies.count > 0) {
        qsort(tallies.items, tallies.count, sizeof *tallies.items, compare_namespaces);
    }
    return tallies;
}

/* A namespace has one collection state for each deployment. This returns the sums over them. */
static const bson_t *describe_namespace(arena_t *arena, const tally_t *tallies, size_t count)
{
    bson_t *entry = DOC(arena, "namespace", BCON_UTF8(tallies[0].namespace));
    for (counter_t counter = 0; counter < COUNTER_COUNT; counter++) {
        int64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += tallies[i].counts[counter];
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
    const tallies_t tallies = sorted_tallies(&arena, shard);
    list_t entries = list_new(&arena);
    for (size_t first = 0, end = 0; first < tallies.count; first = end) {
        while (end < tallies.count &&
               compare_namespaces(&tallies.items[first], &tallies.items[end]) == 0) {
            end++;
        }
        list_add(&entries, describe_namespace(&arena, tallies.items + first, end - first));
    }
    bson_init(reply);
    BSON_APPEND_ARRAY(reply, "collections", entries.doc);
    arena_free(&arena);
}
