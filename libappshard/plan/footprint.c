#include "plan/footprint.h"

#include "base/doc.h"
#include "base/path.h"
#include "plan/update_effect.h"

/* A key takes about a hundred bytes of cache, and an element or a word about eight of a document.
 */
enum { BYTES_PER_KEY = 96, BYTES_PER_INDEXED_BYTE = 12 };

static void add_index(arena_t *arena, footprint_t *footprint, const bson_t *keys)
{
    footprint->index_count++;
    DOC_EACH (key, keys) {
        const char *field = path_root(arena, bson_iter_key(&key));
        if (name_in(field, NAMES("$**", "_fts")) ||
            (BSON_ITER_HOLDS_UTF8(&key) && strcmp(bson_iter_utf8(&key, NULL), "text") == 0)) {
            footprint->indexes_all = true;
        } else {
            VEC_PUSH(arena, footprint->fields, field);
        }
    }
}

footprint_t footprint_of(arena_t *arena, const layout_t *layout, const bson_t *indexes)
{
    footprint_t footprint = {0};
    VEC_EACH (t, layout->tables) {
        const docs_t *configured = &layout->tables.items[t].policy.indexes;
        VEC_EACH (i, *configured) {
            add_index(arena, &footprint, configured->items[i]);
        }
    }
    DOC_EACH (index, indexes) {
        add_index(arena, &footprint, doc_child(arena, iter_doc(arena, &index), "key"));
    }
    return footprint;
}

static size_t bytes_per_byte(bool is_indexed)
{
    return is_indexed ? BYTES_PER_INDEXED_BYTE + 1 : 1;
}

size_t footprint_of_document(const footprint_t *footprint, const bson_t *doc)
{
    size_t bytes =
        doc->len * bytes_per_byte(footprint->indexes_all) + footprint->index_count * BYTES_PER_KEY;
    DOC_EACH (field, footprint->fields.count > 0 ? doc : NULL) {
        if (!BSON_ITER_HOLDS_ARRAY(&field) && !BSON_ITER_HOLDS_DOCUMENT(&field)) {
            continue;
        }
        const size_t length = iter_value(&field).value.v_doc.data_len;
        VEC_EACH (i, footprint->fields) {
            bytes +=
                iter_is(&field, footprint->fields.items[i]) ? length * BYTES_PER_INDEXED_BYTE : 0;
        }
    }
    return bytes;
}

static const bson_t *size_times(arena_t *arena, const char *value, size_t factor)
{
    return DOC(arena, "$multiply", "[", "{", "$bsonSize", "{", "v", BCON_UTF8(value), "}", "}",
               BCON_INT64((int64_t)factor), "]");
}

const bson_t *footprint_expression(arena_t *arena, const footprint_t *footprint)
{
    list_t terms = list_new(arena);
    list_add(&terms, DOC(arena, "$multiply", "[", "{", "$bsonSize", "$$ROOT", "}",
                         BCON_INT64((int64_t)bytes_per_byte(footprint->indexes_all)), "]"));
    list_add(&terms,
             DOC(arena, "$literal", BCON_INT64((int64_t)(footprint->index_count * BYTES_PER_KEY))));
    VEC_EACH (i, footprint->fields) {
        const char *value = arena_printf(arena, "$%s", footprint->fields.items[i]);
        list_add(&terms, DOC(arena, "$cond", "[", "{", "$in", "[", "{", "$type", BCON_UTF8(value),
                             "}", "[", "array", "object", "]", "]", "}",
                             BCON_DOCUMENT(size_times(arena, value, BYTES_PER_INDEXED_BYTE)),
                             BCON_INT32(0), "]"));
    }
    return DOC(arena, "$add", BCON_ARRAY(terms.doc));
}

size_t footprint_of_update(const footprint_t *footprint, const bson_t *update)
{
    return update->len *
           bytes_per_byte(footprint->indexes_all || update_touches(update, &footprint->fields));
}
