/* Starts from the plan that reads the opened table, and lets each query table try to beat it. */
#include "plan/read_plan.h"

#include "base/doc.h"
#include "base/error.h"
#include "plan/condition.h"
#include "plan/cover.h"
#include "plan/group_split.h"
#include "plan/parts.h"
#include "plan/stages.h"

/* A call's own collation overrides the collection's default. */
static bool is_collated(const plan_input_t *input, const operation_t *op)
{
    return doc_string(op->opts, "collation.locale") ? doc_has_collation(op->opts)
                                                    : input->default_collation;
}

/* Names the option that asks for a collection's own order, or returns NULL if the call has none. */
static const char *natural_order_option(const operation_t *op)
{
    if (!doc_has_any(op->opts, NAMES("tailable", "sort", "hint"))) {
        return NULL;
    }
    if (doc_flag(op->opts, "tailable")) {
        return "a tailable cursor";
    }
    if (doc_has(op->opts, "sort.$natural") || doc_has(op->opts, "hint.$natural")) {
        return "$natural order";
    }
    return NULL;
}

/* These options refer to the log's indexes or to its order, which a query table does not share. */
static bool has_log_only_option(const operation_t *op)
{
    return doc_has_any(op->opts, NAMES("hint", "min", "max", "returnKey", "showRecordId")) ||
           natural_order_option(op) != NULL;
}

/* Returns an equality or an `$in` that the filter has on the field, or NULL. */
static const condition_t *points_on(arena_t *arena, const read_plan_t *plan, const char *path)
{
    const conjunction_t conjunction = conjunction_of(arena, plan->filter, plan->collated);
    VEC_EACH (i, conjunction.conditions) {
        const condition_t *condition = &conjunction.conditions.items[i];
        if (strcmp(condition->path, path) == 0 && condition_has_points(condition)) {
            return condition;
        }
    }
    return NULL;
}

/* A plan that has its table's key beats one that has not. Next, a covered plan beats the others.
 * Between plans with the same access, the one with fewer collections wins. */
static bool is_better(const read_plan_t *plan, const read_plan_t *best)
{
    if (plan->pruned.keyed != best->pruned.keyed) {
        return plan->pruned.keyed;
    }
    if (plan->access != best->access) {
        return plan->access == ACCESS_COVERED ||
               (plan->access == ACCESS_FETCH && !best->pruned.keyed);
    }
    return pruned_partitions_per_period(&plan->pruned) <
           pruned_partitions_per_period(&best->pruned);
}

/* A fetch reads the query table and then the log. That pays only if the filter has the query
 * table's key, and the log cannot find the documents directly: by its own key or, if it is one
 * collection, by `_id`. */
static bool fetch_pays(arena_t *arena, const read_plan_t *plan, const read_plan_t *direct)
{
    if (!plan->pruned.keyed || direct->pruned.keyed) {
        return false;
    }
    return table_is_partitioned(direct->table) || !points_on(arena, direct, "_id");
}

/* Narrow rows that are grouped in their buckets cost less than the log's documents. With a filter,
 * the log's periods and indexes may be the shorter way. */
static bool is_report_on_key(arena_t *arena, const table_t *table, const operation_t *op,
                             const read_plan_t *direct)
{
    if (!doc_is_empty(direct->filter) || direct->collated ||
        table->policy.scatter != SCATTER_ALLOW) {
        return false;
    }
    if (op->kind == OP_DISTINCT) {
        return table_is_divided_only_by(table, doc_string(op->opts, "key"));
    }
    if (op->kind != OP_AGGREGATE) {
        return false;
    }
    size_t matches;
    (void)pipeline_leading_match(arena, op->body, &matches);
    return group_holds_partition_key(arena, table, pipeline_stage_at(arena, op->body, matches));
}

/* Replaces `best` if the query table gives a better plan. `direct` is the plan on the log. */
static void consider_query_table(arena_t *arena, const plan_input_t *input, const table_t *table,
                                 const operation_t *op, const read_plan_t *direct,
                                 read_plan_t *best)
{
    read_plan_t plan = *direct;
    plan.table = table;
    plan.pruned = prune_table(arena, table, plan.filter, plan.collated);
    if (!plan.pruned.keyed && table->key.count > 0) {
        if (input->reads_freely && table_bucket_count(table) <= layout_max_union(input->layout) &&
            is_report_on_key(arena, table, op, direct) &&
            operation_is_covered(arena, &table->fields, op)) {
            plan.access = ACCESS_COVERED;
            plan.reason = "it groups by the query table's key and uses only its fields";
            *best = plan;
        }
        return;
    }
    if (operation_is_covered(arena, &table->fields, op)) {
        plan.access = ACCESS_COVERED;
        plan.reason = plan.pruned.keyed ? "it has the query table's key and uses only its fields"
                                        : "it uses only the query table's fields";
    } else if (!fetch_pays(arena, &plan, direct)) {
        return;
    } else if (table->policy.serves == SERVES_COVERED) {
        if (best->access == ACCESS_DIRECT) {
            best->reason = "it needs fields that the query table lacks, and that table serves only "
                           "covered reads";
        }
        return;
    } else {
        plan.access = ACCESS_FETCH;
        plan.reason = op->kind >= OP_UPDATE
                          ? "it has the query table's key, which finds the documents to change"
                          : "it has the query table's key but needs more than its fields";
    }
    if (is_better(&plan, best)) {
        *best = plan;
    }
}

read_plan_t read_plan_direct(arena_t *arena, const plan_input_t *input, const bson_t *filter,
                             bool collated)
{
    const table_t *table = input->opened;
    read_plan_t plan = {.table = table,
                        .access = ACCESS_DIRECT,
                        .pruned = prune_table(arena, table, filter, collated),
                        .filter = filter,
                        .collated = collated};
    if (plan.pruned.keyed) {
        plan.reason = "it has the table's key";
    } else if (table->key.count > 0) {
        plan.reason =
            collated ? "the filter does not fix the key, or a collation lets other text equal it"
                     : "the filter does not fix the key";
    } else {
        plan.reason = layout_has_query_tables(input->layout) && table_is_log(table)
                          ? "no query table is a shorter way"
                          : "the table has no key, so only a time or a split value can narrow it";
    }
    return plan;
}

bool read_plan_check_scatter(const read_plan_t *plan, bson_error_t *error)
{
    const table_t *table = plan->table;
    if (table->policy.scatter == SCATTER_REJECT && pruned_has_every_bucket(table, &plan->pruned)) {
        return FAIL(
            error, APPSHARD_ERROR_REFUSED,
            "this call reaches all %" PRIu32
            " buckets, and scatter is reject; give it \"%s\" in the filter, or set scatter = allow",
            table_bucket_count(table), table->key.items[0]);
    }
    return true;
}

/* The planner recurses into the call's documents, so their depth is checked before anything
 * else. */
static bool check_limits(const operation_t *op, bson_error_t *error)
{
    if (!operation_check_depth(op, MAX_FILTER_DEPTH, error)) {
        return false;
    }
    if (op->filter && op->filter->len > MAX_FILTER_BYTES) {
        return FAIL(error, APPSHARD_ERROR_LIMIT,
                    "the filter is over the 16 MB that MongoDB takes; send a long $in in parts");
    }
    return true;
}

static read_plan_t choose_plan(arena_t *arena, const plan_input_t *input, const operation_t *op)
{
    const bson_t *filter = op->filter;
    if (op->kind == OP_AGGREGATE) {
        size_t stages;
        filter = pipeline_leading_match(arena, op->body, &stages);
    }
    const read_plan_t direct = read_plan_direct(arena, input, filter, is_collated(input, op));
    if (!table_is_log(input->opened) || !layout_has_query_tables(input->layout)) {
        return direct;
    }
    read_plan_t best = direct;
    if (has_log_only_option(op)) {
        best.reason = "an option of the call is about the log table's own indexes or order";
        return best;
    }
    for (size_t i = 1; i < input->layout->tables.count; i++) {
        const table_t *table = &input->layout->tables.items[i];
        if (table->state != TABLE_BUILDING) {
            consider_query_table(arena, input, table, op, &direct, &best);
        }
    }
    return best;
}

bool read_plan_make(arena_t *arena, const plan_input_t *input, const operation_t *op,
                    read_plan_t *plan, bson_error_t *error)
{
    if (!check_limits(op, error)) {
        return false;
    }
    const char *natural = table_is_partitioned(input->opened) ? natural_order_option(op) : NULL;
    if (natural) {
        return FAIL(error, APPSHARD_ERROR_REFUSED,
                    "%s has no meaning over many collections; sort by a field, or use watch to "
                    "follow changes",
                    natural);
    }
    *plan = choose_plan(arena, input, op);
    return read_plan_check_scatter(plan, error);
}

partitions_t read_plan_partitions(arena_t *arena, const read_plan_t *plan, const periods_t *periods)
{
    partitions_t partitions = pruned_partitions(arena, plan->table, &plan->pruned, periods);
    if (partitions.count == 0) {
        VEC_PUSH(arena, partitions, first_partition(plan->table));
    }
    return partitions;
}

bool read_plan_is_selective(arena_t *arena, const read_plan_t *plan)
{
    bool is_selective = plan->pruned.keyed;
    const docs_t *indexes = &plan->table->policy.indexes;
    for (size_t i = 0; !is_selective && i < indexes->count; i++) {
        is_selective = points_on(arena, plan, doc_first_key(indexes->items[i])) != NULL;
    }
    return is_selective || points_on(arena, plan, "_id");
}

/* ---- Shortcuts ---- */

static shortcut_t shortcut_by_id(const read_plan_t *plan, const bson_oid_t *id,
                                 const periods_t *periods)
{
    const int32_t period = period_of(plan->table->period, (int64_t)bson_oid_get_time_t(id) * 1000);
    shortcut_t shortcut = {*plan, 1};
    prune_result_t *pruned = &shortcut.plan.pruned;
    pruned->first_period = pruned->last_period = period;
    pruned->undated = false;
    const bool is_kept = period >= plan->pruned.first_period && period <= plan->pruned.last_period;
    return is_kept && pruned_within_periods(pruned, periods) ? shortcut : (shortcut_t){0};
}

/* The period at the end may have only just begun, so its neighbour is read too. Other types sort
 * both before and after dates, so a table with undated documents has no such end. */
static shortcut_t shortcut_to_end(arena_t *arena, const read_plan_t *plan, const operation_t *op,
                                  const periods_t *periods)
{
    enum { PERIODS_AT_END = 2 };

    const int direction = sort_time_direction(plan->table, doc_child(arena, op->opts, "sort"));
    if (periods->count <= (size_t)2 * PERIODS_AT_END || periods->items[0] == PERIOD_UNDATED ||
        direction == 0) {
        return (shortcut_t){0};
    }
    shortcut_t shortcut = {*plan, doc_int(op->opts, "limit")};
    if (direction < 0) {
        shortcut.plan.pruned.first_period = periods->items[periods->count - PERIODS_AT_END];
    } else {
        shortcut.plan.pruned.last_period = periods->items[PERIODS_AT_END - 1];
    }
    return shortcut;
}

shortcut_t read_plan_shortcut(arena_t *arena, const read_plan_t *plan, const operation_t *op,
                              const periods_t *periods)
{
    if (plan->table->period == PERIOD_NONE || plan->access == ACCESS_FETCH ||
        plan->pruned.first_period >= plan->pruned.last_period) {
        return (shortcut_t){0};
    }
    if (doc_is_empty(plan->filter)) {
        return op->kind == OP_FIND ? shortcut_to_end(arena, plan, op, periods) : (shortcut_t){0};
    }
    const condition_t *id = points_on(arena, plan, "_id");
    if (!id || id->value.value_type != BSON_TYPE_OID) {
        return (shortcut_t){0};
    }
    return shortcut_by_id(plan, &id->value.value.v_oid, periods);
}
