#include "read/count_distinct.h"

#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "read/route.h"
#include "server/commands.h"

enum { FOLD_AT_BYTES = 2 << 20 };

bson_t *tally_command(call_t *call, const operation_t *op, const char *name, const bson_t *filter)
{
    bson_t *command =
        DOC(&call->scratch, op->kind == OP_COUNT ? "count" : "distinct", BCON_UTF8(name));
    if (filter) {
        BSON_APPEND_DOCUMENT(command, "query", filter);
    }
    doc_append_all(command, op->opts);
    return command;
}

/* The first collection sees the call as written, so that the server judges its options. */
static bool count(call_t *call, const operation_t *op, const scope_t *scope, const bson_t **reply)
{
    scratch_t *scratch = &call->scratch;
    const int64_t skip = doc_int(op->opts, "skip");
    const int64_t limit = imaxabs(BSON_MAX(doc_int(op->opts, "limit"), -INT64_MAX));
    operation_t whole = *op;
    whole.opts = doc_except(scratch, op->opts, NAMES("skip", "limit"));
    if (whole.opts->len != op->opts->len &&
        !wire_read(call, tally_command(call, op, scope->names.items[0], scope->filter), reply)) {
        return false;
    }
    int64_t total = 0;
    for (size_t i = 0; i < scope->names.count && (limit == 0 || total - skip < limit); i++) {
        const scratch_t mark = *scratch;
        if (!wire_read(call, tally_command(call, &whole, scope->names.items[i], scope->filter),
                       reply)) {
            return false;
        }
        total += doc_int(*reply, "n");
        scratch_rewind(scratch, &mark);
    }
    total = BSON_MAX(total - skip, 0);
    bson_t *summed = scratch_doc(scratch);
    doc_append_count(summed, "n", limit > 0 ? BSON_MIN(total, limit) : total);
    BSON_APPEND_DOUBLE(summed, "ok", 1);
    *reply = summed;
    return true;
}

/* Only the server knows which values are equal, under a collation or without. */
static bool fold(call_t *call, const operation_t *op, list_t *values)
{
    scratch_t *scratch = &call->scratch;
    const scratch_t mark = *scratch;
    bson_t *command =
        DOC(scratch, "aggregate", BCON_INT32(1), "pipeline", "[", "{", "$documents", "[", "{",
            "values", "{", "$setUnion", "[", "{", "$literal", BCON_ARRAY(values->doc), "}", "]",
            "}", "}", "]", "}", "]", "cursor", "{", "}");
    doc_append_only(command,
                    doc_has(op->opts, "collation.locale") ? op->opts : call->catalog->options,
                    NAMES("collation"));
    const bson_t *reply;
    if (!wire_own_read(call, call->target.database, command, &reply)) {
        return false;
    }
    bson_reinit(values->doc);
    values->count = 0;
    list_add_all(values, doc_child(scratch, reply, "cursor.firstBatch.0.values"));
    scratch_rewind(scratch, &mark);
    return true;
}

static bool distinct(call_t *call, const operation_t *op, const scope_t *scope,
                     const bson_t **reply)
{
    scratch_t *scratch = &call->scratch;
    list_t values = list_new(scratch);
    uint32_t folded_bytes = 0;
    VEC_EACH (i, scope->names) {
        const scratch_t mark = *scratch;
        if (!wire_read(call, tally_command(call, op, scope->names.items[i], scope->filter),
                       reply)) {
            return false;
        }
        list_add_all(&values, doc_child(scratch, *reply, "values"));
        scratch_rewind(scratch, &mark);
        if (values.doc->len > folded_bytes + FOLD_AT_BYTES || i + 1 == scope->names.count) {
            if (!fold(call, op, &values)) {
                return false;
            }
            folded_bytes = values.doc->len;
        }
    }
    *reply = DOC(scratch, "values", BCON_ARRAY(values.doc), "ok", BCON_DOUBLE(1));
    return true;
}

/* Read from an index, a missing field counts as null. The layout's own must not add that value. */
static const bson_t *without_missing(call_t *call, const operation_t *op, const scope_t *scope)
{
    const char *key = doc_string(op->opts, "key");
    const docs_t indexes = table_indexes(&call->scratch, &call->catalog->layout, scope->table);
    bson_iter_t field;
    for (size_t i = 0; op->kind == OP_DISTINCT && key && i < indexes.count; i++) {
        if (bson_iter_init_find(&field, indexes.items[i], key)) {
            return filter_and(
                &call->scratch, scope->filter,
                DOC(&call->scratch, BCON_UTF8(key), "{", "$exists", BCON_BOOL(true), "}"));
        }
    }
    return scope->filter;
}

bool tally(call_t *call, const operation_t *op, const bson_t **reply)
{
    plan_t plan;
    scope_t scope;
    if (!route_plan(call, op, &plan) || !route_scope(call, op, &plan, &scope)) {
        return false;
    }
    if (op->kind == OP_DISTINCT && call_in_transaction(call) && spread_is_on(call) &&
        !spread_obstacle(call, scope.table)) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "a cluster cannot run distinct on a sharded collection inside a "
                         "transaction; use $group, or read outside it");
    }
    const bool in_one = scope.names.count == 1;
    scope.filter = without_missing(call, op, &scope);
    if (!inventory_narrow_if_wide(call, &scope)) {
        return false;
    }
    const bool ok =
        scope.names.count == 1
            ? wire_read(call, tally_command(call, op, scope.names.items[0], scope.filter), reply)
            : (op->kind == OP_COUNT ? count : distinct)(call, op, &scope, reply);
    const bool found = ok && (doc_int(*reply, "n") > 0 || doc_has(*reply, "values.0"));
    return ok && ((found && in_one) || catalog_confirm(call));
}
