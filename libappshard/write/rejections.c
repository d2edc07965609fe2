#include "write/rejections.h"

#include "base/path.h"
#include "catalog/catalog.h"
#include "layout/order.h"
#include "plan/filter.h"
#include "plan/index_fields.h"
#include "plan/unique.h"
#include "read/by_id.h"
#include "read/collect.h"
#include "read/id_index.h"

/* A union looks each id up in each collection, so it takes only so many pairs of the two. */
enum { MAX_LOOKUPS_PER_COMMAND = 300000 };

static bool may_hold_text(const bson_value_t *value)
{
    return value_rank(value) == RANK_STRING || value_rank(value) == RANK_DOCUMENT;
}

/* An ObjectId that was made within the document's own period is taken to be new. */
bool rejections_must_check_id(const call_t *call, const insert_plan_t *plan, const new_doc_t *doc)
{
    if (!doc->has_own_id || (!plan->checks_other_periods && !plan->checks_text_ids)) {
        return false;
    }
    const bson_value_t id = doc_value(doc->doc, "_id");
    if (id.value_type == BSON_TYPE_OID && plan->checks_other_periods) {
        const int64_t made_at = (int64_t)bson_oid_get_time_t(&id.value.v_oid) * 1000;
        return period_of(catalog_log(call)->period, made_at) != doc->partition.period;
    }
    return id_is_storable(&id) && (plan->checks_other_periods || may_hold_text(&id));
}

/* Counts what a stage makes of some documents, under the collection's default collation. */
static status_t count_on_server(call_t *call, const list_t *docs, const bson_t *stage,
                                int64_t *count)
{
    bson_t *command = DOC(&call->arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{",
                          "$documents", "{", "$literal", BCON_ARRAY(docs->doc), "}", "}",
                          BCON_DOCUMENT(stage), "{", "$count", "n", "}", "]", "cursor", "{", "}");
    doc_append_only(command, catalog_record(call)->schema.options, NAMES("collation"));
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    *count = doc_int(reply, "cursor.firstBatch.0.n");
    return STATUS_OK;
}

static status_t all_match(call_t *call, const list_t *docs, const bson_t *filter, bool *do_match)
{
    int64_t count = 0;
    if (docs->count > 0) {
        TRY(count_on_server(call, docs, DOC(&call->arena, "$match", BCON_DOCUMENT(filter)),
                            &count));
    }
    *do_match = count == docs->count;
    return STATUS_OK;
}

/* ---- The keys of one unique index ---- */

/* A key of the index, which a stored document or one of the batch has. */
typedef struct {
    tuple_t values;
    new_doc_t *doc;     /* It is NULL for a stored document. */
    size_t position;    /* That of `doc` in the batch. */
    const char *holder; /* For a stored id, its collection. */
} index_key_t;

/* All equal keys of an index, while the batch is gone through in its order. */
typedef struct {
    const index_key_t *stored;
    const new_doc_t *taker; /* The first document of the batch that would be stored with the key. */
} key_class_t;

typedef struct {
    const bson_t *index;
    bool is_collated;
    VEC(index_key_t) keys;
    key_class_t **class_of; /* For each document of the batch, or NULL if it has no key. */
} unique_index_t;

/* Returns false where the document may have another key than these values, or none. */
static bool read_key(const unique_index_t *unique, const bson_t *doc, tuple_t *key)
{
    const bool omits_some =
        doc_flag(unique->index, "sparse") || doc_has(unique->index, "partialFilterExpression");
    key->count = 0;
    for (bson_iter_t field = iter_children_at(unique->index, "key"); bson_iter_next(&field);) {
        bson_value_t value = place_read(doc, bson_iter_key(&field));
        const bool is_null =
            value.value_type == BSON_TYPE_EOD || value.value_type == BSON_TYPE_NULL;
        if (key->count == MAX_KEY_FIELDS || !BSON_ITER_HOLDS_NUMBER(&field) ||
            (is_null ? omits_some : !value_is_orderable(&value)) ||
            (unique->is_collated && may_hold_text(&value))) {
            return false;
        }
        value.value_type = is_null ? BSON_TYPE_NULL : value.value_type;
        key->values[key->count++] = value;
    }
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    return tuple_compare(&((const index_key_t *)left)->values,
                         &((const index_key_t *)right)->values);
}

/* Returns how many classes the batch's own keys fall into. `has_stranger` tells whether some stored
 * key equals none of those. */
static int64_t sort_into_classes(arena_t *arena, unique_index_t *unique, size_t documents,
                                 bool *has_stranger)
{
    unique->class_of = arena_alloc(arena, documents * sizeof(key_class_t *));
    if (unique->keys.count > 0) {
        qsort(unique->keys.items, unique->keys.count, sizeof(index_key_t), compare_keys);
    }
    int64_t classes = 0;
    *has_stranger = false;
    for (size_t first = 0, end = 0; first < unique->keys.count; first = end) {
        key_class_t *class = arena_alloc(arena, sizeof *class);
        bool is_in_batch = false;
        for (; end < unique->keys.count &&
               compare_keys(&unique->keys.items[first], &unique->keys.items[end]) == 0;
             end++) {
            const index_key_t *key = &unique->keys.items[end];
            is_in_batch = is_in_batch || key->doc;
            if (key->doc) {
                unique->class_of[key->position] = class;
            } else {
                class->stored = key;
            }
        }
        classes += is_in_batch;
        *has_stranger = *has_stranger || !is_in_batch;
    }
    return classes;
}

/* Returns a filter for at least the stored documents that have one of the keys. */
static const bson_t *filter_by_keys(arena_t *arena, const unique_index_t *unique)
{
    bson_t *filter = arena_doc(arena);
    size_t position = 0;
    for (bson_iter_t field = iter_children_at(unique->index, "key"); bson_iter_next(&field);) {
        list_t values = list_new(arena);
        VEC_EACH (i, unique->keys) {
            list_add_value(&values, &unique->keys.items[i].values.values[position]);
        }
        BCON_APPEND(filter, BCON_UTF8(bson_iter_key(&field)), "{", "$in", BCON_ARRAY(values.doc),
                    "}");
        position++;
    }
    return filter_and(arena, doc_child(arena, unique->index, "partialFilterExpression"), filter);
}

static status_t add_stored_keys(call_t *call, unique_index_t *unique)
{
    arena_t *arena = &call->arena;
    const table_t *table = row_constraint_table(arena, catalog_layout(call), unique->index);
    collection_set_t collections;
    TRY(route_table(call, table ? table : catalog_log(call), filter_by_keys(arena, unique),
                    &collections));
    const strings_t fields = index_fields(arena, unique->index);
    const int64_t most = (int64_t)unique->keys.count * 4;
    const bson_t *opts = DOC(arena, "projection", BCON_DOCUMENT(projection_of(arena, &fields)),
                             "limit", BCON_INT64(most), "batchSize", BCON_INT64(most));
    docs_t stored = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &stored));
    VEC_EACH (i, stored) {
        index_key_t key = {0};
        if (read_key(unique, stored.items[i], &key.values)) {
            VEC_PUSH(arena, unique->keys, key);
        }
    }
    return STATUS_OK;
}

static status_t read_index(call_t *call, const bson_t *index, const new_docs_t *docs,
                           unique_index_t *unique)
{
    arena_t *arena = &call->arena;
    const bson_t *partial = doc_child(arena, index, "partialFilterExpression");
    *unique = (unique_index_t){.index = index,
                               .is_collated = doc_has_collation(index) ||
                                              catalog_plan_input(call).default_collation};
    list_t keyed = list_new(arena);
    VEC_EACH (i, *docs) {
        index_key_t key = {.doc = docs->items[i], .position = i};
        if (read_key(unique, key.doc->doc, &key.values)) {
            VEC_PUSH(arena, unique->keys, key);
        }
    }
    for (size_t i = 0; partial && i < unique->keys.count; i++) {
        list_add(&keyed, unique->keys.items[i].doc->doc);
    }
    bool are_all_indexed = !partial;
    if (partial && !unique->is_collated) {
        TRY(all_match(call, &keyed, partial, &are_all_indexed));
    }
    unique->keys.count = are_all_indexed ? unique->keys.count : 0;
    TRY(unique->keys.count > 0 ? add_stored_keys(call, unique) : STATUS_OK);
    bool has_stranger;
    (void)sort_into_classes(arena, unique, docs->count, &has_stranger);
    return STATUS_OK;
}

/* ---- The ids ---- */

/* As under mongos, an id may repeat in another bucket, unless a table is keyed on it. So the
 * buckets are dealt into rounds, and each round looks for the ids of its own buckets. */
static status_t locate_taken_ids(call_t *call, const duplicate_search_t *search,
                                 const new_docs_t *docs, id_lookups_t *places)
{
    arena_t *arena = &call->arena;
    const table_t *log = catalog_log(call);
    const bool is_global = search->plan->has_id_table || search->plan->checks_text_ids;
    collection_set_t all;
    TRY(route_table(call, log, arena_doc(arena), &all));
    const size_t rounds =
        is_global ? 1 : all.names.count * docs->count / MAX_LOOKUPS_PER_COMMAND + 1;
    bool *has_bucket = arena_alloc(arena, table_bucket_count(log) * sizeof(bool));
    for (size_t round = 0; round < BSON_MIN(rounds, (size_t)table_bucket_count(log)); round++) {
        list_t ids = list_new(arena);
        VEC_EACH (i, *docs) {
            const new_doc_t *doc = docs->items[i];
            if (doc->partition.bucket % rounds == round) {
                list_add_field(&ids, doc->doc, "_id");
                has_bucket[doc->partition.bucket] = true;
            }
        }
        strings_t names = {0};
        VEC_EACH (i, all.names) {
            const uint16_t bucket = all.partitions.items[i].bucket;
            if (is_global || (bucket % rounds == round && has_bucket[bucket])) {
                VEC_PUSH(arena, names, all.names.items[i]);
            }
        }
        TRY(locate_ids_in(call, log, &names, &ids, places));
    }
    return STATUS_OK;
}

static status_t claim_and_locate_ids(call_t *call, const duplicate_search_t *search,
                                     const unique_index_t *unique, id_lookups_t *places)
{
    claim_keys_t claimed = {0};
    new_docs_t asked = {0};
    VEC_EACH (i, unique->keys) {
        const index_key_t *key = &unique->keys.items[i];
        assignment_t id = {"_id", key->values.values[0]};
        if (key->doc->checks_id) {
            claim_keys_add(&call->arena, &claimed, &(assignments_t){&id, 1, 1},
                           unique->is_collated);
        }
        if (key->doc->checks_id || search->asks_every_index) {
            VEC_PUSH(&call->arena, asked, key->doc);
        }
    }
    TRY(claims_take_keys(call, &claimed, search->claims));
    return asked.count > 0 ? locate_taken_ids(call, search, &asked, places) : STATUS_OK;
}

/* The server may hold ids equal whose bytes differ: text under a collation, and documents. */
static status_t read_ids(call_t *call, const duplicate_search_t *search, const new_docs_t *docs,
                         unique_index_t *unique, bool *is_decided)
{
    arena_t *arena = &call->arena;
    *unique =
        (unique_index_t){.index = DOC(arena, "key", "{", "_id", BCON_INT32(1), "}", "name", "_id_"),
                         .is_collated = catalog_plan_input(call).default_collation};
    list_t ids = list_new(arena);
    bool is_exact = true;
    VEC_EACH (i, *docs) {
        const bson_value_t id = doc_value(docs->items[i]->doc, "_id");
        if (docs->items[i]->has_own_id && id_is_storable(&id)) {
            VEC_PUSH(arena, unique->keys, ((index_key_t){{{id}, 1}, docs->items[i], i, NULL}));
            is_exact &=
                !may_hold_text(&id) || (value_rank(&id) == RANK_STRING && !unique->is_collated);
        }
    }
    for (size_t i = 0; !is_exact && i < unique->keys.count; i++) {
        list_add(&ids, doc_only(arena, unique->keys.items[i].doc->doc, NAMES("_id")));
    }
    id_lookups_t places = {0};
    TRY(claim_and_locate_ids(call, search, unique, &places));
    VEC_EACH (i, places) {
        /* Whatever the server has found for a single id equals that one. */
        const bson_value_t id =
            docs->count == 1 ? doc_value(docs->items[0]->doc, "_id") : places.items[i].id;
        VEC_PUSH(arena, unique->keys,
                 ((index_key_t){{{id}, 1}, NULL, 0, places.items[i].collection}));
    }
    bool has_stranger;
    const int64_t distinct = sort_into_classes(arena, unique, docs->count, &has_stranger);
    int64_t distinct_on_server = distinct;
    if (ids.count > 1) {
        TRY(count_on_server(call, &ids, DOC(arena, "$group", "{", "_id", "$_id", "}"),
                            &distinct_on_server));
    }
    *is_decided = !has_stranger && distinct == distinct_on_server;
    return STATUS_OK;
}

/* ---- The duplicates ---- */

typedef VEC(unique_index_t) unique_indexes_read_t;

static const bson_t *duplicate_key_error(call_t *call, const bson_t *index, const bson_t *doc)
{
    arena_t *arena = &call->arena;
    bson_t *key = arena_doc(arena);
    for (bson_iter_t field = iter_children_at(index, "key"); bson_iter_next(&field);) {
        bson_value_t value = place_read(doc, bson_iter_key(&field));
        value.value_type = value.value_type == BSON_TYPE_EOD ? BSON_TYPE_NULL : value.value_type;
        BSON_APPEND_VALUE(key, bson_iter_key(&field), &value);
    }
    const char *message =
        arena_printf(arena, "E11000 duplicate key error collection: %s index: %s dup key: %.1000s",
                     call_logical_namespace(call), doc_string(index, "name"), doc_text(arena, key));
    return DOC(arena, "code", BCON_INT32(SERVER_DUPLICATE_KEY), "errmsg", BCON_UTF8(message),
               "keyPattern", BCON_DOCUMENT(doc_child(arena, index, "key")), "keyValue",
               BCON_DOCUMENT(key));
}

/* Does for one document what the server would: it asks the indexes in their order, and gives the
 * document its keys if none objects. Without a transaction an earlier document may yet be rejected,
 * so a repeat within one collection is left for the server to judge. */
static void judge(call_t *call, const unique_indexes_read_t *indexes, new_doc_t *doc,
                  size_t position)
{
    VEC_EACH (i, *indexes) {
        const key_class_t *class = indexes->items[i].class_of[position];
        const bool repeats_batch =
            class && class->taker &&
            (call_in_transaction(call) || class->taker->destination != doc->destination);
        if (repeats_batch || (class && class->stored)) {
            doc->duplicate = duplicate_key_error(call, indexes->items[i].index, doc->doc);
            doc->repeats_batch = !class->stored;
            doc->holder = class->stored ? class->stored->holder : NULL;
            return;
        }
    }
    VEC_EACH (i, *indexes) {
        key_class_t *class = indexes->items[i].class_of[position];
        if (class && !class->taker) {
            class->taker = doc;
        }
    }
}

/* The server asks the validator before any index. */
static status_t check_duplicates_are_valid(call_t *call, const write_request_t *request,
                                           const new_docs_t *docs, bool *are_valid)
{
    const bson_t *options = catalog_record(call)->schema.options;
    const bson_t *validator = doc_child(&call->arena, options, "validator");
    const char *level = doc_string(options, "validationLevel");
    const char *action = doc_string(options, "validationAction");
    *are_valid = true;
    if (!validator || doc_flag(request->opts, "bypassDocumentValidation") ||
        (level && strcmp(level, "off") == 0) || (action && strcmp(action, "warn") == 0)) {
        return STATUS_OK;
    }
    list_t duplicates = list_new(&call->arena);
    VEC_EACH (i, *docs) {
        if (docs->items[i]->duplicate) {
            list_add(&duplicates, docs->items[i]->doc);
        }
    }
    return all_match(call, &duplicates, validator, are_valid);
}

status_t rejections_find_duplicates(call_t *call, const duplicate_search_t *search,
                                    const new_docs_t *docs, bool *is_decided)
{
    arena_t *arena = &call->arena;
    unique_indexes_read_t indexes = {0};
    unique_index_t unique;
    TRY(read_ids(call, search, docs, &unique, is_decided));
    if (!*is_decided) {
        return STATUS_OK;
    }
    VEC_PUSH(arena, indexes, unique);
    DOC_EACH (element, search->asks_every_index ? catalog_record(call)->schema.indexes : NULL) {
        if (index_is_unique(iter_doc(arena, &element))) {
            TRY(read_index(call, iter_doc(arena, &element), docs, &unique));
            VEC_PUSH(arena, indexes, unique);
        }
    }
    VEC_EACH (i, *docs) {
        judge(call, &indexes, docs->items[i], i);
    }
    TRY(check_duplicates_are_valid(call, search->request, docs, is_decided));
    if (!*is_decided && docs->count == 1) {
        docs->items[0]->duplicate = NULL;
        *is_decided = true;
    }
    return STATUS_OK;
}

/* ---- Rows that no index takes ---- */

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

const bson_t *rejections_of_row(arena_t *arena, const layout_t *layout, const bson_t *doc)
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
