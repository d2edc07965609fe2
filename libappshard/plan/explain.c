/* Puts a read plan into words, with advice on how to make the call cheaper. */
#include "plan/explain.h"

#include "base/doc.h"
#include "layout/names.h"
#include "plan/group_split.h"
#include "plan/stages.h"

/* These are in the order of operation_kind_t and of access_t. */
static const char *const OPERATION_WORDS[] = {"find",   "aggregate", "count",  "distinct",
                                              "insert", "update",    "delete", "findAndModify"};
static const char *const ACCESS_WORDS[] = {"whole", "covered", "fetch"};

bool read_plan_scatters(const read_plan_t *plan)
{
    const table_t *table = plan->table;
    const prune_result_t *pruned = &plan->pruned;
    if (table_bucket_count(table) > 1) {
        return pruned_has_every_bucket(table, pruned);
    }
    const bool every_period = pruned->undated && pruned->last_period == INT32_MAX;
    return table_is_partitioned(table) && !pruned->keyed && every_period &&
           bitset_count(&pruned->values) == table_value_count(table);
}

const char *explain_many_collections(arena_t *arena, size_t count)
{
    return arena_printf(arena,
                        "it pays a fixed time for each of %zu collections, so with little to do in "
                        "each it can take over three times as long as on one",
                        count);
}

void explain_add(bson_t *report, const char *name, const char *words)
{
    if (words && !doc_has(report, name)) {
        BSON_APPEND_UTF8(report, name, words);
    }
}

static const char *routing_word(const read_plan_t *plan)
{
    if (!table_is_partitioned(plan->table)) {
        return "unsplit";
    }
    return read_plan_scatters(plan) ? "scatter-gather" : "targeted";
}

static const char *key_advice(arena_t *arena, const table_t *table)
{
    if (table->key.count == 0) {
        return NULL;
    }
    return arena_printf(arena, "%s on \"%s\"",
                        table->method == METHOD_RANGES ? "an equality, $in or range"
                                                       : "an equality or $in",
                        table->key.items[0]);
}

/* Lists the conditions that would target the call: on the key of the table that was opened, and for
 * the log on the key of each query table that the filter does not fix yet. It may be NULL. */
static const char *ways_to_target(arena_t *arena, const plan_input_t *input,
                                  const read_plan_t *plan)
{
    const char *ways = key_advice(arena, input->opened);
    if (!table_is_log(input->opened)) {
        return ways;
    }
    for (size_t i = 1; i < input->layout->tables.count; i++) {
        const table_t *table = &input->layout->tables.items[i];
        const char *way = key_advice(arena, table);
        if (!way || prune_table(arena, table, plan->filter, plan->collated).keyed) {
            continue;
        }
        ways = ways ? arena_printf(arena, "%s, or %s", ways, way) : way;
    }
    return ways;
}

/* Says what would send the call to fewer collections or spare it the log, or returns NULL. */
static const char *advice(arena_t *arena, const plan_input_t *input, const operation_t *op,
                          const read_plan_t *plan)
{
    if (plan->access == ACCESS_FETCH && operation_is_read(op)) {
        return arena_printf(arena,
                            "use only the fields of query table %s, in the filter, the sort and "
                            "a projection, and the log is not read",
                            plan->table->name);
    }
    if (plan->pruned.keyed || plan->access != ACCESS_DIRECT ||
        (op->kind == OP_AGGREGATE && doc_is_empty(plan->filter))) {
        return NULL;
    }
    const char *ways = ways_to_target(arena, input, plan);
    if (!ways) {
        return NULL;
    }
    return arena_printf(arena, "to target it, give every branch of the filter %s%s", ways,
                        plan->collated ? ", without a collation" : "");
}

static const char *groups_words(arena_t *arena, const operation_t *op, const read_plan_t *plan,
                                const collection_set_t *collections)
{
    if (op->kind != OP_AGGREGATE || plan->access == ACCESS_FETCH || collections->names.count == 1 ||
        doc_mentions(op->body, NAMES("$meta"))) {
        return NULL;
    }
    size_t matches;
    (void)pipeline_leading_match(arena, op->body, &matches);
    const group_split_t split =
        group_split(arena, collections, pipeline_stages_after(arena, op->body, matches));
    if (!split.branch) {
        return doc_mentions(op->body, NAMES("$group")) ? "made once, after the union" : NULL;
    }
    return split.is_complete ? "complete in each collection"
                             : "made in each collection, and merged";
}

/* A find by id always has an index. A find of the latest is quick only with one on the time. */
static bool has_quick_shortcut(arena_t *arena, const operation_t *op, const read_plan_t *plan,
                               const periods_t *periods)
{
    if (op->kind != OP_FIND || read_plan_shortcut(arena, plan, op, periods).enough == 0) {
        return false;
    }
    bool has_index = !doc_is_empty(plan->filter);
    const docs_t indexes = table_indexes(arena, plan->table);
    VEC_EACH (i, indexes) {
        has_index |= strcmp(doc_first_key(indexes.items[i]), plan->table->time_field) == 0;
    }
    return has_index;
}

/* docs/performance.md has the calls that these warnings are about. */
static const char *warning(arena_t *arena, const operation_t *op, const read_plan_t *plan,
                           const periods_t *periods, size_t collections)
{
    if (plan->access == ACCESS_FETCH) {
        return "it goes to a query table and then to the log, which can take over three times as "
               "long as on one collection";
    }
    if (collections == 1 || has_quick_shortcut(arena, op, plan, periods)) {
        return NULL;
    }
    return explain_many_collections(arena, collections);
}

void read_plan_report(arena_t *arena, const char *logical, const plan_input_t *input,
                      const operation_t *op, const read_plan_t *plan, const periods_t *periods,
                      bson_t *report)
{
    const partitions_t partitions = read_plan_partitions(arena, plan, periods);
    const strings_t names = partition_names(arena, logical, plan->table, &partitions);
    BCON_APPEND(report, "operation", BCON_UTF8(OPERATION_WORDS[op->kind]), "table",
                BCON_UTF8(table_title(arena, logical, plan->table)), "access",
                BCON_UTF8(ACCESS_WORDS[plan->access]), "covered",
                BCON_BOOL(plan->access == ACCESS_COVERED), "routing", BCON_UTF8(routing_word(plan)),
                "collections", BCON_ARRAY(list_of_strings(arena, &names)));
    if (plan->access == ACCESS_FETCH) {
        BSON_APPEND_UTF8(report, "then", logical);
    }
    BSON_APPEND_UTF8(report, "reason", plan->reason);
    const collection_set_t collections = {
        .table = plan->table, .names = names, .partitions = partitions, .collated = plan->collated};
    explain_add(report, "groups", groups_words(arena, op, plan, &collections));
    explain_add(report, "warning", warning(arena, op, plan, periods, names.count));
    explain_add(report, "advice", advice(arena, input, op, plan));
}

const char *read_plan_summary(arena_t *arena, const char *logical, const operation_t *op,
                              const read_plan_t *plan, const periods_t *periods)
{
    const partitions_t partitions = read_plan_partitions(arena, plan, periods);
    return arena_printf(
        arena, "%s on %s: %s%s%s: %s", OPERATION_WORDS[op->kind], logical,
        partition_name(arena, logical, plan->table, partitions.items[0]),
        partitions.count > 1 ? arena_printf(arena, " and %zu more", partitions.count - 1) : "",
        plan->access == ACCESS_FETCH ? ", then the log" : "", plan->reason);
}
