#include "catalog/destination.h"

#include "base/map.h"
#include "layout/names.h"
#include "server/commands.h"

destination_t destination_of(call_t *call, const table_t *table, partition_t partition)
{
    const char *name = partition_name(&call->arena, call_logical(call), table, partition);
    return (destination_t){.table = table, .partition = partition, .name = name};
}

destination_refs_t destinations_of_period(call_t *call, const table_t *table, int32_t period)
{
    arena_t *arena = &call->arena;
    const partitions_t partitions = partitions_of_period(arena, table, period);
    destination_t *destinations = arena_alloc(arena, partitions.count * sizeof *destinations);
    destination_refs_t all = {0};
    VEC_EACH (i, partitions) {
        destinations[i] = destination_of(call, table, partitions.items[i]);
        VEC_PUSH(arena, all, &destinations[i]);
    }
    return all;
}

static bool has_period_of(const destination_refs_t *destinations, const destination_t *wanted)
{
    for (size_t i = destinations->count; i-- > 0;) {
        const destination_t *other = destinations->items[i];
        if (other->table == wanted->table && other->partition.period == wanted->partition.period) {
            return true;
        }
    }
    return false;
}

destination_refs_t destinations_one_per_period(call_t *call, const destination_refs_t *all)
{
    destination_refs_t firsts = {0};
    VEC_EACH (i, *all) {
        if (!has_period_of(&firsts, all->items[i])) {
            VEC_PUSH(&call->arena, firsts, all->items[i]);
        }
    }
    return firsts;
}

destination_refs_t destinations_of_same_periods(call_t *call, const destination_refs_t *some)
{
    const destination_refs_t firsts = destinations_one_per_period(call, some);
    destination_refs_t all = {0};
    VEC_EACH (i, firsts) {
        const destination_t *first = firsts.items[i];
        const destination_refs_t period =
            destinations_of_period(call, first->table, first->partition.period);
        VEC_EACH (p, period) {
            VEC_PUSH(&call->arena, all, period.items[p]);
        }
    }
    return all;
}

status_t destinations_read_uuids(call_t *call, const destination_refs_t *destinations)
{
    const arena_t mark = call->arena;
    list_t names = list_new(&call->arena);
    VEC_EACH (i, *destinations) {
        list_add_string(&names, destinations->items[i]->name);
    }
    const bson_t *filter = DOC(&call->arena, "name", "{", "$in", BCON_ARRAY(names.doc), "}");
    docs_t entries = {0};
    TRY(server_list_collections(call, filter, false, &entries));
    map_t by_name = {0};
    VEC_EACH (i, entries) {
        map_put(&by_name, doc_string(entries.items[i], "name"), (void *)entries.items[i]);
    }
    VEC_EACH (i, *destinations) {
        destination_take_uuid(destinations->items[i],
                              map_get(&by_name, destinations->items[i]->name));
    }
    map_clear(&by_name, NULL);
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

static int compare_routed_docs(const void *left, const void *right)
{
    const routed_doc_t *a = left;
    const routed_doc_t *b = right;
    const int order = partition_compare(&a->partition, &b->partition);
    if (order != 0) {
        return order;
    }
    return (a->doc_index > b->doc_index) - (a->doc_index < b->doc_index);
}

void destinations_group(call_t *call, const table_t *table, routed_docs_t *routed,
                        destinations_t *destinations)
{
    if (table_is_partitioned(table) && routed->count > 1) {
        qsort(routed->items, routed->count, sizeof(routed_doc_t), compare_routed_docs);
    }
    VEC_EACH (i, *routed) {
        const routed_doc_t *doc = &routed->items[i];
        if (i == 0 || partition_compare(&doc->partition, &routed->items[i - 1].partition) != 0) {
            VEC_PUSH(&call->arena, *destinations, destination_of(call, table, doc->partition));
        }
        destination_t *last = &destinations->items[destinations->count - 1];
        VEC_PUSH(&call->arena, last->doc_indexes, doc->doc_index);
    }
}

void destination_take_uuid(destination_t *destination, const bson_t *listing_entry)
{
    const bson_value_t uuid = doc_value(listing_entry, "info.uuid");
    destination->has_uuid =
        uuid.value_type == BSON_TYPE_BINARY && uuid.value.v_binary.data_len == UUID_BYTES;
    if (destination->has_uuid) {
        memcpy(destination->uuid, uuid.value.v_binary.data, UUID_BYTES);
    }
}

void destination_expect_uuid(const destination_t *destination, bson_t *command)
{
    if (destination->has_uuid) {
        BSON_APPEND_BINARY(command, "collectionUUID", BSON_SUBTYPE_UUID, destination->uuid,
                           UUID_BYTES);
    }
}
