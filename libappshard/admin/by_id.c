/* Reads and deletes by id, with one command for each collection. */
#include "admin/by_id.h"

#include "layout/order.h"
#include "plan/filter.h"
#include "read/collect.h"
#include "read/id_index.h"
#include "write/sender.h"

/* A union repeats its filter for each collection, and must fit in one command. */
enum { MAX_UNION_FILTER_BYTES = 4 << 20 };

/* Some entries of an id_lookups_t. */
typedef VEC(id_lookup_t *) selection_t;

void lookups_sort(const id_lookups_t *lookups)
{
    if (lookups->count > 0) {
        qsort(lookups->items, lookups->count, sizeof(id_lookup_t), value_compare_untyped);
    }
}

const id_lookup_t *lookups_find(const id_lookups_t *sorted, const bson_value_t *id)
{
    if (sorted->count == 0) {
        return NULL;
    }
    return bsearch(id, sorted->items, sorted->count, sizeof(id_lookup_t), value_compare_untyped);
}

status_t locate_ids(call_t *call, const table_t *table, const list_t *ids, id_lookups_t *places)
{
    arena_t *arena = &call->arena;
    /* A document may be misplaced, so the ids must not prune the collections. */
    collection_set_t collections;
    TRY(route_table(call, table, arena_doc(arena), &collections));
    collections.partitions = (partitions_t){0};
    collections.filter = filter_by_ids(arena, ids);

    const bson_t *opts = DOC(arena, "projection", "{", "_id", BCON_INT32(1), "}");
    const size_t union_size =
        BSON_MAX((size_t)MAX_UNION_FILTER_BYTES / collections.filter->len, (size_t)1);
    const strings_t names = collections.names;
    docs_t docs = {0};
    for (size_t first = 0; first < names.count; first += union_size) {
        collections.names = (strings_t){.items = names.items + first,
                                        .count = BSON_MIN(union_size, names.count - first)};
        TRY(collect_docs(call, &collections, opts, REQUEST_TAGGED, &docs));
    }
    VEC_EACH (i, docs) {
        const id_lookup_t place = {.id = doc_value(docs.items[i], "_id"),
                                   .collection = doc_string(docs.items[i], SOURCE_FIELD)};
        VEC_PUSH(arena, *places, place);
    }
    return STATUS_OK;
}

static list_t selected_ids(arena_t *arena, const selection_t *selection)
{
    list_t ids = list_new(arena);
    VEC_EACH (i, *selection) {
        list_add_value(&ids, &selection->items[i]->id);
    }
    return ids;
}

/* Sets the `doc` of lookups that all name one collection. */
static status_t read_group(call_t *call, const table_t *table, const selection_t *group,
                           const bson_t *condition, const bson_t *projection)
{
    arena_t *arena = &call->arena;
    const list_t ids = selected_ids(arena, group);
    const bson_t *filter = filter_and(arena, condition, filter_by_ids(arena, &ids));
    const collection_set_t collections =
        collection_set_of_one(arena, table, group->items[0]->collection, filter);
    bson_t *opts = DOC(arena, "batchSize", BCON_INT64((int64_t)group->count + 1));
    if (projection) {
        BSON_APPEND_DOCUMENT(opts, "projection", projection);
    }
    docs_t docs = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &docs));

    const id_index_t found = id_index_of(arena, &docs);
    VEC_EACH (i, *group) {
        group->items[i]->doc = id_index_find(&found, &group->items[i]->id);
    }
    return STATUS_OK;
}

static int compare_collections(const void *left, const void *right)
{
    const id_lookup_t *a = *(id_lookup_t *const *)left;
    const id_lookup_t *b = *(id_lookup_t *const *)right;
    return strcmp(a->collection, b->collection);
}

status_t lookup_matching(call_t *call, const table_t *table, const id_lookups_t *lookups,
                         const bson_t *condition, const bson_t *projection)
{
    selection_t pending = {0};
    VEC_EACH (i, *lookups) {
        if (!lookups->items[i].doc && lookups->items[i].collection) {
            VEC_PUSH(&call->arena, pending, &lookups->items[i]);
        }
    }
    if (pending.count == 0) {
        return STATUS_OK;
    }
    qsort((void *)pending.items, pending.count, sizeof *pending.items, compare_collections);
    for (size_t first = 0, end = 0; first < pending.count; first = end) {
        while (end < pending.count &&
               compare_collections(&pending.items[first], &pending.items[end]) == 0) {
            end++;
        }
        const selection_t group = {.items = pending.items + first, .count = end - first};
        TRY(read_group(call, table, &group, condition, projection));
    }
    return STATUS_OK;
}

status_t lookup_in_place(call_t *call, const table_t *table, const id_lookups_t *lookups,
                         const bson_t *projection)
{
    return lookup_matching(call, table, lookups, NULL, projection);
}

status_t lookup_anywhere(call_t *call, const table_t *table, const id_lookups_t *lookups,
                         const bson_t *projection)
{
    TRY(lookup_in_place(call, table, lookups, projection));
    selection_t missing = {0};
    VEC_EACH (i, *lookups) {
        if (!lookups->items[i].doc) {
            VEC_PUSH(&call->arena, missing, &lookups->items[i]);
        }
    }
    if (missing.count == 0) {
        return STATUS_OK;
    }
    const list_t ids = selected_ids(&call->arena, &missing);
    id_lookups_t places = {0};
    TRY(locate_ids(call, table, &ids, &places));
    lookups_sort(&places);
    VEC_EACH (i, missing) {
        const id_lookup_t *place = lookups_find(&places, &missing.items[i]->id);
        missing.items[i]->collection = place ? place->collection : NULL;
    }
    return lookup_in_place(call, table, lookups, projection);
}

status_t delete_ids(call_t *call, const char *collection, const list_t *ids,
                    durability_t durability)
{
    const destination_t destination = {.name = collection};
    return send_delete_many(call, &destination, filter_by_ids(&call->arena, ids), durability, NULL);
}
