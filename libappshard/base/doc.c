/* Reads and builds BSON with less ceremony than libbson needs. */
#include "base/doc.h"

/* A nested document takes at least a type, an empty key, a length and a terminator. */
enum { MIN_NESTED_DOC_BYTES = 7 };

bool name_in(const char *name, const char *const *names)
{
    for (; *names; names++) {
        if (name[0] == (*names)[0] && strcmp(name, *names) == 0) {
            return true;
        }
    }
    return false;
}

bool strings_contain(const strings_t *strings, const char *text)
{
    VEC_EACH (i, *strings) {
        if (strcmp(strings->items[i], text) == 0) {
            return true;
        }
    }
    return false;
}

void strings_add_once(arena_t *arena, strings_t *strings, const char *text)
{
    if (!strings_contain(strings, text)) {
        VEC_PUSH(arena, *strings, text);
    }
}

bson_iter_t doc_iter(const bson_t *doc)
{
    static const uint8_t empty[] = {5, 0, 0, 0, 0};
    bson_iter_t iter;
    if (!doc || !bson_iter_init(&iter, doc)) {
        (void)bson_iter_init_from_data(&iter, empty, sizeof empty);
    }
    return iter;
}

static bool holds_fields(const bson_iter_t *iter)
{
    return BSON_ITER_HOLDS_DOCUMENT(iter) || BSON_ITER_HOLDS_ARRAY(iter);
}

bson_iter_t iter_children(const bson_iter_t *parent)
{
    bson_iter_t child;
    if (!holds_fields(parent) || !bson_iter_recurse(parent, &child)) {
        return doc_iter(NULL);
    }
    return child;
}

bson_iter_t iter_children_at(const bson_t *doc, const char *path)
{
    bson_iter_t parent;
    return doc_find(doc, path, &parent) ? iter_children(&parent) : doc_iter(NULL);
}

bool iter_is(const bson_iter_t *iter, const char *key)
{
    const char *own = bson_iter_key_unsafe(iter);
    return own[0] == key[0] && strcmp(own, key) == 0;
}

bool iter_holds_flag(const bson_iter_t *iter)
{
    return BSON_ITER_HOLDS_NUMBER(iter) || BSON_ITER_HOLDS_BOOL(iter);
}

const bson_t *iter_doc(arena_t *arena, const bson_iter_t *iter)
{
    if (!holds_fields(iter)) {
        return NULL;
    }
    const bson_value_t value = iter_value(iter);
    return arena_view(arena, value.value.v_doc.data, value.value.v_doc.data_len);
}

const char *iter_string(const bson_iter_t *iter)
{
    return BSON_ITER_HOLDS_UTF8(iter) ? bson_iter_utf8(iter, NULL) : NULL;
}

bson_value_t iter_value(const bson_iter_t *iter)
{
    bson_iter_t copy = *iter;
    const bson_value_t *value = bson_iter_value(&copy);
    return value ? *value : (bson_value_t){0};
}

bool doc_find(const bson_t *doc, const char *path, bson_iter_t *found)
{
    bson_iter_t iter = doc_iter(doc);
    return bson_iter_find_descendant(&iter, path, found);
}

bool doc_has(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return doc_find(doc, path, &iter);
}

const bson_t *doc_child(arena_t *arena, const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return doc_find(doc, path, &iter) ? iter_doc(arena, &iter) : NULL;
}

const char *doc_string(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return doc_find(doc, path, &iter) ? iter_string(&iter) : NULL;
}

/* C leaves the conversion undefined for a double that is out of range, and for NaN. */
static int64_t clamp_to_int64(double number)
{
    if (number > -0x1p63 && number < 0x1p63) {
        return (int64_t)number;
    }
    return number > 0 ? INT64_MAX : -INT64_MAX;
}

int64_t doc_int(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    if (!doc_find(doc, path, &iter)) {
        return 0;
    }
    if (BSON_ITER_HOLDS_DOUBLE(&iter)) {
        return clamp_to_int64(bson_iter_double(&iter));
    }
    bson_decimal128_t decimal;
    if (BSON_ITER_HOLDS_DECIMAL128(&iter) && bson_iter_decimal128(&iter, &decimal)) {
        char digits[BSON_DECIMAL128_STRING];
        bson_decimal128_to_string(&decimal, digits);
        return clamp_to_int64(strtod(digits, NULL));
    }
    return bson_iter_as_int64(&iter);
}

bool doc_flag(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return doc_find(doc, path, &iter) && bson_iter_as_bool(&iter);
}

bson_value_t doc_value(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return doc_find(doc, path, &iter) ? iter_value(&iter) : (bson_value_t){0};
}

bool doc_has_any(const bson_t *doc, const char *const *names)
{
    DOC_EACH (field, doc) {
        if (name_in(bson_iter_key(&field), names)) {
            return true;
        }
    }
    return false;
}

bool doc_has_collation(const bson_t *doc)
{
    const char *locale = doc_string(doc, "collation.locale");
    return locale && strcmp(locale, "simple") != 0;
}

bool doc_is_empty(const bson_t *doc)
{
    return !doc || bson_empty(doc);
}

const char *doc_first_key(const bson_t *doc)
{
    bson_iter_t iter = doc_iter(doc);
    return bson_iter_next(&iter) ? bson_iter_key(&iter) : "";
}

static bool mentions(bson_iter_t *iter, const char *const *names)
{
    while (bson_iter_next(iter)) {
        if (name_in(bson_iter_key(iter), names)) {
            return true;
        }
        if (holds_fields(iter)) {
            bson_iter_t child = iter_children(iter);
            if (mentions(&child, names)) {
                return true;
            }
        }
    }
    return false;
}

bool doc_mentions(const bson_t *doc, const char *const *names)
{
    bson_iter_t iter = doc_iter(doc);
    return mentions(&iter, names);
}

static bool deeper_than(bson_iter_t *iter, size_t depth)
{
    while (bson_iter_next(iter)) {
        if (holds_fields(iter)) {
            bson_iter_t child = iter_children(iter);
            if (depth <= 1 || deeper_than(&child, depth - 1)) {
                return true;
            }
        }
    }
    return false;
}

bool doc_deeper_than(const bson_t *doc, size_t depth)
{
    if (!doc || doc->len < depth * MIN_NESTED_DOC_BYTES) {
        return false;
    }
    bson_iter_t iter = doc_iter(doc);
    return deeper_than(&iter, depth);
}

const char *doc_text(arena_t *arena, const bson_t *doc)
{
    char *json = doc ? bson_as_relaxed_extended_json(doc, NULL) : NULL;
    if (!json) {
        return "";
    }
    return arena_own(arena, json, bson_free);
}

void doc_append_iter(bson_t *doc, const bson_iter_t *iter)
{
    bson_append_iter(doc, NULL, 0, iter);
}

/* Appends the fields that are among the names if `named` is set, and otherwise the rest. */
static void append_where(bson_t *doc, const bson_t *source, const char *const *names, bool named)
{
    DOC_EACH (field, source) {
        if (name_in(bson_iter_key(&field), names) == named) {
            doc_append_iter(doc, &field);
        }
    }
}

void doc_append_only(bson_t *doc, const bson_t *source, const char *const *names)
{
    append_where(doc, source, names, true);
}

void doc_append_all(bson_t *doc, const bson_t *source)
{
    if (source) {
        bson_concat(doc, source);
    }
}

void doc_append_except(bson_t *doc, const bson_t *source, const char *const *names)
{
    append_where(doc, source, names, false);
}

bson_t *doc_only(arena_t *arena, const bson_t *source, const char *const *names)
{
    bson_t *doc = arena_doc(arena);
    doc_append_only(doc, source, names);
    return doc;
}

bson_t *doc_except(arena_t *arena, const bson_t *source, const char *const *names)
{
    bson_t *doc = arena_doc(arena);
    doc_append_except(doc, source, names);
    return doc;
}

void doc_append_count(bson_t *doc, const char *key, int64_t count)
{
    if (count >= INT32_MIN && count <= INT32_MAX) {
        BSON_APPEND_INT32(doc, key, (int32_t)count);
    } else {
        BSON_APPEND_INT64(doc, key, count);
    }
}

list_t list_new(arena_t *arena)
{
    return (list_t){arena_doc(arena), 0};
}

enum { INDEX_KEY_BYTES = 16 };

static const char *next_key(list_t *list, char buffer[INDEX_KEY_BYTES])
{
    const char *key;
    bson_uint32_to_string(list->count++, &key, buffer, INDEX_KEY_BYTES);
    return key;
}

void list_add(list_t *list, const bson_t *doc)
{
    char buffer[INDEX_KEY_BYTES];
    bson_append_document(list->doc, next_key(list, buffer), -1, doc);
}

void list_add_array(list_t *list, const bson_t *array)
{
    char buffer[INDEX_KEY_BYTES];
    bson_append_array(list->doc, next_key(list, buffer), -1, array);
}

void list_add_value(list_t *list, const bson_value_t *value)
{
    char buffer[INDEX_KEY_BYTES];
    bson_append_value(list->doc, next_key(list, buffer), -1, value);
}

void list_add_iter(list_t *list, const bson_iter_t *iter)
{
    char buffer[INDEX_KEY_BYTES];
    bson_append_iter(list->doc, next_key(list, buffer), -1, iter);
}

void list_add_string(list_t *list, const char *text)
{
    char buffer[INDEX_KEY_BYTES];
    bson_append_utf8(list->doc, next_key(list, buffer), -1, text, -1);
}

void list_add_int(list_t *list, int64_t number)
{
    char buffer[INDEX_KEY_BYTES];
    doc_append_count(list->doc, next_key(list, buffer), number);
}

void list_add_field(list_t *list, const bson_t *doc, const char *path)
{
    const bson_value_t value = doc_value(doc, path);
    list_add_value(list, &value);
}

void list_clear(list_t *list)
{
    bson_reinit(list->doc);
    list->count = 0;
}

void list_add_all(list_t *list, const bson_t *array)
{
    DOC_EACH (element, array) {
        list_add_iter(list, &element);
    }
}

const bson_t *list_of_strings(arena_t *arena, const strings_t *strings)
{
    list_t list = list_new(arena);
    VEC_EACH (i, *strings) {
        list_add_string(&list, strings->items[i]);
    }
    return list.doc;
}

bson_t *projection_of(arena_t *arena, const strings_t *fields)
{
    bson_t *projection = arena_doc(arena);
    VEC_EACH (i, *fields) {
        BSON_APPEND_INT32(projection, fields->items[i], 1);
    }
    return projection;
}

const bson_t *filter_by_ids(arena_t *arena, const list_t *ids)
{
    return DOC(arena, "_id", "{", "$in", BCON_ARRAY(ids->doc), "}");
}

const bson_t *docs_concatenate(arena_t *arena, const docs_t *docs, const char *field)
{
    list_t all = list_new(arena);
    VEC_EACH (i, *docs) {
        list_add_all(&all, doc_child(arena, docs->items[i], field));
    }
    return all.doc;
}

const bson_t *pipeline_stages(arena_t *arena, const bson_t *pipeline)
{
    if (doc_value(pipeline, "pipeline").value_type == BSON_TYPE_ARRAY) {
        return doc_child(arena, pipeline, "pipeline");
    }
    return pipeline;
}

bool iter_next_doc(bson_iter_t *batch, bson_t *current)
{
    if (!bson_iter_next(batch)) {
        return false;
    }
    uint32_t length;
    const uint8_t *bytes;
    bson_iter_document(batch, &length, &bytes);
    return bson_init_static(current, bytes, length);
}

void docs_add_array(arena_t *arena, docs_t *docs, const bson_t *array)
{
    DOC_EACH (element, array) {
        VEC_PUSH(arena, *docs, iter_doc(arena, &element));
    }
}

void doc_begin_array(bson_t *doc, const char *name, bson_t *array)
{
#if BSON_CHECK_VERSION(2, 3, 0)
    bson_append_array_unsafe_begin(doc, name, -1, array);
#else
    bson_append_array_begin(doc, name, -1, array);
#endif
}

bool doc_is_ordered(const bson_t *doc)
{
    return !doc_has(doc, "ordered") || doc_flag(doc, "ordered");
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort(strings_t *strings)
{
    if (strings->count > 0) {
        qsort((void *)strings->items, strings->count, sizeof *strings->items, compare_strings);
    }
}
