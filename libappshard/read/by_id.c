#include "read/by_id.h"

#include "catalog/catalog.h"
#include "layout/order.h"
#include "plan/filter.h"
#include "read/collect.h"
#include "read/id_index.h"

/* A union repeats its filter for each collection, and must fit in one command. */
enum { MAX_FILTER_BYTES_PER_COMMAND = 4 << 20 };

/* Some entries of an id_lookups_t. */
typedef VEC(id_lookup_t *) selection_t;

void lookups_sort(const id_lookups_t *lookups)
{
    if (lookups->count > 0) {
        qsort(lookups->items, lookups->count, sizeof(id_lookup_t), value_compare_untyped);
    }
}

/* Returns an entry with the id, or NULL. */
static const id_lookup_t *lookups_find(const id_lookups_t *sorted, const bson_value_t *id)
{
    if (sorted->count == 0) {
        return NULL;
    }
    return bsearch(id, sorted->items, sorted->count, sizeof(id_lookup_t), value_compare_untyped);
}

status_t locate_ids_in(call_t *call, const table_t *table, const strings_t *names,
                       const list_t *ids, id_lookups_t *places)
{
    arena_t *arena = &call->arena;
    collection_set_t collections = {.table = table, .filter = filter_by_ids(arena, ids)};
    /* The limit is never reached. It lets a transaction read all collections in one command. */
    const bson_t *opts =
        DOC(arena, "projection", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT32(INT32_MAX),
            "batchSize", BCON_INT64((int64_t)ids->count + 1));
    const size_t that_fit = MAX_FILTER_BYTES_PER_COMMAND / collections.filter->len;
    const size_t allowed = layout_max_union(catalog_layout(call));
    const size_t union_size = BSON_MAX(BSON_MIN(that_fit, allowed), (size_t)1);
    docs_t docs = {0};
    for (size_t first = 0; ids->count > 0 && first < names->count; first += union_size) {
        collections.names = (strings_t){.items = names->items + first,
                                        .count = BSON_MIN(union_size, names->count - first)};
        TRY(collect_docs(call, &collections, opts, REQUEST_TAGGED, &docs));
    }
    VEC_EACH (i, docs) {
        const id_lookup_t place = {.id = doc_value(docs.items[i], "_id"),
                                   .collection = doc_string(docs.items[i], SOURCE_FIELD)};
        VEC_PUSH(arena, *places, place);
    }
    return STATUS_OK;
}

status_t locate_ids(call_t *call, const table_t *table, const list_t *ids, id_lookups_t *places)
{
    /* A document may be misplaced, so the ids must not prune the collections. */
    collection_set_t all;
    TRY(route_table(call, table, arena_doc(&call->arena), &all));
    return locate_ids_in(call, table, &all.names, ids, places);
}

/* Sets the `doc` of the first lookups, as far as they share a collection and fit in one command.
 * Under a collation the filter also matches other ids, which the index by id leaves out. */
static status_t read_group(call_t *call, const lookup_query_t *query, const selection_t *pending,
                           size_t *taken)
{
    arena_t *arena = &call->arena;
    const char *collection = pending->items[0]->collection;
    list_t ids = list_new(arena);
    while (ids.count < pending->count && ids.doc->len < MAX_FILTER_BYTES_PER_COMMAND &&
           strcmp(pending->items[ids.count]->collection, collection) == 0) {
        list_add_value(&ids, &pending->items[ids.count]->id);
    }
    *taken = ids.count;
    const bson_t *filter = filter_and(arena, query->condition, filter_by_ids(arena, &ids));
    const collection_set_t collections =
        collection_set_of_one(arena, query->table, collection, filter);
    bson_t *opts = DOC(arena, "batchSize", BCON_INT64((int64_t)ids.count + 1));
    doc_append_all(opts, query->opts);
    if (query->projection) {
        BSON_APPEND_DOCUMENT(opts, "projection", query->projection);
    }
    docs_t docs = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &docs));
    const id_index_t found = id_index_of(arena, &docs);
    for (size_t i = 0; i < ids.count; i++) {
        pending->items[i]->doc = id_index_find(&found, &pending->items[i]->id);
    }
    return STATUS_OK;
}

static int compare_collections(const void *left, const void *right)
{
    const id_lookup_t *a = *(id_lookup_t *const *)left;
    const id_lookup_t *b = *(id_lookup_t *const *)right;
    return strcmp(a->collection, b->collection);
}

/* A write that the server has rejected for its id is listed in an intent too. */
static bool is_missing(const id_lookup_t *lookup)
{
    return !lookup->doc && id_is_storable(&lookup->id);
}

static status_t read_selection(call_t *call, const lookup_query_t *query, selection_t pending)
{
    if (pending.count > 1 && table_is_partitioned(query->table)) {
        qsort((void *)pending.items, pending.count, sizeof *pending.items, compare_collections);
    }
    while (pending.count > 0) {
        size_t taken;
        TRY(read_group(call, query, &pending, &taken));
        pending.items += taken;
        pending.count -= taken;
    }
    return STATUS_OK;
}

status_t lookup_in_place(call_t *call, const lookup_query_t *query, const id_lookups_t *lookups)
{
    selection_t pending = {0};
    VEC_EACH (i, *lookups) {
        if (is_missing(&lookups->items[i]) && lookups->items[i].collection) {
            VEC_PUSH(&call->arena, pending, &lookups->items[i]);
        }
    }
    return read_selection(call, query, pending);
}

/* Takes away each collection that is not the table's. A table of one collection needs no search. */
static void correct_collections(call_t *call, const table_t *table, const id_lookups_t *lookups)
{
    const char *only = table_is_partitioned(table)
                           ? NULL
                           : catalog_partition_name(call, table, first_partition(table));
    const char *checked = "";
    VEC_EACH (i, *lookups) {
        const char *name = lookups->items[i].collection;
        if (name && (strcmp(name, checked) == 0 || catalog_table_has_name(call, table, name)) &&
            name[0] != '\0') {
            checked = name;
        } else {
            lookups->items[i].collection = only;
        }
    }
}

status_t lookup_anywhere(call_t *call, const lookup_query_t *query, const id_lookups_t *lookups)
{
    correct_collections(call, query->table, lookups);
    TRY(lookup_in_place(call, query, lookups));
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, *lookups) {
        if (is_missing(&lookups->items[i])) {
            list_add_value(&ids, &lookups->items[i].id);
        }
    }
    if (ids.count == 0 || !table_is_partitioned(query->table)) {
        return STATUS_OK;
    }
    id_lookups_t places = {0};
    TRY(locate_ids(call, query->table, &ids, &places));
    lookups_sort(&places);
    selection_t moved = {0};
    VEC_EACH (i, *lookups) {
        id_lookup_t *lookup = &lookups->items[i];
        const id_lookup_t *place = lookup->doc ? NULL : lookups_find(&places, &lookup->id);
        if (place) {
            lookup->collection = place->collection;
            VEC_PUSH(&call->arena, moved, lookup);
        }
    }
    return read_selection(call, query, moved);
}
