#include "catalog/destination.h"

#include "layout/names.h"

destination_t destination_of(call_t *call, const table_t *table, cell_t cell)
{
    return (destination_t){.table = table,
                           .cell = cell,
                           .name = cell_name(&call->scratch, call_logical(call), table, cell)};
}

static int compare_postings(const void *left, const void *right)
{
    const posting_t *a = left;
    const posting_t *b = right;
    const int order = cell_compare(&a->cell, &b->cell);
    return order ? order : (a->member > b->member) - (a->member < b->member);
}

void destinations_group(call_t *call, const table_t *table, postings_t *postings,
                        destinations_t *destinations)
{
    if (table_is_split(table) && postings->count > 1) {
        qsort(postings->items, postings->count, sizeof(posting_t), compare_postings);
    }
    VEC_EACH (i, *postings) {
        const posting_t *posting = &postings->items[i];
        if (i == 0 || cell_compare(&posting->cell, &posting[-1].cell) != 0) {
            VEC_PUSH(&call->scratch, *destinations, destination_of(call, table, posting->cell));
        }
        VEC_PUSH(&call->scratch, destinations->items[destinations->count - 1].members,
                 posting->member);
    }
}

void destination_pin(const destination_t *destination, bson_t *command)
{
    if (destination->pinned) {
        BSON_APPEND_BINARY(command, "collectionUUID", BSON_SUBTYPE_UUID, destination->uuid,
                           UUID_BYTES);
    }
}
