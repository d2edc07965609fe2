#include "write/row_source.h"

#include "catalog/catalog.h"
#include "layout/names.h"
#include "read/collect.h"
#include "read/id_index.h"

row_sources_t row_sources_of(arena_t *arena, const dirty_docs_t *dirty)
{
    row_sources_t sources = {0};
    VEC_EACH (i, *dirty) {
        VEC_PUSH(arena, sources, (row_source_t){.dirty = dirty->items[i]});
    }
    return sources;
}

/* Reads the images that are still missing: from one collection, or with NULL from the whole log. */
static status_t read_missing_images(call_t *call, const row_sources_t *sources,
                                    const char *collection)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    VEC_EACH (i, *sources) {
        /* A write that the server has rejected for its id is listed in an intent too. */
        const dirty_doc_t *dirty = &sources->items[i].dirty;
        if (!sources->items[i].image && !dirty->is_removed && id_is_storable(&dirty->id)) {
            list_add_value(&ids, &dirty->id);
        }
    }
    if (ids.count == 0) {
        return STATUS_OK;
    }
    const bson_t *filter = filter_by_ids(arena, &ids);
    collection_set_t collections;
    if (collection) {
        collections = collection_set_of_one(arena, catalog_log(call), collection, filter);
    } else {
        TRY(route_table(call, catalog_log(call), filter, &collections));
    }
    const strings_t fields = layout_copied_fields(arena, catalog_layout(call));
    const bson_t *opts = DOC(arena, "projection", BCON_DOCUMENT(projection_of(arena, &fields)),
                             "batchSize", BCON_INT64((int64_t)ids.count + 1));
    docs_t images = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &images));
    const id_index_t index = id_index_of(arena, &images);
    VEC_EACH (i, *sources) {
        row_source_t *source = &sources->items[i];
        if (!source->image) {
            source->image = id_index_find(&index, &source->dirty.id);
        }
    }
    return STATUS_OK;
}

/* Returns the sources from `first` on that were last seen in the same collection as that one. */
static row_sources_t neighbours_in_collection(const row_sources_t *sources, size_t first)
{
    row_sources_t neighbours = {.items = sources->items + first, .count = 1};
    const char *collection = neighbours.items[0].dirty.log_collection;
    while (first + neighbours.count < sources->count &&
           strcmp(neighbours.items[neighbours.count].dirty.log_collection, collection) == 0) {
        neighbours.count++;
    }
    return neighbours;
}

status_t row_sources_read_in_place(call_t *call, const row_sources_t *sources)
{
    VEC_EACH (i, *sources) {
        sources->items[i].image = NULL;
    }
    for (size_t first = 0; first < sources->count;) {
        const row_sources_t neighbours = neighbours_in_collection(sources, first);
        const char *collection = neighbours.items[0].dirty.log_collection;
        /* After a switch the name may be one of the old log's. */
        partition_t partition;
        const bool is_in_use =
            name_is_partition(collection, call_logical(call), catalog_log(call), &partition);
        TRY(read_missing_images(call, &neighbours, is_in_use ? collection : NULL));
        first += neighbours.count;
    }
    return STATUS_OK;
}

status_t row_sources_read(call_t *call, const row_sources_t *sources)
{
    TRY(row_sources_read_in_place(call, sources));
    /* Another writer may have moved a document, or deleted it and inserted it elsewhere. */
    if (table_is_partitioned(catalog_log(call)) && !call_in_transaction(call)) {
        return read_missing_images(call, sources, NULL);
    }
    return STATUS_OK;
}
