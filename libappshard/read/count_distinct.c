#include "read/count_distinct.h"

#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "read/route.h"
#include "server/commands.h"

enum { FOLD_AT_BYTES = 2 << 20 };

bson_t *count_distinct_command(call_t *call, const operation_t *op, const char *name,
                               const bson_t *filter)
{
    bson_t *command =
        DOC(&call->arena, op->kind == OP_COUNT ? "count" : "distinct", BCON_UTF8(name));
    if (filter) {
        BSON_APPEND_DOCUMENT(command, "query", filter);
    }
    doc_append_all(command, op->opts);
    return command;
}

/* The first collection sees the call as written, so that the server judges its options. */
static bool count(call_t *call, const operation_t *op, const collection_set_t *collections,
                  const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const int64_t skip = doc_int(op->opts, "skip");
    const int64_t limit = imaxabs(BSON_MAX(doc_int(op->opts, "limit"), -INT64_MAX));
    operation_t whole = *op;
    whole.opts = doc_except(arena, op->opts, NAMES("skip", "limit"));
    if (whole.opts->len != op->opts->len &&
        !run_read_command(
            call,
            count_distinct_command(call, op, collections->names.items[0], collections->filter),
            reply)) {
        return false;
    }
    int64_t total = 0;
    for (size_t i = 0; i < collections->names.count && (limit == 0 || total - skip < limit); i++) {
        const arena_t mark = *arena;
        if (!run_read_command(call,
                              count_distinct_command(call, &whole, collections->names.items[i],
                                                     collections->filter),
                              reply)) {
            return false;
        }
        total += doc_int(*reply, "n");
        arena_rewind(arena, &mark);
    }
    total = BSON_MAX(total - skip, 0);
    bson_t *summed = arena_doc(arena);
    doc_append_count(summed, "n", limit > 0 ? BSON_MIN(total, limit) : total);
    BSON_APPEND_DOUBLE(summed, "ok", 1);
    *reply = summed;
    return true;
}

/* Only the server knows which values are equal, under a collation or without. */
static bool fold(call_t *call, const operation_t *op, list_t *values)
{
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    bson_t *command =
        DOC(arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{", "$documents", "[", "{",
            "values", "{", "$setUnion", "[", "{", "$literal", BCON_ARRAY(values->doc), "}", "]",
            "}", "}", "]", "}", "]", "cursor", "{", "}");
    doc_append_only(command,
                    doc_has(op->opts, "collation.locale") ? op->opts : call->catalog->options,
                    NAMES("collation"));
    const bson_t *reply;
    if (!run_internal_command(call, call->target.database, command, &reply)) {
        return false;
    }
    bson_reinit(values->doc);
    values->count = 0;
    list_add_all(values, doc_child(arena, reply, "cursor.firstBatch.0.values"));
    arena_rewind(arena, &mark);
    return true;
}

static bool distinct(call_t *call, const operation_t *op, const collection_set_t *collections,
                     const bson_t **reply)
{
    arena_t *arena = &call->arena;
    list_t values = list_new(arena);
    uint32_t folded_bytes = 0;
    VEC_EACH (i, collections->names) {
        const arena_t mark = *arena;
        if (!run_read_command(
                call,
                count_distinct_command(call, op, collections->names.items[i], collections->filter),
                reply)) {
            return false;
        }
        list_add_all(&values, doc_child(arena, *reply, "values"));
        arena_rewind(arena, &mark);
        if (values.doc->len > folded_bytes + FOLD_AT_BYTES || i + 1 == collections->names.count) {
            if (!fold(call, op, &values)) {
                return false;
            }
            folded_bytes = values.doc->len;
        }
    }
    *reply = DOC(arena, "values", BCON_ARRAY(values.doc), "ok", BCON_DOUBLE(1));
    return true;
}

/* Read from an index, a missing field counts as null. The layout's own must not add that value. */
static const bson_t *without_missing(call_t *call, const operation_t *op,
                                     const collection_set_t *collections)
{
    const char *key = doc_string(op->opts, "key");
    const docs_t indexes = table_indexes(&call->arena, &call->catalog->layout, collections->table);
    bson_iter_t field;
    for (size_t i = 0; op->kind == OP_DISTINCT && key && i < indexes.count; i++) {
        if (bson_iter_init_find(&field, indexes.items[i], key)) {
            return filter_and(
                &call->arena, collections->filter,
                DOC(&call->arena, BCON_UTF8(key), "{", "$exists", BCON_BOOL(true), "}"));
        }
    }
    return collections->filter;
}

bool count_distinct_run(call_t *call, const operation_t *op, const bson_t **reply)
{
    read_plan_t plan;
    collection_set_t collections;
    if (!route_plan(call, op, &plan) || !route_collections(call, op, &plan, &collections)) {
        return false;
    }
    if (op->kind == OP_DISTINCT && call_in_transaction(call) && cluster_placement_is_on(call) &&
        !cluster_placement_obstacle(call, collections.table)) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "a cluster cannot run distinct on a sharded collection inside a "
                         "transaction; use $group, or read outside it");
    }
    const bool in_one = collections.names.count == 1;
    collections.filter = without_missing(call, op, &collections);
    if (!inventory_narrow_if_wide(call, &collections)) {
        return false;
    }
    const bool ok =
        collections.names.count == 1
            ? run_read_command(
                  call,
                  count_distinct_command(call, op, collections.names.items[0], collections.filter),
                  reply)
            : (op->kind == OP_COUNT ? count : distinct)(call, op, &collections, reply);
    const bool found = ok && (doc_int(*reply, "n") > 0 || doc_has(*reply, "values.0"));
    return ok && ((found && in_one) || catalog_confirm(call));
}
