/* Fuzzes all that is worked out for a command without I/O: its plan, its request and its effect. */
#include "config/config.h"
#include "config/load.h"
#include "config/lookup.h"
#include "input/json_text.h"
#include "layout/names.h"
#include "layout/order.h"
#include "plan/explain.h"
#include "plan/make_request.h"
#include "plan/parse.h"
#include "plan/update_effect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The plain equalities of a filter make a document that they match. Pruning by them must keep that
 * document's partition. */
static void check_pruning(arena_t *arena, const table_t *table, const bson_t *filter)
{
    bson_t *equalities = arena_doc(arena);
    DOC_EACH (field, filter) {
        const bson_value_t value = iter_value(&field);
        if (value_is_orderable(&value) && !strpbrk(bson_iter_key(&field), "$.") &&
            !bson_has_field(equalities, bson_iter_key(&field))) {
            doc_append_iter(equalities, &field);
        }
    }
    partition_t partition;
    const prune_result_t pruned = prune_table(arena, table, equalities, false);
    BSON_ASSERT(place_stored(table, equalities, &partition, NULL));
    BSON_ASSERT(bitset_next(&pruned.buckets, partition.bucket) == partition.bucket &&
                bitset_next(&pruned.values, partition.value) == partition.value);
}

static void plan_operation(arena_t *arena, const layout_t *layout, const operation_t *op,
                           bool in_transaction)
{
    static int32_t days[] = {PERIOD_UNDATED, 0, 1};
    const periods_t periods = {days, 3, 3};
    const plan_input_t input = {layout, layout_log(layout), false, true};
    read_plan_t plan;
    if (op->kind == OP_INSERT || !read_plan_make(arena, &input, op, &plan, NULL)) {
        return;
    }
    check_pruning(arena, plan.table, plan.filter);
    read_plan_report(arena, "c", &input, op, &plan, &periods, arena_doc(arena));
    collection_set_t collections = {.table = plan.table,
                                    .partitions = read_plan_partitions(arena, &plan, &periods),
                                    .filter = plan.filter};
    collections.names = partition_names(arena, "c", plan.table, &collections.partitions);
    read_request_t request;
    const strings_t paths = layout_partition_keys(arena, layout);
    if (op->kind <= OP_AGGREGATE) {
        (void)read_request_make(arena, op, &collections,
                                (request_flags_t){.in_transaction = in_transaction}, &request,
                                NULL);
    } else if (op->body && update_touches(op->body, &paths)) {
        assignments_t assignments = upsert_seed(arena, op->filter);
        (void)seed_stages(arena, &assignments);
        (void)update_assignments(arena, op->body, &paths, true, &assignments);
        (void)update_preview(arena, op->body, &paths, true);
    }
}

/* The input is a command as JSON, on one of the layouts of the golden plans. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static config_t config;
    if (!config.path) {
        BSON_ASSERT(config_load(&config, "tests/data/plans.ini", NULL));
    }
    bson_t command;
    bson_error_t error;
    if (!json_text_parse((const char *)data, size, &command, &error)) {
        return 0;
    }
    arena_t arena = {0};
    parsed_command_t parsed;
    const char *name = doc_string(&command, doc_first_key(&command));
    const layout_t *layout = name ? config_lookup(&config, "d", name).layout : NULL;
    if (!layout) {
        layout = &config.layouts.items[size % config.layouts.count];
    }
    const bool understood = command_parse(&arena, &command, &parsed);
    for (size_t i = 0; understood && i < parsed.ops.count; i++) {
        plan_operation(&arena, layout, &parsed.ops.items[i], size % 2 == 0);
    }
    arena_free(&arena);
    bson_destroy(&command);
    return 0;
}
