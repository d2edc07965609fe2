#include "base/doc.h"
#include "base/lock.h"
#include "catalog/router.h"

static const char *const COUNTER_WORDS[COUNTER_COUNT] = {
    "targeted", "multi_bucket", "scatter", "unsplit", "covered", "fetched", "inserted", "errors"};

typedef struct {
    arena_t arena;
    VEC(collection_state_t *) states;
} gathering_t;

static void gather(void *state, void *context)
{
    gathering_t *gathering = context;
    VEC_PUSH(&gathering->arena, gathering->states, state);
}

static int compare_names(const void *left, const void *right)
{
    const collection_state_t *a = *(collection_state_t *const *)left;
    const collection_state_t *b = *(collection_state_t *const *)right;
    const int order = strcmp(a->configured->database, b->configured->database);
    return order ? order : strcmp(a->logical, b->logical);
}

/* A name has a binding for each deployment, and their counts are summed. */
static const bson_t *describe(arena_t *arena, collection_state_t *const *states, size_t count)
{
    bson_t *entry = DOC(arena, "namespace",
                        BCON_UTF8(arena_printf(arena, "%s.%s", states[0]->configured->database,
                                               states[0]->logical)));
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
    gathering_t all = {0};
    lock_shared();
    map_each(&shard->states, gather, &all);
    unlock_shared();
    collection_state_t **states = all.states.items;
    if (states) {
        qsort((void *)states, all.states.count, sizeof *states, compare_names);
    }
    list_t entries = list_new(&all.arena);
    for (size_t first = 0, end = 0; states && first < all.states.count; first = end) {
        while (end < all.states.count && compare_names(&states[first], &states[end]) == 0) {
            end++;
        }
        list_add(&entries, describe(&all.arena, states + first, end - first));
    }
    bson_init(reply);
    BSON_APPEND_ARRAY(reply, "collections", entries.doc);
    arena_free(&all.arena);
}
