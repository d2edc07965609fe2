#include "catalog/provisioned.h"

#include "base/lock.h"
#include "catalog/cache.h"
#include "catalog/conform.h"

#include <xxhash.h>

/* What the process remembers of one collection. */
typedef struct {
    uint8_t uuid[UUID_BYTES];
    bool has_indexes; /* A transaction cannot add indexes, so it leaves this false. */
} provisioned_t;

/* ---- Memory ---- */

/* Returns NULL unless the entry spares this call all work. The caller holds global_lock(). */
static const provisioned_t *find_provisioned(const call_t *call, const destination_t *destination)
{
    const provisioned_t *known = map_get(&call->target.state->provisioned, destination->name);
    /* A restore takes a period out of the record, and leaves its collections as they were. */
    if (known && (known->has_indexes || call_in_transaction(call)) &&
        catalog_has_period(call, destination->table, destination->partition.period)) {
        return known;
    }
    return NULL;
}

destination_refs_t provisioned_recall(call_t *call, const destination_refs_t *all)
{
    destination_refs_t unknown = {0};
    global_lock();
    VEC_EACH (i, *all) {
        destination_t *destination = all->items[i];
        const provisioned_t *known = find_provisioned(call, destination);
        if (known) {
            memcpy(destination->uuid, known->uuid, UUID_BYTES);
            destination->has_uuid = true;
        } else {
            VEC_PUSH(&call->arena, unknown, destination);
        }
    }
    global_unlock();
    return unknown;
}

destination_refs_t provisioned_compare(call_t *call, const destination_refs_t *all)
{
    destination_refs_t unknown = {0};
    global_lock();
    VEC_EACH (i, *all) {
        destination_t *destination = all->items[i];
        const provisioned_t *known = find_provisioned(call, destination);
        if (!known || !destination->has_uuid ||
            memcmp(destination->uuid, known->uuid, UUID_BYTES) != 0) {
            VEC_PUSH(&call->arena, unknown, destination);
        }
    }
    global_unlock();
    return unknown;
}

static void remember(call_t *call, const destination_refs_t *destinations, bool has_indexes)
{
    map_t *provisioned = &call->target.state->provisioned;
    global_lock();
    VEC_EACH (i, *destinations) {
        const destination_t *destination = destinations->items[i];
        bson_free(map_take(provisioned, destination->name));
        if (destination->has_uuid &&
            catalog_has_period(call, destination->table, destination->partition.period)) {
            provisioned_t *known = bson_malloc(sizeof *known);
            memcpy(known->uuid, destination->uuid, UUID_BYTES);
            known->has_indexes = has_indexes;
            map_put(provisioned, destination->name, known);
        }
    }
    global_unlock();
}

void provisioned_remember(call_t *call, const destination_refs_t *destinations)
{
    remember(call, destinations, !call_in_transaction(call));
}

/* ---- Digests ---- */

static uint64_t digest_with(uint64_t digest, const bson_t *doc)
{
    return doc_is_empty(doc) ? digest : XXH3_64bits_withSeed(bson_get_data(doc), doc->len, digest);
}

int64_t provisioned_digest(call_t *call, const destination_refs_t *period, const bson_t *building)
{
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    const schema_t wanted = conform_definition(call, period->items[0]->table, building);
    uint64_t digest = XXH3_64bits(bson_get_data(wanted.indexes), wanted.indexes->len);
    digest = digest_with(digest, wanted.options);
    /* The collections may or may not have an index that another call is building. */
    digest = digest_with(digest, indexes_except(arena, catalog_record(call)->building, building));
    arena_rewind(arena, &mark);
    VEC_EACH (i, *period) {
        const destination_t *destination = period->items[i];
        if (destination->has_uuid) {
            digest = XXH3_64bits_withSeed(destination->name, strlen(destination->name), digest);
            digest = XXH3_64bits_withSeed(destination->uuid, UUID_BYTES, digest);
        }
    }
    return (int64_t)digest;
}

/* A period goes by the name of its first collection. */
static const char *period_key(call_t *call, const destination_t *destination)
{
    const partition_t first = {.period = destination->partition.period};
    return catalog_partition_name(call, destination->table, first);
}

static bool was_listed(call_t *call, const destination_t *destination)
{
    const char *key = period_key(call, destination);
    global_lock();
    const bool is_listed = map_get(&call->target.state->listed_periods, key) != NULL;
    global_unlock();
    return is_listed;
}

static void note_listed(call_t *call, const destination_t *destination)
{
    collection_state_t *state = call->target.state;
    const char *key = period_key(call, destination);
    global_lock();
    if (!map_get(&state->listed_periods, key)) {
        map_put(&state->listed_periods, key, state);
    }
    global_unlock();
}

/* Lists the periods of these destinations with one command. */
static status_t compare_with_digests(call_t *call, const destination_refs_t *firsts)
{
    const arena_t mark = call->arena;
    const destination_refs_t all = destinations_of_same_periods(call, firsts);
    TRY(destinations_read_uuids(call, &all));
    destination_refs_t period = {.items = all.items};
    VEC_EACH (i, *firsts) {
        period.items += period.count;
        period.count = table_collections_per_period(firsts->items[i]->table);
        if (record_has_digest(catalog_record(call), provisioned_digest(call, &period, NULL))) {
            remember(call, &period, true);
        }
        note_listed(call, firsts->items[i]);
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t provisioned_read_digests(call_t *call, const destination_refs_t *wanted)
{
    if (!catalog_record(call)->digests || catalog_is_resharding(call)) {
        return STATUS_OK;
    }
    const destination_refs_t firsts = destinations_one_per_period(call, wanted);
    destination_refs_t unlisted = {0};
    VEC_EACH (i, firsts) {
        if (!was_listed(call, firsts.items[i])) {
            VEC_PUSH(&call->arena, unlisted, firsts.items[i]);
        }
    }
    return unlisted.count > 0 ? compare_with_digests(call, &unlisted) : STATUS_OK;
}
