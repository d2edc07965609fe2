#include "plan/group_split.h"

#include "base/path.h"
#include "layout/number.h"
#include "plan/stages.h"

/* Sums of such constants are exact in every type, however they are divided. */
enum { MAX_COUNTED_CONSTANT = 1000 };

/* ---- Reading a group ---- */

static const char *field_read_by(const bson_iter_t *expression)
{
    const char *text = iter_string(expression);
    return text && text[0] == '$' && text[1] != '$' ? text + 1 : NULL;
}

static bool is_expression(const bson_iter_t *value)
{
    bson_iter_t first = iter_children(value);
    return field_read_by(value) || (bson_iter_next(&first) && bson_iter_key(&first)[0] == '$');
}

/* Appends the stage, or the `$group` and the stage for which it is short. One that is malformed
 * stays as it is, for the server to reject. */
static void append_spelled_out(arena_t *arena, const bson_t *stage, list_t *stages)
{
    bson_iter_t argument = doc_iter(stage);
    const bool has_one = bson_count_keys(stage) == 1 && bson_iter_next(&argument);
    const char *name = has_one && iter_is(&argument, "$count") ? iter_string(&argument) : NULL;
    if (is_accumulator_name(name)) {
        list_add(stages, DOC(arena, "$group", "{", "_id", BCON_NULL, BCON_UTF8(name), "{", "$sum",
                             BCON_INT32(1), "}", "}"));
        list_add(stages, DOC(arena, "$project", "{", "_id", BCON_INT32(0), "}"));
    } else if (has_one && iter_is(&argument, "$sortByCount") && is_expression(&argument)) {
        list_add(stages, DOC(arena, "$group", "{", "_id", BCON_ITER(&argument), "count", "{",
                             "$sum", BCON_INT32(1), "}", "}"));
        list_add(stages, DOC(arena, "$sort", "{", "count", BCON_INT32(-1), "}"));
    } else {
        list_add(stages, stage);
    }
}

static const bson_t *group_of(arena_t *arena, const bson_t *stage)
{
    if (!stage) {
        return NULL;
    }
    list_t stages = list_new(arena);
    append_spelled_out(arena, stage, &stages);
    return doc_child(arena, stages.doc, "0.$group");
}

static bool reads_path(const bson_iter_t *expression, const char *path)
{
    const char *field = field_read_by(expression);
    return field && path_within(path, field);
}

static bool holds_path(const bson_t *group, const char *path)
{
    bson_iter_t id;
    if (!doc_find(group, "_id", &id)) {
        return false;
    }
    ITER_EACH (part, &id) {
        if (bson_iter_key(&part)[0] != '$' && reads_path(&part, path)) {
            return true;
        }
    }
    return reads_path(&id, path);
}

/* Whether the group's `_id` has the fields that decide each nonzero member of `axes`. */
static bool holds_axes(const table_t *table, const bson_t *group, partition_t axes)
{
    for (size_t i = 0; axes.bucket != 0 && i < table->key.count; i++) {
        if (!holds_path(group, table->key.items[i])) {
            return false;
        }
    }
    return (axes.value == 0 || holds_path(group, table->split_field)) &&
           (axes.period == 0 || holds_path(group, table->time_field));
}

bool group_holds_partition_key(arena_t *arena, const table_t *table, const bson_t *stage)
{
    const bson_t *group = group_of(arena, stage);
    const partition_t axes = {table->split_field != NULL, 1, table->period != PERIOD_NONE};
    return group && holds_axes(table, group, axes);
}

static bool is_complete(const collection_set_t *collections, const bson_t *group)
{
    const partitions_t *partitions = &collections->partitions;
    partition_t axes = {0};
    VEC_EACH (i, *partitions) {
        axes.value |= partitions->items[i].value != partitions->items[0].value;
        axes.bucket |= partitions->items[i].bucket != partitions->items[0].bucket;
        axes.period |= partitions->items[i].period != partitions->items[0].period;
    }
    return !collections->collated && partitions->count == collections->names.count &&
           holds_axes(collections->table, group, axes);
}

static bool only_counts(const bson_iter_t *accumulator)
{
    const bson_value_t value = iter_value(accumulator);
    int64_t constant;
    return iter_is(accumulator, "$count") ||
           (iter_is(accumulator, "$sum") && value_is_number(&value) &&
            value.value_type != BSON_TYPE_DECIMAL128 && number_as_integer(&value, &constant) &&
            constant >= 0 && constant <= MAX_COUNTED_CONSTANT);
}

/* Returns NULL where the parts of the group cannot be merged exactly. */
static const bson_t *merging_stage(arena_t *arena, const bson_t *group)
{
    bson_t *merging = DOC(arena, "_id", "$_id");
    DOC_EACH (field, group) {
        if (iter_is(&field, "_id")) {
            continue;
        }
        const char *name = bson_iter_key(&field);
        bson_iter_t accumulator = iter_children(&field);
        if (!is_accumulator_name(name) || !bson_iter_next(&accumulator)) {
            return NULL;
        }
        const char *word = only_counts(&accumulator) ? "$sum" : bson_iter_key(&accumulator);
        if (!only_counts(&accumulator) && !name_in(word, NAMES("$min", "$max"))) {
            return NULL;
        }
        BCON_APPEND(merging, BCON_UTF8(name), "{", BCON_UTF8(word),
                    BCON_UTF8(arena_printf(arena, "$%s", name)), "}");
    }
    return DOC(arena, "$group", BCON_DOCUMENT(merging));
}

bool group_ignores_nulls(arena_t *arena, const bson_t *stage)
{
    const bson_t *group = group_of(arena, stage);
    DOC_EACH (field, group) {
        bson_iter_t operand = field;
        if (!iter_is(&field, "_id")) {
            operand = iter_children(&field);
            if (!bson_iter_next(&operand) ||
                !name_in(bson_iter_key(&operand),
                         NAMES("$sum", "$avg", "$min", "$max", "$count"))) {
                return false;
            }
        }
        bson_iter_t inner = iter_children(&operand);
        const char *text = iter_string(&operand);
        if (bson_iter_next(&inner) || (text && (strchr(text, '.') || strstr(text, "$$")))) {
            return false;
        }
    }
    return group != NULL;
}

/* ---- The split ---- */

static bool takes_each_document_alone(const bson_t *stage)
{
    return name_in(doc_first_key(stage), NAMES("$match", "$project", "$set", "$addFields", "$unset",
                                               "$unwind", "$replaceWith", "$replaceRoot"));
}

/* Returns the sort and the limit that keep what these stages can use, or NULL if they use all. */
static const bson_t *top_stages(arena_t *arena, const bson_t *stages)
{
    const leading_window_t window = pipeline_leading_window(arena, stages);
    const int64_t needed = window_end(window.skip, window.limit);
    if (needed == 0) {
        return NULL;
    }
    list_t top = list_new(arena);
    if (window.sort) {
        list_add(&top, DOC(arena, "$sort", BCON_DOCUMENT(window.sort)));
    }
    list_add(&top, DOC(arena, "$limit", BCON_INT64(needed)));
    return top.doc;
}

static bool spell_out(arena_t *arena, const bson_t *stages, list_t *spelled)
{
    DOC_EACH (stage, stages) {
        if (!BSON_ITER_HOLDS_DOCUMENT(&stage)) {
            return false;
        }
        append_spelled_out(arena, iter_doc(arena, &stage), spelled);
    }
    return true;
}

group_split_t group_split(arena_t *arena, const collection_set_t *collections, const bson_t *stages)
{
    list_t all = list_new(arena);
    if (!spell_out(arena, stages, &all)) {
        return (group_split_t){0};
    }
    list_t branch = list_new(arena);
    group_split_t split = {.branch = branch.doc};
    const bson_t *stage = pipeline_stage_at(arena, all.doc, 0);
    const bson_t *group = doc_child(arena, stage, "$group");
    split.is_complete = group && is_complete(collections, group);
    while (stage &&
           (takes_each_document_alone(stage) || (branch.count == 0 && split.is_complete))) {
        list_add(&branch, stage);
        stage = pipeline_stage_at(arena, all.doc, branch.count);
    }
    group = doc_child(arena, stage, "$group");
    const bson_t *merging = group ? merging_stage(arena, group) : NULL;
    if (merging) {
        list_add(&branch, stage);
        split.merge = DOC(arena, "0", BCON_DOCUMENT(merging));
        list_t finish = list_new(arena);
        list_add(&finish, merging);
        list_add_all(&finish, pipeline_stages_after(arena, all.doc, branch.count));
        split.finish = finish.doc;
        return split;
    }
    if (!split.is_complete) {
        return (group_split_t){0};
    }
    split.finish = pipeline_stages_after(arena, all.doc, branch.count);
    split.merge = top_stages(arena, split.finish);
    list_add_all(&branch, split.merge);
    return split;
}
