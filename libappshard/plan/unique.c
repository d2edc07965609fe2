#include "plan/unique.h"

#include "base/doc.h"
#include "base/error.h"
#include "plan/index_fields.h"

#include <ctype.h>

bool index_is_unique(const bson_t *index)
{
    return doc_flag(index, "unique") || doc_flag(index, "prepareUnique");
}

/* A hashed key field with a single bucket has no say in where a document lies. */
static bool places_nothing(const table_t *table, const char *path)
{
    if ((table->split_field && strcmp(path, table->split_field) == 0) ||
        (table->time_field && strcmp(path, table->time_field) == 0)) {
        return false;
    }
    VEC_EACH (i, table->counts) {
        if (strcmp(path, table->key.items[i]) == 0) {
            return table->counts.items[i] == 1;
        }
    }
    return false;
}

/* Returns a field that places the table's documents and that the index lacks, or NULL. */
static const char *key_field_not_indexed(arena_t *arena, const table_t *table, const bson_t *index)
{
    const bson_t *keys = doc_child(arena, index, "key");
    const strings_t paths = table_partition_key(arena, table);
    VEC_EACH (i, paths) {
        bson_iter_t field;
        /* A text or a geographic index makes one key of different values. */
        const bool is_indexed = keys && bson_iter_init_find(&field, keys, paths.items[i]) &&
                                BSON_ITER_HOLDS_NUMBER(&field);
        if (!is_indexed && !places_nothing(table, paths.items[i])) {
            return paths.items[i];
        }
    }
    return NULL;
}

const table_t *row_constraint_table(arena_t *arena, const layout_t *layout, const bson_t *index)
{
    if (!index_is_unique(index) || !key_field_not_indexed(arena, layout_log(layout), index)) {
        return NULL;
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        const table_t *table = &layout->tables.items[t];
        if (!key_field_not_indexed(arena, table, index) &&
            !index_field_not_copied(arena, table, index)) {
            return table;
        }
    }
    return NULL;
}

const bson_t *row_constraints_of(arena_t *arena, const layout_t *layout, const table_t *table,
                                 const bson_t *indexes)
{
    list_t constraints = list_new(arena);
    DOC_EACH (element, indexes) {
        const table_t *enforcing = row_constraint_table(arena, layout, iter_doc(arena, &element));
        if (enforcing && strcmp(enforcing->name, table->name) == 0) {
            list_add_iter(&constraints, &element);
        }
    }
    return constraints.doc;
}

unique_indexes_t unique_indexes_of(arena_t *arena, const layout_t *layout, const bson_t *indexes)
{
    unique_indexes_t unique = {0};
    DOC_EACH (element, indexes) {
        const bson_t *index = iter_doc(arena, &element);
        if (row_constraint_table(arena, layout, index)) {
            unique.has_row_constraints = true;
        } else if (index_is_unique(index)) {
            unique.has_log_constraints = true;
        }
    }
    return unique;
}

/* ---- Refusals ---- */

/* Returns a section of shard.ini whose table would enforce the index. */
static const char *enforcing_section(arena_t *arena, const layout_t *layout, const bson_t *index,
                                     bool is_collated)
{
    const char *key = doc_first_key(doc_child(arena, index, "key"));
    char *name = arena_printf(arena, "unique_%s", key);
    for (char *letter = name; *letter; letter++) {
        if (!isalnum((unsigned char)*letter)) {
            *letter = '_';
        }
    }
    const char *section = arena_printf(arena, "[query %s.%s]", layout->section, name);
    /* Text that a collation holds equal would lie in different buckets. */
    if (!is_collated) {
        section = arena_printf(arena, "%s\nkey = %s", section, key);
    }
    const strings_t fields = index_fields(arena, index);
    VEC_EACH (i, fields) {
        section =
            arena_printf(arena, "%s%s%s", section, i == 0 ? "\nfields = " : ", ", fields.items[i]);
    }
    return section;
}

static bool refuse_unenforced(arena_t *arena, const layout_t *layout, const bson_t *index,
                              bool is_collated, bson_error_t *error)
{
    return FAIL(error, APPSHARD_ERROR_REFUSED,
                "a unique index without \"%s\" cannot be enforced across the physical collections; "
                "add that field to it, or add this to shard.ini and run \"appshard reshard\":\n%s",
                key_field_not_indexed(arena, layout_log(layout), index),
                enforcing_section(arena, layout, index, is_collated));
}

bool unique_check(arena_t *arena, const layout_t *layout, const bson_t *options,
                  const bson_t *index, bson_error_t *error)
{
    const bool is_collated = doc_has_collation(doc_has(index, "collation") ? index : options);
    const table_t *table = layout_log(layout);
    if (key_field_not_indexed(arena, table, index)) {
        table = row_constraint_table(arena, layout, index);
    }
    if (!table) {
        return refuse_unenforced(arena, layout, index, is_collated, error);
    }
    if (is_collated && (table->key.count > 0 || table->split_field)) {
        return FAIL(error, APPSHARD_ERROR_REFUSED,
                    "a unique index with a collation cannot be enforced, since text that it holds "
                    "equal lies in different collections; give it {locale: \"simple\"}");
    }
    return true;
}
