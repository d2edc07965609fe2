#include "catalog/destination.h"

#include "layout/names.h"

destination_t destination_of(call_t *call, const table_t *table, partition_t partition)
{
    return (destination_t){.table = table,
                           .partition = partition,
                           .name =
                               partition_name(&call->arena, call_logical(call), table, partition)};
}

static int compare_postings(const void *left, const void *right)
{
    const routed_doc_t *a = left;
    const routed_doc_t *b = right;
    const int order = partition_compare(&a->partition, &b->partition);
    return order ? order : (a->member > b->member) - (a->member < b->member);
}

void destinations_group(call_t *call, const table_t *table, routed_docs_t *routed,
                        destinations_t *destinations)
{
    if (table_is_split(table) && routed->count > 1) {
        qsort(routed->items, routed->count, sizeof(routed_doc_t), compare_postings);
    }
    VEC_EACH (i, *routed) {
        const routed_doc_t *routed_doc = &routed->items[i];
        if (i == 0 || partition_compare(&routed_doc->partition, &routed_doc[-1].partition) != 0) {
            VEC_PUSH(&call->arena, *destinations,
                     destination_of(call, table, routed_doc->partition));
        }
        VEC_PUSH(&call->arena, destinations->items[destinations->count - 1].doc_indexes,
                 routed_doc->member);
    }
}

void destination_pin(const destination_t *destination, bson_t *command)
{
    if (destination->pinned) {
        BSON_APPEND_BINARY(command, "collectionUUID", BSON_SUBTYPE_UUID, destination->uuid,
                           UUID_BYTES);
    }
}
