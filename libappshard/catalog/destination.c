#include "catalog/destination.h"

#include "layout/names.h"

destination_t destination_of(call_t *call, const table_t *table, partition_t partition)
{
    const char *name = partition_name(&call->arena, call_logical(call), table, partition);
    return (destination_t){.table = table, .partition = partition, .name = name};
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
