#include "write/row_rejection.h"

#include "base/doc.h"
#include "base/path.h"
#include "layout/placement.h"
#include "server/error_codes.h"

static size_t count_nested_fields(const bson_t *doc)
{
    size_t count = 0;
    DOC_EACH (field, doc) {
        count += BSON_ITER_HOLDS_ARRAY(&field) || BSON_ITER_HOLDS_DOCUMENT(&field) ? 1 : 0;
    }
    return count;
}

/* A compound index takes no document with arrays in two of its top-level fields. */
static const bson_t *parallel_arrays_error(arena_t *arena, const bson_t *keys, const bson_t *doc)
{
    const char *first = NULL;
    DOC_EACH (key, keys) {
        const char *path = bson_iter_key(&key);
        if (place_read(doc, path).value_type != BSON_TYPE_ARRAY) {
            continue;
        }
        if (!first) {
            first = path_root(arena, path);
        } else if (!path_within(path, first)) {
            const char *message = arena_printf(arena, "cannot index parallel arrays [%s] [%s]",
                                               path_root(arena, path), first);
            return DOC(arena, "code", BCON_INT32(SERVER_CANNOT_INDEX_PARALLEL_ARRAYS), "errmsg",
                       BCON_UTF8(message));
        }
    }
    return NULL;
}

const bson_t *row_rejection_predict(arena_t *arena, const layout_t *layout, const bson_t *doc)
{
    for (size_t t = 1; t < layout->tables.count; t++) {
        const docs_t *indexes = &layout->tables.items[t].policy.indexes;
        if (indexes->count == 0 || count_nested_fields(doc) < 2) {
            continue;
        }
        VEC_EACH (i, *indexes) {
            const bson_t *error = parallel_arrays_error(arena, indexes->items[i], doc);
            if (error) {
                return error;
            }
        }
    }
    return NULL;
}
