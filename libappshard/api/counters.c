#include "base/doc.h"
#include "base/lock.h"
#include "catalog/router.h"

static const char *const COUNTER_WORDS[COUNTER_COUNT] = {
    "targeted", "multi_bucket", "scatter", "unsplit", "covered", "fetched", "inserted", "errors"};

typedef struct {
    scratch_t scratch;
    VEC(binding_t *) bindings;
} gathering_t;

static void gather(void *binding, void *context)
{
    gathering_t *gathering = context;
    VEC_PUSH(&gathering->scratch, gathering->bindings, binding);
}

static int compare_names(const void *left, const void *right)
{
    const binding_t *a = *(binding_t *const *)left;
    const binding_t *b = *(binding_t *const *)right;
    const int order = strcmp(a->configured->database, b->configured->database);
    return order ? order : strcmp(a->logical, b->logical);
}

/* A name has a binding for each deployment, and their counts are summed. */
static const bson_t *describe(scratch_t *scratch, binding_t *const *bindings, size_t count)
{
    bson_t *entry =
        DOC(scratch, "namespace",
            BCON_UTF8(scratch_printf(scratch, "%s.%s", bindings[0]->configured->database,
                                     bindings[0]->logical)));
    for (counter_t counter = 0; counter < COUNTER_COUNT; counter++) {
        int64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += bindings[i]->counters[counter];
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
    map_each(&shard->bindings, gather, &all);
    unlock_shared();
    binding_t **bindings = all.bindings.items;
    if (bindings) {
        qsort((void *)bindings, all.bindings.count, sizeof *bindings, compare_names);
    }
    list_t entries = list_new(&all.scratch);
    for (size_t first = 0, end = 0; bindings && first < all.bindings.count; first = end) {
        while (end < all.bindings.count && compare_names(&bindings[first], &bindings[end]) == 0) {
            end++;
        }
        list_add(&entries, describe(&all.scratch, bindings + first, end - first));
    }
    bson_init(reply);
    BSON_APPEND_ARRAY(reply, "collections", entries.doc);
    scratch_free(&all.scratch);
}
