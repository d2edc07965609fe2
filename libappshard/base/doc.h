/* Helpers that read and build BSON. Each reader takes NULL for an empty document. The strings,
 * values and subdocuments that a reader returns point into its argument, and are not copies. */
#ifndef APPSHARD_BASE_DOC_H
#define APPSHARD_BASE_DOC_H

#include "base/arena.h"

/* A NULL-terminated list of field names, written in place. */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

bool name_in(const char *name, const char *const *names);
bool strings_contain(const strings_t *strings, const char *text);
/* Appends the pointer, unless an equal string is there. The text is not copied. */
void strings_add_once(arena_t *arena, strings_t *strings, const char *text);

/* These iterators are empty over NULL, and over a value that is no document or array. */
bson_iter_t doc_iter(const bson_t *doc);
bson_iter_t iter_children(const bson_iter_t *parent);
bson_iter_t iter_children_at(const bson_t *doc, const char *path);

#define DOC_EACH(iter, doc) for (bson_iter_t iter = doc_iter(doc); bson_iter_next(&(iter));)
#define ITER_EACH(iter, parent)                                                                    \
    for (bson_iter_t iter = iter_children(parent); bson_iter_next(&(iter));)

/* Whether the field under the iterator has this name. */
bool iter_is(const bson_iter_t *iter, const char *key);
/* Whether the value is a number or a boolean, which a projection reads as "keep" or "drop". */
bool iter_holds_flag(const bson_iter_t *iter);
/* Returns the document or array under the iterator, or NULL for any other value. */
const bson_t *iter_doc(arena_t *arena, const bson_iter_t *iter);
/* Advances over an array of documents, and points `current` at the next. Returns false at the end.
 */
bool iter_next_doc(bson_iter_t *batch, bson_t *current);
/* Returns the text under the iterator, or NULL for any other value. */
const char *iter_string(const bson_iter_t *iter);
bson_value_t iter_value(const bson_iter_t *iter);

/* These look up a dotted path. A field that is absent or of another type gives NULL, false, 0 or a
 * value of no type (BSON_TYPE_EOD). */
bool doc_find(const bson_t *doc, const char *path, bson_iter_t *found);
bool doc_has(const bson_t *doc, const char *path);
const bson_t *doc_child(arena_t *arena, const bson_t *doc, const char *path);
const char *doc_string(const bson_t *doc, const char *path);
/* Takes any type of number. It drops a fraction, and clamps what an int64 cannot hold. */
int64_t doc_int(const bson_t *doc, const char *path);
/* Reads the value as bson_iter_as_bool() does, so a number other than 0 is true too. */
bool doc_flag(const bson_t *doc, const char *path);
bson_value_t doc_value(const bson_t *doc, const char *path);

/* Whether one of the names is a top-level field. */
bool doc_has_any(const bson_t *doc, const char *const *names);
/* Whether options or an index name a collation other than the simple one. */
bool doc_has_collation(const bson_t *doc);
bool doc_is_empty(const bson_t *doc);
/* Returns "" for an empty document. */
const char *doc_first_key(const bson_t *doc);
/* Whether one of the names is a field at any depth. */
bool doc_mentions(const bson_t *doc, const char *const *names);
/* Whether it nests more than `depth` levels. The document itself is the first level. */
bool doc_deeper_than(const bson_t *doc, size_t depth);
/* Returns the document as JSON, for a message, or "" for NULL. */
const char *doc_text(arena_t *arena, const bson_t *doc);

/* Appends the field under the iterator, with its own name. */
void doc_append_iter(bson_t *doc, const bson_iter_t *iter);
/* These append the source's top-level fields: those with one of the names, all, or the others. */
void doc_append_only(bson_t *doc, const bson_t *source, const char *const *names);
void doc_append_all(bson_t *doc, const bson_t *source);
void doc_append_except(bson_t *doc, const bson_t *source, const char *const *names);
/* These return a new document with only the named top-level fields, or with all the others. */
bson_t *doc_only(arena_t *arena, const bson_t *source, const char *const *names);
bson_t *doc_except(arena_t *arena, const bson_t *source, const char *const *names);
/* Appends a count as the server writes one: as an int32 if it fits, and otherwise as an int64. */
void doc_append_count(bson_t *doc, const char *key, int64_t count);

/* A BSON array under construction. The functions that add to it copy their argument. */
typedef struct {
    bson_t *doc;
    uint32_t count;
} list_t;

list_t list_new(arena_t *arena);
void list_add(list_t *list, const bson_t *doc);
void list_add_array(list_t *list, const bson_t *array);
void list_add_value(list_t *list, const bson_value_t *value);
void list_add_iter(list_t *list, const bson_iter_t *iter);
void list_add_string(list_t *list, const char *text);
void list_add_int(list_t *list, int64_t number);
/* Adds the value at a path of the document, which must have one. */
void list_add_field(list_t *list, const bson_t *doc, const char *path);
void list_clear(list_t *list);
/* Adds each element of the array. */
void list_add_all(list_t *list, const bson_t *array);
const bson_t *list_of_strings(arena_t *arena, const strings_t *strings);

/* Returns {field: 1, ...}, which also serves as the key pattern of an ascending index. */
bson_t *projection_of(arena_t *arena, const strings_t *fields);
/* Returns {_id: {$in: ids}}. */
const bson_t *filter_by_ids(arena_t *arena, const list_t *ids);
/* Joins the arrays that the documents have in `field` into one array. */
const bson_t *docs_concatenate(arena_t *arena, const docs_t *docs, const char *field);
/* Appends each document of the array, which may be NULL. They point into the array. */
void docs_add_array(arena_t *arena, docs_t *docs, const bson_t *array);
/* The driver takes a pipeline as an array or as {pipeline: [...]}. Returns the array. */
const bson_t *pipeline_stages(arena_t *arena, const bson_t *pipeline);
/* Begins an array whose keys the caller writes. bson_append_array_end() ends it. */
void doc_begin_array(bson_t *doc, const char *name, bson_t *array);
/* Whether a write command or a call's options ask for an ordered write, as they do by default. */
bool doc_is_ordered(const bson_t *doc);
void strings_sort(strings_t *strings);

#endif
