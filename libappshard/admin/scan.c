#include "admin/scan.h"

#include "layout/order.h"
#include "read/route.h"
#include "read/stream.h"
#include "server/commands.h"
#include "write/sender.h"

enum { BATCH_BYTES = 8 << 20 };

/* A paced job may take longer over one of the server's batches than the server would wait. */
static mongoc_cursor_t *open_scan(call_t *call, const char *name, const bson_t *filter,
                                  const bson_t *opts, size_t batch)
{
    const arena_t mark = call->arena;
    bson_t *all = DOC(&call->arena, "batchSize", BCON_INT64((int64_t)batch));
    doc_append_all(all, opts);
    mongoc_cursor_t *cursor = server_find(call, name, filter, all);
    arena_rewind(&call->arena, &mark);
    return cursor;
}

bool scan_each(call_t *call, const char *name, const bson_t *filter, const bson_t *opts,
               bool (*visit)(const bson_t *doc, void *context), void *context)
{
    enum { SCAN_DOCUMENTS = 50000 };
    mongoc_cursor_t *cursor = open_scan(call, name, filter, opts, SCAN_DOCUMENTS);
    const bson_t *doc;
    for (bool ok = true; ok && server_cursor_next(call, cursor, &doc);) {
        const arena_t mark = call->arena;
        ok = visit(doc, context);
        arena_rewind(&call->arena, &mark);
    }
    mongoc_cursor_destroy(cursor);
    return !call_failed(call);
}

bool scan_batches(call_t *call, const char *name, const bson_t *filter, const bson_t *opts,
                  size_t size, bool (*visit)(const docs_t *docs, void *context), void *context)
{
    mongoc_cursor_t *cursor = open_scan(call, name, filter, opts, size);
    for (bool more = true; more;) {
        const arena_t mark = call->arena;
        docs_t docs = {0};
        const bson_t *doc;
        for (size_t bytes = 0; more && docs.count < size && bytes < BATCH_BYTES;) {
            more = server_cursor_next(call, cursor, &doc);
            if (more) {
                VEC_PUSH(&call->arena, docs, arena_copy(&call->arena, doc));
                bytes += doc->len;
            }
        }
        more = !call_failed(call) && (docs.count == 0 || visit(&docs, context)) && more;
        arena_rewind(&call->arena, &mark);
    }
    mongoc_cursor_destroy(cursor);
    return !call_failed(call);
}

static int compare_collections(const void *left, const void *right)
{
    return strcmp((*(sought_t *const *)left)->collection, (*(sought_t *const *)right)->collection);
}

/* From one collection, or with NULL from all. */
static bool seek_in(call_t *call, const table_t *table, const char *collection,
                    sought_t *const *soughts, size_t count, const bson_t *projection)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    for (size_t i = 0; i < count; i++) {
        list_add_value(&ids, &soughts[i]->id);
    }
    bson_t *opts = DOC(arena, "batchSize", BCON_INT64((int64_t)count + 1));
    if (projection) {
        BSON_APPEND_DOCUMENT(opts, "projection", projection);
    }
    docs_t docs = {0};
    const collection_set_t collections =
        collection_set_of_one(&call->arena, table, collection, filter_by_ids(arena, &ids));
    if (!(collection ? stream_collect(call, &collections, opts, false, &docs)
                     : seek_places(call, table, &ids, &docs))) {
        return false;
    }
    sought_t *found = arena_alloc(arena, docs.count * sizeof *found);
    VEC_EACH (i, docs) {
        found[i] = (sought_t){doc_value(docs.items[i], "_id"),
                              collection ? collection : doc_string(docs.items[i], SOURCE_FIELD),
                              collection ? docs.items[i] : NULL};
    }
    qsort(found, docs.count, sizeof *found, value_compare_untyped);
    for (size_t i = 0; i < count; i++) {
        const sought_t *match =
            bsearch(&soughts[i]->id, found, docs.count, sizeof *found, value_compare_untyped);
        soughts[i]->doc = match ? match->doc : NULL;
        soughts[i]->collection = match ? match->collection : collection;
    }
    return true;
}

typedef VEC(sought_t *) selection_t;

static selection_t unfound(arena_t *arena, const soughts_t *soughts, bool with_collection)
{
    selection_t selection = {0};
    VEC_EACH (i, *soughts) {
        if (!soughts->items[i].doc && (!with_collection || soughts->items[i].collection)) {
            VEC_PUSH(arena, selection, &soughts->items[i]);
        }
    }
    return selection;
}

static bool seek_where_told(call_t *call, const table_t *table, const soughts_t *soughts,
                            const bson_t *projection)
{
    const selection_t told = unfound(&call->arena, soughts, true);
    if (told.count > 0) {
        qsort((void *)told.items, told.count, sizeof *told.items, compare_collections);
    }
    for (size_t first = 0, end = 0; first < told.count; first = end) {
        while (end < told.count && compare_collections(&told.items[first], &told.items[end]) == 0) {
            end++;
        }
        if (!seek_in(call, table, told.items[first]->collection, told.items + first, end - first,
                     projection)) {
            return false;
        }
    }
    return true;
}

bool seek(call_t *call, const table_t *table, const soughts_t *soughts, const bson_t *projection,
          bool anywhere)
{
    if (!seek_where_told(call, table, soughts, projection)) {
        return false;
    }
    const selection_t rest = unfound(&call->arena, soughts, false);
    return !anywhere || rest.count == 0 ||
           (seek_in(call, table, NULL, rest.items, rest.count, NULL) &&
            seek_where_told(call, table, soughts, projection));
}

bool seek_places(call_t *call, const table_t *table, const list_t *ids, docs_t *places)
{
    arena_t *arena = &call->arena;
    /* Not pruned by the ids, since what is sought may be misplaced. */
    collection_set_t collections;
    if (!route_table(call, table, arena_doc(arena), &collections)) {
        return false;
    }
    collections.partitions = (partitions_t){0};
    collections.filter = filter_by_ids(arena, ids);
    const size_t at_once = BSON_MAX((size_t)BATCH_BYTES / 2 / collections.filter->len, (size_t)1);
    const strings_t names = collections.names;
    for (size_t first = 0; first < names.count; first += at_once) {
        collections.names =
            (strings_t){names.items + first, BSON_MIN(at_once, names.count - first), 0};
        if (!stream_collect(call, &collections,
                            DOC(arena, "projection", "{", "_id", BCON_INT32(1), "}"), true,
                            places)) {
            return false;
        }
    }
    return true;
}

bool delete_ids(call_t *call, const char *collection, const list_t *ids)
{
    const destination_t destination = {.name = collection};
    sender_t deletes = sender_new(call, &destination, "delete", "deletes");
    return sender_add(&deletes,
                      DOC(&call->arena, "q", BCON_DOCUMENT(filter_by_ids(&call->arena, ids)),
                          "limit", BCON_INT32(0))) &&
           sender_flush(&deletes);
}
