#include "plan/explain.h"

#include "base/doc.h"
#include "layout/names.h"

static const char *const OPERATION_WORDS[] = {"find",   "aggregate", "count",  "distinct",
                                              "insert", "update",    "delete", "findAndModify"};
static const char *const ACCESS_WORDS[] = {"whole", "covered", "fetch"};

bool plan_scatters(const plan_t *plan)
{
    const table_t *table = plan->table;
    const reach_t *reach = &plan->reach;
    if (table_bucket_count(table) > 1) {
        return reach_has_every_bucket(table, reach);
    }
    const bool every_period = reach->undated && reach->last_period == INT32_MAX;
    return table_is_split(table) && !reach->keyed && every_period &&
           bitset_count(&reach->values) == table_value_count(table);
}

static const char *routing_word(const plan_t *plan)
{
    if (!table_is_split(plan->table)) {
        return "unsplit";
    }
    return plan_scatters(plan) ? "scatter-gather" : "targeted";
}

static const char *key_advice(scratch_t *scratch, const table_t *table)
{
    if (table->key.count == 0) {
        return NULL;
    }
    return scratch_printf(scratch, "%s on \"%s\"",
                          table->method == METHOD_RANGES ? "an equality, $in or range"
                                                         : "an equality or $in",
                          table->key.items[0]);
}

/* What would send the call to fewer collections, or spare it the log; NULL if nothing would. */
static const char *advice(scratch_t *scratch, const subject_t *subject, const operation_t *op,
                          const plan_t *plan)
{
    if (plan->access == ACCESS_FETCH && op->kind < OP_INSERT) {
        return scratch_printf(scratch,
                              "use only the fields of query table %s, in the filter, the sort and "
                              "a projection, and the log is not read",
                              plan->table->name);
    }
    if (plan->reach.keyed || plan->access != ACCESS_WHOLE) {
        return NULL;
    }
    const char *ways = key_advice(scratch, subject->opened);
    for (size_t i = 1; table_is_log(subject->opened) && i < subject->layout->tables.count; i++) {
        const table_t *table = &subject->layout->tables.items[i];
        const char *way = reach_of(scratch, table, plan->filter, plan->collated).keyed
                              ? NULL
                              : key_advice(scratch, table);
        ways = ways && way ? scratch_printf(scratch, "%s, or %s", ways, way) : ways ? ways : way;
    }
    return ways ? scratch_printf(scratch, "to target it, give every branch of the filter %s%s",
                                 ways, plan->collated ? ", without a collation" : "")
                : NULL;
}

void plan_report(scratch_t *scratch, const char *logical, const subject_t *subject,
                 const operation_t *op, const plan_t *plan, const periods_t *periods,
                 bson_t *report)
{
    const cells_t cells = plan_cells(scratch, plan, periods);
    const strings_t names = cell_names(scratch, logical, plan->table, &cells);
    BCON_APPEND(report, "operation", BCON_UTF8(OPERATION_WORDS[op->kind]), "table",
                BCON_UTF8(table_title(scratch, logical, plan->table)), "access",
                BCON_UTF8(ACCESS_WORDS[plan->access]), "covered",
                BCON_BOOL(plan->access == ACCESS_COVERED), "routing", BCON_UTF8(routing_word(plan)),
                "collections", BCON_ARRAY(list_of_strings(scratch, &names)));
    if (plan->access == ACCESS_FETCH) {
        BSON_APPEND_UTF8(report, "then", logical);
    }
    BSON_APPEND_UTF8(report, "reason", plan->reason);
    const char *text = advice(scratch, subject, op, plan);
    if (text) {
        BSON_APPEND_UTF8(report, "advice", text);
    }
}

const char *plan_summary(scratch_t *scratch, const char *logical, const operation_t *op,
                         const plan_t *plan, const periods_t *periods)
{
    const cells_t cells = plan_cells(scratch, plan, periods);
    return scratch_printf(
        scratch, "%s on %s: %s%s%s: %s", OPERATION_WORDS[op->kind], logical,
        cell_name(scratch, logical, plan->table, cells.items[0]),
        cells.count > 1 ? scratch_printf(scratch, " and %zu more", cells.count - 1) : "",
        plan->access == ACCESS_FETCH ? ", then the log" : "", plan->reason);
}
