/* Checks the caller's indexes and options against a layout, and adds the layout's own. */
#include "plan/schema.h"

#include "base/doc.h"
#include "base/error.h"
#include "layout/codec.h"
#include "layout/order.h"
#include "plan/condition.h"
#include "plan/ttl.h"
#include "plan/unique.h"

bool index_name_is_own(const char *name)
{
    return name && strncmp(name, OWN_INDEX_PREFIX, strlen(OWN_INDEX_PREFIX)) == 0;
}

bool index_is_own(const bson_t *index)
{
    return index_name_is_own(doc_string(index, "name"));
}

bool index_is_own_and_droppable(const bson_t *index)
{
    return index_is_own(index) && !doc_string(index, "key._id");
}

bool index_is_callers(const bson_t *index)
{
    bson_iter_t key = iter_children_at(index, "key");
    const bool is_id = bson_iter_next(&key) && iter_is(&key, "_id") &&
                       BSON_ITER_HOLDS_NUMBER(&key) && !bson_iter_next(&key);
    return !is_id && !index_is_own(index);
}

static bool index_keys_equal(const bson_t *left, const bson_t *right)
{
    bson_iter_t other = doc_iter(right);
    DOC_EACH (field, left) {
        if (!bson_iter_next(&other) || !iter_is(&other, bson_iter_key(&field))) {
            return false;
        }
        const bson_value_t values[] = {iter_value(&field), iter_value(&other)};
        if (value_compare(&values[0], &values[1]) != 0) {
            return false;
        }
    }
    return !bson_iter_next(&other);
}

bool index_is_complete(arena_t *arena, const bson_t *index)
{
    DOC_EACH (field, doc_child(arena, index, "key")) {
        const char *kind = iter_string(&field);
        if ((kind && strcmp(kind, "hashed") != 0) || strstr(bson_iter_key(&field), "$**")) {
            return false;
        }
    }
    return !doc_flag(index, "sparse") && !doc_has(index, "partialFilterExpression");
}

const bson_t *index_find(arena_t *arena, const bson_t *indexes, const bson_iter_t *name_or_keys)
{
    const char *name = iter_string(name_or_keys);
    const bson_t *keys = iter_doc(arena, name_or_keys);
    DOC_EACH (element, indexes) {
        const bson_t *index = iter_doc(arena, &element);
        const char *its_name = doc_string(index, "name");
        if (name && its_name && strcmp(name, its_name) == 0) {
            return index;
        }
        if (keys && index_keys_equal(keys, doc_child(arena, index, "key"))) {
            return index;
        }
    }
    return NULL;
}

const bson_t *index_find_unambiguous(arena_t *arena, const bson_t *indexes,
                                     const bson_iter_t *name_or_keys)
{
    const bson_t *found = NULL;
    DOC_EACH (element, indexes) {
        const bson_t *index = index_find(arena, DOC(arena, "0", BCON_ITER(&element)), name_or_keys);
        if (index && found) {
            return NULL;
        }
        if (index) {
            found = index;
        }
    }
    return found;
}

const bson_t *index_namesake(arena_t *arena, const bson_t *indexes, const bson_t *index)
{
    bson_iter_t name;
    return doc_find(index, "name", &name) ? index_find(arena, indexes, &name) : NULL;
}

const bson_t *indexes_except(arena_t *arena, const bson_t *indexes, const bson_t *others)
{
    list_t rest = list_new(arena);
    DOC_EACH (element, indexes) {
        if (!index_namesake(arena, others, iter_doc(arena, &element))) {
            list_add_iter(&rest, &element);
        }
    }
    return rest.doc;
}

const bson_t *indexes_names(arena_t *arena, const bson_t *indexes)
{
    list_t names = list_new(arena);
    DOC_EACH (element, indexes) {
        list_add_field(&names, iter_doc(arena, &element), "name");
    }
    return names.doc;
}

const bson_t *indexes_visible(arena_t *arena, const bson_t *indexes)
{
    list_t visible = list_new(arena);
    DOC_EACH (element, indexes) {
        if (!index_is_own(iter_doc(arena, &element))) {
            list_add_iter(&visible, &element);
        }
    }
    return visible.doc;
}

bool schema_check_options(const bson_t *options, bson_error_t *error)
{
    DOC_EACH (option, options) {
        const char *name = bson_iter_key(&option);
        const bool carried = name_in(name, NAMES("collation", "validator", "validationLevel",
                                                 "validationAction", "changeStreamPreAndPostImages",
                                                 "storageEngine", "indexOptionDefaults"));
        if (!carried && !(iter_is(&option, "capped") && !bson_iter_as_bool(&option))) {
            return FAIL(error, APPSHARD_ERROR_REFUSED,
                        "the collection option \"%s\" cannot be kept under a layout; do without "
                        "it, or leave the collection out of shard.ini",
                        name);
        }
    }
    return true;
}

static bool has_field(const bson_t *keys, const char *path)
{
    bson_iter_t field;
    return keys && bson_iter_init_find(&field, keys, path);
}

/* Whether an index may hold every field of a find's projection. The index is given either as a key
 * pattern in `keys` or as a list in `paths`. A wrong yes costs only time, so a computed field
 * counts as held. */
static bool has_projected_fields(const bson_t *keys, const strings_t *paths, const bson_t *opts)
{
    bool with_id = true;
    bool any = false;
    for (bson_iter_t field = iter_children_at(opts, "projection"); bson_iter_next(&field);) {
        const char *name = bson_iter_key(&field);
        const bool computed = BSON_ITER_HOLDS_UTF8(&field) || BSON_ITER_HOLDS_DOCUMENT(&field) ||
                              BSON_ITER_HOLDS_ARRAY(&field);
        if (strcmp(name, "_id") == 0) {
            with_id = !computed && bson_iter_as_bool(&field);
            any = any || computed;
        } else if (computed || has_field(keys, name) || strings_contain(paths, name)) {
            any = true;
        } else {
            return false;
        }
    }
    return any && (!with_id || has_field(keys, "_id") || strings_contain(paths, "_id"));
}

/* An index of several fields may always be a covering index for a pipeline. An index of one field
 * matters only if the pipeline mentions that field and its filter has no condition. A condition on
 * that field asks for some value, which a missing field would not be, and one on another field
 * needs the documents. */
static bool may_be_covering_index(arena_t *arena, const strings_t *index,
                                  const collection_set_t *collections, const operation_t *op)
{
    if (index->count != 1) {
        return index->count > 1;
    }
    if (!doc_mentions(op->body, NAMES(index->items[0]))) {
        return false;
    }
    return conjunction_of(arena, collections->filter, collections->collated).conditions.count == 0;
}

bool schema_may_have_covering_index(arena_t *arena, const collection_set_t *collections,
                                    const operation_t *op)
{
    const table_t *table = collections->table;
    const char *time_field = table->policy.time_index;
    const strings_t time = {.items = &time_field, .count = time_field ? 1 : 0, .capacity = 1};
    if (op->kind != OP_FIND) {
        return table->policy.indexes.count > 0 ||
               may_be_covering_index(arena, &table->key, collections, op) ||
               may_be_covering_index(arena, &time, collections, op);
    }
    VEC_EACH (i, table->policy.indexes) {
        if (has_projected_fields(table->policy.indexes.items[i], &(strings_t){0}, op->opts)) {
            return true;
        }
    }
    return (table->key.count > 0 && has_projected_fields(NULL, &table->key, op->opts)) ||
           (time.count > 0 && has_projected_fields(NULL, &time, op->opts));
}

bool schema_check_index(arena_t *arena, const layout_t *layout, const bson_t *options,
                        const bson_t *index, bson_error_t *error)
{
    if (index_has_ttl(index) && !ttl_check(arena, layout, index, error)) {
        return false;
    }
    if (index_is_unique(index)) {
        return unique_check(arena, layout, options, index, error);
    }
    return true;
}

static bool has_default_collation(arena_t *arena, const bson_t *index, const bson_t *options)
{
    if (!doc_has_collation(index) || !doc_has_collation(options)) {
        return !doc_has(index, "collation") ||
               doc_has_collation(index) == doc_has_collation(options);
    }
    return bson_equal(doc_child(arena, index, "collation"), doc_child(arena, options, "collation"));
}

/* Whether one of the indexes can stand in for the layout's own with these keys. It must hold every
 * document, and compare text as the collection does. */
static bool has_equivalent(arena_t *arena, schema_t callers, const bson_t *keys)
{
    DOC_EACH (element, callers.indexes) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_keys_equal(keys, doc_child(arena, index, "key")) &&
            index_is_complete(arena, index) &&
            has_default_collation(arena, index, callers.options)) {
            return true;
        }
    }
    return false;
}

static const char *own_index_name(arena_t *arena, const bson_t *keys)
{
    const char *name = "appshard";
    DOC_EACH (field, keys) {
        name = arena_printf(arena, "%s_%s_%" PRId64, name, bson_iter_key(&field),
                            bson_iter_as_int64(&field));
    }
    return name;
}

const bson_t *schema_callers_indexes(arena_t *arena, const layout_t *layout, const table_t *table,
                                     const bson_t *callers)
{
    if (table_is_log(table)) {
        return callers;
    }
    list_t indexes = list_new(arena);
    DOC_EACH (element, callers) {
        const bson_t *index = iter_doc(arena, &element);
        const table_t *enforcing = row_constraint_table(arena, layout, index);
        if (enforcing && strcmp(enforcing->name, table->name) == 0) {
            list_add(&indexes, index);
        } else if (index_has_ttl(index)) {
            list_add(&indexes, doc_except(arena, index, NAMES("unique", "prepareUnique")));
        }
    }
    return indexes.doc;
}

const bson_t *schema_indexes(arena_t *arena, const layout_t *layout, const table_t *table,
                             schema_t callers)
{
    list_t indexes = list_new(arena);
    callers.indexes = schema_callers_indexes(arena, layout, table, callers.indexes);
    const docs_t own = table_indexes(arena, table);
    VEC_EACH (i, own) {
        if (!has_equivalent(arena, callers, own.items[i])) {
            list_add(&indexes, DOC(arena, "key", BCON_DOCUMENT(own.items[i]), "name",
                                   BCON_UTF8(own_index_name(arena, own.items[i]))));
        }
    }
    list_add_all(&indexes, callers.indexes);
    return indexes.doc;
}

int32_t schema_format(arena_t *arena, const layout_t *layout, const bson_t *callers)
{
    if (layout_longest_period(layout) > PERIOD_DAY) {
        return THIRD_FORMAT;
    }
    const bool rows_expire =
        layout_has_query_tables(layout) && !bson_empty(ttl_indexes(arena, callers));
    if (layout->is_plain || layout_has_view(layout) || rows_expire ||
        unique_indexes_of(arena, layout, callers).has_row_constraints) {
        return SECOND_FORMAT;
    }
    return FIRST_FORMAT;
}

const bson_t *schema_options(arena_t *arena, const table_t *table, const bson_t *options)
{
    if (table_is_log(table)) {
        return doc_except(arena, options, NAMES("capped"));
    }
    return doc_only(arena, options, NAMES("collation"));
}

static const bson_t *engine_options(arena_t *arena, const char *configuration)
{
    return DOC(arena, "wiredTiger", "{", "configString", BCON_UTF8(configuration), "}");
}

static bool holds_whole_rows(const table_t *table, const bson_t *keys)
{
    VEC_EACH (i, table->fields) {
        if (!has_field(keys, table->fields.items[i])) {
            return false;
        }
    }
    return true;
}

static bool has_index_of_whole_rows(const table_t *table)
{
    VEC_EACH (i, table->policy.indexes) {
        if (holds_whole_rows(table, table->policy.indexes.items[i])) {
            return true;
        }
    }
    return false;
}

/* Documents arrive in the order of time, so an index that starts with it grows only at its end. */
static bool has_scattered_index(const table_t *table)
{
    VEC_EACH (i, table->policy.indexes) {
        const char *first = doc_first_key(table->policy.indexes.items[i]);
        if (!table->time_field || strcmp(first, table->time_field) != 0) {
            return true;
        }
    }
    return false;
}

const bson_t *schema_tuning(arena_t *arena, const table_t *table)
{
    /* A log that is not split is the program's own collection, whose options other clients see. */
    if (table_is_log(table) && !(table_is_partitioned(table) && has_scattered_index(table))) {
        return NULL;
    }
    /* Each new row lands on another page of the key's index, which the server then writes whole.
     * Small pages make that cheaper. They are not compressed, because that would save a tenth of
     * the bytes written, and cost as much in CPU. */
    const bson_t *of_indexes =
        engine_options(arena, "allocation_size=512,leaf_page_max=2KB,leaf_key_max=1KB");
    bson_t *tuning =
        DOC(arena, "indexOptionDefaults", "{", "storageEngine", BCON_DOCUMENT(of_indexes), "}");
    /* The rows of one key lie far apart, so each row that is not in the server's cache costs the
     * read of a whole page. Where finds read only an index, the default pages are better, since
     * they compress. */
    if (!table_is_log(table) && !has_index_of_whole_rows(table)) {
        BSON_APPEND_DOCUMENT(tuning, "storageEngine", engine_options(arena, "leaf_page_max=4KB"));
    }
    return tuning;
}
