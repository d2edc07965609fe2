#include "read/count_distinct.h"

#include "catalog/cache.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "read/resolve.h"
#include "server/commands.h"

/* Repeats are removed whenever the values have grown by this much, which keeps them far from the
 * size limit of a command. */
enum { DEDUPLICATE_EVERY_BYTES = 2 << 20, MAX_VALUES_BYTES = (16 << 20) - 4096 };

bson_t *count_distinct_command(call_t *call, const operation_t *op, const char *name,
                               const bson_t *filter)
{
    bson_t *command = arena_doc(&call->arena);
    BSON_APPEND_UTF8(command, op->kind == OP_COUNT ? "count" : "distinct", name);
    if (filter) {
        BSON_APPEND_DOCUMENT(command, "query", filter);
    }
    doc_append_all(command, op->opts);
    return command;
}

static bool may_lack_field(const collection_set_t *collections, size_t index, const char *path)
{
    partition_t of_missing;
    return collections->partitions.count == 0 ||
           !table_is_divided_only_by(collections->table, path) ||
           !place_stored(collections->table, NULL, &of_missing, NULL) ||
           collections->partitions.items[index].bucket == of_missing.bucket;
}

/* When `distinct` reads an index, it reports a missing field as null. A plain collection lacks the
 * layout's indexes and would not. So where one of them has the key, the filter asks for the key. */
static const bson_t *without_missing_key(call_t *call, const operation_t *op,
                                         const collection_set_t *collections, size_t index)
{
    arena_t *arena = &call->arena;
    const char *key = doc_string(op->opts, "key");
    if (op->kind != OP_DISTINCT || !key || !may_lack_field(collections, index, key)) {
        return collections->filter;
    }
    const docs_t indexes = table_indexes(arena, collections->table);
    VEC_EACH (i, indexes) {
        bson_iter_t field;
        if (bson_iter_init_find(&field, indexes.items[i], key)) {
            const bson_t *exists = DOC(arena, BCON_UTF8(key), "{", "$exists", BCON_BOOL(true), "}");
            return filter_and(arena, collections->filter, exists);
        }
    }
    return collections->filter;
}

static status_t ask_collection(call_t *call, const operation_t *op,
                               const collection_set_t *collections, size_t index,
                               const bson_t **reply)
{
    const char *name = collections->names.items[index];
    return run_read_command(
        call,
        count_distinct_command(call, op, name, without_missing_key(call, op, collections, index)),
        reply);
}

static status_t count_all(call_t *call, const operation_t *op, const collection_set_t *collections,
                          const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const int64_t skip = doc_int(op->opts, "skip");
    /* The server takes a negative limit as its absolute value. */
    const int64_t limit = imaxabs(BSON_MAX(doc_int(op->opts, "limit"), -INT64_MAX));
    operation_t unlimited = *op;
    unlimited.opts = doc_except(arena, op->opts, NAMES("skip", "limit"));
    /* The counts below leave skip and limit out, so the server validates those here. */
    if (doc_has_any(op->opts, NAMES("skip", "limit"))) {
        TRY(ask_collection(call, op, collections, 0, NULL));
    }
    int64_t total = 0;
    for (size_t i = 0; i < collections->names.count && (limit == 0 || total - skip < limit); i++) {
        const arena_t mark = *arena;
        const bson_t *part;
        TRY(ask_collection(call, &unlimited, collections, i, &part));
        total += doc_int(part, "n");
        arena_rewind(arena, &mark);
    }
    total = BSON_MAX(total - skip, 0);
    if (limit > 0) {
        total = BSON_MIN(total, limit);
    }
    bson_t *summed = arena_doc(arena);
    doc_append_count(summed, "n", total);
    BSON_APPEND_DOUBLE(summed, "ok", 1);
    *reply = summed;
    return STATUS_OK;
}

/* The server removes the repeats, because only it knows which values a collation holds equal. */
static status_t deduplicate(call_t *call, const operation_t *op, list_t *values)
{
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    const bson_t *set =
        DOC(arena, "$setUnion", "[", "{", "$literal", BCON_ARRAY(values->doc), "}", "]");
    bson_t *command =
        DOC(arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{", "$documents", "[", "{",
            "values", BCON_DOCUMENT(set), "}", "]", "}", "]", "cursor", "{", "}");
    const bson_t *collation_source =
        doc_has(op->opts, "collation.locale") ? op->opts : catalog_record(call)->schema.options;
    doc_append_only(command, collation_source, NAMES("collation"));
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    list_clear(values);
    list_add_all(values, doc_child(arena, reply, "cursor.firstBatch.0.values"));
    arena_rewind(arena, &mark);
    return STATUS_OK;
}

static status_t distinct_of_all(call_t *call, const operation_t *op,
                                const collection_set_t *collections, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    list_t values = list_new(arena);
    uint32_t deduplicated_bytes = 0;
    const bool may_repeat =
        collections->collated ||
        !table_is_divided_only_by(collections->table, doc_string(op->opts, "key"));
    VEC_EACH (i, collections->names) {
        const arena_t mark = *arena;
        const bson_t *part;
        TRY(ask_collection(call, op, collections, i, &part));
        list_add_all(&values, doc_child(arena, part, "values"));
        arena_rewind(arena, &mark);
        const bool is_last = i + 1 == collections->names.count;
        if (may_repeat &&
            (is_last || values.doc->len > deduplicated_bytes + DEDUPLICATE_EVERY_BYTES)) {
            TRY(deduplicate(call, op, &values));
            deduplicated_bytes = values.doc->len;
        }
        if (values.doc->len > MAX_VALUES_BYTES) {
            return status_refusal(
                call, APPSHARD_ERROR_LIMIT,
                "the distinct values are over the 16 MB that a reply holds; use $group");
        }
    }
    *reply = DOC(arena, "values", BCON_ARRAY(values.doc), "ok", BCON_DOUBLE(1));
    return STATUS_OK;
}

static status_t check_cluster_can_run(call_t *call, const operation_t *op, const table_t *table)
{
    if (op->kind == OP_DISTINCT && call_in_transaction(call) && cluster_placement_is_on(call) &&
        !cluster_placement_obstacle(call, table)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "a cluster cannot run distinct on a sharded collection inside a "
                              "transaction; use $group, or read outside it");
    }
    return STATUS_OK;
}

static status_t ask_all(call_t *call, const operation_t *op, const collection_set_t *collections,
                        const bson_t **reply)
{
    if (collections->names.count == 1) {
        return ask_collection(call, op, collections, 0, reply);
    }
    if (op->kind == OP_COUNT) {
        return count_all(call, op, collections, reply);
    }
    return distinct_of_all(call, op, collections, reply);
}

static status_t answer_from(call_t *call, const operation_t *op, collection_set_t collections,
                            const bson_t **reply)
{

    TRY(inventory_narrow_if_wide(call, &collections));
    TRY(ask_all(call, op, &collections, reply));
    return catalog_confirm(call, NULL, doc_int(*reply, "n") > 0 || doc_has(*reply, "values.0"));
}

status_t count_distinct_run(call_t *call, const operation_t *op, const bson_t **reply)
{
    read_plan_t plan;
    TRY(route_name_hint(call, &op));
    TRY(route_plan(call, op, &plan));
    collection_set_t collections;
    TRY(resolve_collections(call, op, &plan, &collections));
    TRY(check_cluster_can_run(call, op, collections.table));
    bool is_stale;
    do {
        TRY(answer_from(call, op, collections, reply));
        TRY(resolve_recheck(call, doc_int(*reply, "n"), &collections, &is_stale));
    } while (is_stale);
    return STATUS_OK;
}
