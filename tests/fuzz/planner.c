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

/* A document made of a filter's plain equalities lies in a partition that the filter reaches. */
static void check_reach(arena_t *arena, const table_t *table, const bson_t *filter)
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

static void plan(arena_t *arena, const layout_t *layout, const operation_t *op, bool in_transaction)
{
    static int32_t days[] = {PERIOD_UNDATED, 0, 1};
    const periods_t periods = {days, 3, 3};
    const plan_input_t input = {layout, layout_log(layout), false};
    read_plan_t made;
    if (op->kind == OP_INSERT || !read_plan_make(arena, &input, op, &made, NULL)) {
        return;
    }
    check_reach(arena, made.table, made.filter);
    plan_report(arena, "c", &input, op, &made, &periods, arena_doc(arena));
    collection_set_t collections = {.table = made.table,
                                    .partitions = read_plan_partitions(arena, &made, &periods),
                                    .filter = made.filter};
    collections.names = partition_names(arena, "c", made.table, &collections.partitions);
    read_request_t request;
    const strings_t paths = layout_partition_keys(arena, layout);
    if (op->kind <= OP_AGGREGATE) {
        (void)request_make(arena, op, &collections,
                           (request_flags_t){.in_transaction = in_transaction}, &request, NULL);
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
    BSON_ASSERT(config.path || config_load(&config, "tests/data/plans.ini", NULL));
    bson_t command;
    bson_error_t error;
    if (!json_text_parse((const char *)data, size, &command, &error)) {
        return 0;
    }
    arena_t arena = {0};
    parsed_command_t parsed;
    const char *name = doc_string(&command, doc_first_key(&command));
    const layout_t *layout = name ? config_lookup(&config, "d", name).layout : NULL;
    const bool understood = command_parse(&arena, &command, &parsed);
    for (size_t i = 0; understood && i < parsed.ops.count; i++) {
        plan(&arena, layout ? layout : &config.layouts.items[size % config.layouts.count],
             &parsed.ops.items[i], size % 2 == 0);
    }
    arena_free(&arena);
    bson_destroy(&command);
    return 0;
}
