#include "write/stale_rows.h"

#include "catalog/catalog.h"
#include "catalog/destination.h"
#include "layout/names.h"
#include "layout/order.h"
#include "read/collect.h"
#include "read/id_index.h"
#include "write/row_source.h"

static int compare_by_collection(const void *left, const void *right)
{
    return strcmp(((const row_source_t *)left)->dirty.log_collection,
                  ((const row_source_t *)right)->dirty.log_collection);
}

/* Reads each listed document once, and leaves the sources sorted by id. */
static status_t read_sources(call_t *call, const id_lists_t *lists, row_sources_t *sources)
{
    row_sources_t all = {0};
    VEC_EACH (i, *lists) {
        DOC_EACH (id, lists->items[i].ids) {
            const row_source_t source = {
                .dirty = {.id = iter_value(&id), .log_collection = lists->items[i].collection}};
            VEC_PUSH(&call->arena, all, source);
        }
    }
    if (all.count == 0) {
        return STATUS_OK;
    }
    qsort(all.items, all.count, sizeof(row_source_t), value_compare_untyped);
    *sources = (row_sources_t){.items = all.items, .count = 1};
    for (size_t i = 1; i < all.count; i++) {
        if (value_compare(&all.items[i].dirty.id, &all.items[sources->count - 1].dirty.id) != 0) {
            all.items[sources->count++] = all.items[i];
        }
    }
    qsort(sources->items, sources->count, sizeof(row_source_t), compare_by_collection);
    TRY(row_sources_read(call, sources));
    qsort(sources->items, sources->count, sizeof(row_source_t), value_compare_untyped);
    return STATUS_OK;
}

static status_t read_rows(call_t *call, const table_t *table, const char *collection,
                          const list_t *ids, id_index_t *rows)
{
    arena_t *arena = &call->arena;
    const collection_set_t one =
        collection_set_of_one(arena, table, collection, filter_by_ids(arena, ids));
    const bson_t *opts = DOC(arena, "batchSize", BCON_INT64((int64_t)ids->count + 1));
    docs_t found = {0};
    TRY(collect_docs(call, &one, opts, REQUEST_PLAIN, &found));
    *rows = id_index_of(arena, &found);
    return STATUS_OK;
}

/* `place` is a row or an image that names the partition of the wrong or missing row. */
static void add_stale(call_t *call, row_source_t *source, const bson_t *place, stale_rows_t *stale)
{
    dirty_doc_t dirty = source->dirty;
    dirty.before = place;
    VEC_PUSH(&call->arena, stale->dirty, dirty);
    if (!source->has_failed) {
        source->has_failed = true;
        stale->documents++;
    }
}

static status_t compare_collection(call_t *call, const destination_t *destination,
                                   const row_sources_t *sources, stale_rows_t *stale)
{
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, destination->doc_indexes) {
        list_add_value(&ids, &sources->items[destination->doc_indexes.items[i]].dirty.id);
    }
    id_index_t rows;
    TRY(read_rows(call, destination->table, destination->name, &ids, &rows));
    bson_t *expected = arena_doc(&call->arena);
    VEC_EACH (i, destination->doc_indexes) {
        row_source_t *source = &sources->items[destination->doc_indexes.items[i]];
        const bson_t *row = id_index_find(&rows, &source->dirty.id);
        bson_reinit(expected);
        row_append(expected, &destination->table->fields, source->image);
        if (!row || !bson_equal(row, expected)) {
            add_stale(call, source, source->image, stale);
        }
    }
    return STATUS_OK;
}

/* Finds the documents whose row is missing from its right collection, or differs there. */
static status_t find_wrong_rows(call_t *call, const table_t *table, const row_sources_t *sources,
                                stale_rows_t *stale)
{
    routed_docs_t routed = {0};
    VEC_EACH (i, *sources) {
        const bson_t *image = sources->items[i].image;
        routed_doc_t doc = {.doc_index = (uint32_t)i};
        if (image && place_stored(table, image, &doc.partition, NULL)) {
            VEC_PUSH(&call->arena, routed, doc);
        }
    }
    destinations_t destinations = {0};
    destinations_group(call, table, &routed, &destinations);
    VEC_EACH (d, destinations) {
        TRY(compare_collection(call, &destinations.items[d], sources, stale));
    }
    return STATUS_OK;
}

static row_source_t *find_source(const row_sources_t *sources, const bson_value_t *id)
{
    return bsearch(id, sources->items, sources->count, sizeof(row_source_t), value_compare_untyped);
}

static bool belongs_in(const table_t *table, const row_source_t *source, partition_t partition)
{
    partition_t right;
    return source->image && place_stored(table, source->image, &right, NULL) &&
           partition_compare(&right, &partition) == 0;
}

/* Finds the rows in a listed collection whose documents are gone, or belong elsewhere. */
static status_t find_surplus_rows(call_t *call, const table_t *table, const id_list_t *list,
                                  const row_sources_t *sources, stale_rows_t *stale)
{
    partition_t partition;
    if (!name_is_partition(list->collection, call_logical(call), table, &partition)) {
        return STATUS_OK;
    }
    list_t ids = list_new(&call->arena);
    DOC_EACH (element, list->ids) {
        const bson_value_t id = iter_value(&element);
        const row_source_t *source = find_source(sources, &id);
        if (source && id_is_storable(&id) && !belongs_in(table, source, partition)) {
            list_add_value(&ids, &id);
        }
    }
    if (ids.count == 0) {
        return STATUS_OK;
    }
    id_index_t rows;
    TRY(read_rows(call, table, list->collection, &ids, &rows));
    VEC_EACH (i, rows) {
        row_source_t *source = find_source(sources, &rows.items[i].id);
        if (source) {
            add_stale(call, source, rows.items[i].doc, stale);
        }
    }
    return STATUS_OK;
}

status_t stale_rows_find(call_t *call, const listed_ids_t *listed, stale_rows_t *stale)
{
    *stale = (stale_rows_t){0};
    row_sources_t sources = {0};
    TRY(read_sources(call, &listed->log, &sources));
    const layout_t *layout = catalog_layout(call);
    for (size_t t = 1; t < layout->tables.count && sources.count > 0; t++) {
        const table_t *table = &layout->tables.items[t];
        TRY(find_wrong_rows(call, table, &sources, stale));
        VEC_EACH (i, listed->rows) {
            TRY(find_surplus_rows(call, table, &listed->rows.items[i], &sources, stale));
        }
    }
    return STATUS_OK;
}
