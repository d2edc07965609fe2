#include "config/config.h"
#include "config/load.h"
#include "config/lookup.h"
#include "input/json_text.h"
#include "layout/names.h"
#include "layout/order.h"
#include "plan/explain.h"
#include "plan/parse.h"
#include "plan/read_request.h"
#include "plan/update_effect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A document made of a filter's plain equalities lies in a cell that the filter reaches. */
static void check_reach(scratch_t *scratch, const table_t *table, const bson_t *filter)
{
    bson_t *equalities = scratch_doc(scratch);
    DOC_EACH (field, filter) {
        const bson_value_t value = iter_value(&field);
        if (value_is_orderable(&value) && !strpbrk(bson_iter_key(&field), "$.") &&
            !bson_has_field(equalities, bson_iter_key(&field))) {
            doc_append_iter(equalities, &field);
        }
    }
    cell_t cell;
    const reach_t reach = reach_of(scratch, table, equalities, false);
    BSON_ASSERT(place_stored(table, equalities, &cell, NULL));
    BSON_ASSERT(bitset_next(&reach.buckets, cell.bucket) == cell.bucket &&
                bitset_next(&reach.values, cell.value) == cell.value);
}

static void plan(scratch_t *scratch, const layout_t *layout, const operation_t *op,
                 bool in_transaction)
{
    static int32_t days[] = {PERIOD_UNDATED, 0, 1};
    const periods_t periods = {days, 3, 3};
    const subject_t subject = {layout, layout_log(layout), false};
    plan_t made;
    if (op->kind == OP_INSERT || !plan_make(scratch, &subject, op, &made, NULL)) {
        return;
    }
    check_reach(scratch, made.table, made.filter);
    plan_report(scratch, "c", &subject, op, &made, &periods, scratch_doc(scratch));
    scope_t scope = {
        .table = made.table, .cells = plan_cells(scratch, &made, &periods), .filter = made.filter};
    scope.names = cell_names(scratch, "c", made.table, &scope.cells);
    request_t request;
    const strings_t paths = layout_placing_paths(scratch, layout);
    if (op->kind <= OP_AGGREGATE) {
        (void)request_make(scratch, op, &scope, (circumstances_t){.in_transaction = in_transaction},
                           &request, NULL);
    } else if (op->body && update_touches(op->body, &paths)) {
        assignments_t assignments = upsert_seed(scratch, op->filter);
        (void)seed_stages(scratch, &assignments);
        (void)update_assignments(scratch, op->body, &paths, true, &assignments);
        (void)update_preview(scratch, op->body, &paths, true);
    }
}

/* The input is a command as JSON, on one of the layouts of the golden plans. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static config_t config;
    BSON_ASSERT(config.path || config_load(&config, "tests/data/plans.ini", NULL));
    bson_t command;
    bson_error_t error;
    if (!json_text_parse((const char *)data, size, &command, &error)) {
        return 0;
    }
    scratch_t scratch = {0};
    parsed_command_t parsed;
    const char *name = doc_string(&command, doc_first_key(&command));
    const layout_t *layout = name ? config_lookup(&config, "d", name).layout : NULL;
    const bool understood = command_parse(&scratch, &command, &parsed);
    for (size_t i = 0; understood && i < parsed.ops.count; i++) {
        plan(&scratch, layout ? layout : &config.layouts.items[size % config.layouts.count],
             &parsed.ops.items[i], size % 2 == 0);
    }
    scratch_free(&scratch);
    bson_destroy(&command);
    return 0;
}
