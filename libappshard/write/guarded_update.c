#include "write/guarded_update.h"

#include "catalog/catalog.h"
#include "catalog/restart.h"
#include "layout/order.h"
#include "plan/cover.h"
#include "plan/update_effect.h"
#include "read/route.h"
#include "read/stream.h"
#include "write/move.h"
#include "write/predict.h"
#include "write/transaction.h"

#define GUARD_FIELD "_appshard_guard"

/* The hash is blind to collation, so it tells apart ids that a collation holds equal. With the
 * partition key fields in it, it also proves where the rows were; and with the sort's fields, that
 * the document is still the first. */
static const bson_t *guard_of(call_t *call, const change_t *change)
{
    arena_t *arena = &call->arena;
    strings_t paths = {0};
    if (change->places || operation_removes(change->op)) {
        paths = layout_partition_keys(arena, &call->catalog->layout);
    }
    DOC_EACH (field, doc_child(arena, change->op->opts, "sort")) {
        const char *path = bson_iter_key(&field);
        if (path[0] != '\0' && !strpbrk(path, "$.")) {
            strings_add_once(arena, &paths, path);
        }
    }
    bson_t *fields = DOC(arena, "id", "$_id");
    VEC_EACH (i, paths) {
        BSON_APPEND_UTF8(fields, arena_printf(arena, "f%zu", i),
                         arena_printf(arena, "$%s", paths.items[i]));
    }
    return DOC(arena, "$toHashedIndexKey", BCON_DOCUMENT(fields));
}

change_t change_describe(call_t *call, const operation_t *op, const bson_t *command_opts)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = &call->catalog->layout;
    bson_t *read_opts =
        doc_only(arena, op->opts, NAMES("collation", "let", "comment", "maxTimeMS"));
    doc_append_only(read_opts, command_opts, NAMES("let", "comment", "maxTimeMS"));
    change_t change = {.op = op,
                       .command_opts = command_opts,
                       .read_opts = read_opts,
                       .has_rows = layout_has_query_tables(layout)};
    if (!operation_removes(op)) {
        const strings_t placing = layout_partition_keys(arena, layout);
        const strings_t moving = table_partition_key(arena, layout_log(layout));
        const strings_t copied = layout_copied_fields(arena, layout);
        change.places = update_touches(op->body, &placing);
        change.moves = update_touches(op->body, &moving);
        change.has_rows = update_touches(op->body, &copied);
    }
    change.guard = guard_of(call, &change);
    return change;
}

bson_t *pinned_find_options(call_t *call, const change_t *change)
{
    bson_t *projection = partition_key_projection(&call->arena, &call->catalog->layout);
    BSON_APPEND_DOCUMENT(projection, GUARD_FIELD, change->guard);
    bson_t *opts = DOC(&call->arena, "projection", BCON_DOCUMENT(projection));
    bson_concat(opts, change->read_opts);
    return opts;
}

typedef struct {
    const change_t *change;
    const char *collection;
    const docs_t *found; /* NULL until read from `ids` */
    const bson_t *ids;
    const destination_t *destination; /* of an upsert */
    const bson_value_t *id;
    size_t found_count;
    statement_result_t result;
} attempt_t;

/* mongos routes a write to one document only by exactly one equality on `_id`. */
static bool has_id_for_mongos(call_t *call, const bson_t *filter)
{
    const assignments_t seed = call->catalog->deployment == DEPLOYMENT_CLUSTER
                                   ? upsert_seed(&call->arena, filter)
                                   : (assignments_t){0};
    VEC_EACH (i, seed) {
        if (strcmp(seed.items[i].path, "_id") == 0) {
            return true;
        }
    }
    return false;
}

/* The caller's filter, to stand beside a pin. An id that it fixes may be spelled as mongos does not
 * take it, so there the pin's own serves. */
static const bson_t *filter_beside_pin(call_t *call, const change_t *change)
{
    const bson_t *filter = change->op->filter;
    return has_id_for_mongos(call, doc_only(&call->arena, filter, NAMES("_id")))
               ? doc_except(&call->arena, filter, NAMES("_id"))
               : filter;
}

/* A filter that chooses by chance has had its one draw. */
static const bson_t *still_matching(call_t *call, const change_t *change, const bson_t *pin)
{
    return filter_and(&call->arena,
                      filter_is_random(change->op->filter) ? NULL : filter_beside_pin(call, change),
                      pin);
}

static const bson_t *pin_of(call_t *call, const change_t *change, const docs_t *found)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    list_t guards = list_new(arena);
    VEC_EACH (i, *found) {
        const bson_value_t values[] = {doc_value(found->items[i], "_id"),
                                       doc_value(found->items[i], GUARD_FIELD)};
        list_add_value(&ids, &values[0]);
        list_add_value(&guards, &values[1]);
    }
    bson_t *pin = found->count == 1 ? doc_only(arena, found->items[0], NAMES("_id"))
                                    : DOC(arena, "_id", "{", "$in", BCON_ARRAY(ids.doc), "}");
    if (!filter_is_random(change->op->filter) &&
        has_id_for_mongos(call, filter_beside_pin(call, change))) {
        bson_reinit(pin);
    }
    BCON_APPEND(pin, "$expr", "{", "$in", "[", BCON_DOCUMENT(change->guard), BCON_ARRAY(guards.doc),
                "]", "}");
    return pin;
}

/* Without a transaction even a write that failed may have changed some documents. */
static bool follow_up(call_t *call, dirty_docs_t *dirty, bool moves, bool has_rows)
{
    if (call_failed(call) && call_in_transaction(call)) {
        return false;
    }
    const failure_t failure = call_take_failure(call);
    bool ok = true;
    if (failure.error.domain == MONGOC_ERROR_SERVER_SELECTION) {
        backlog_add(call, dirty);
    } else {
        /* A switch has put each document in its place itself. */
        const catalog_t *planned = call->catalog;
        ok = (!moves || move_misplaced(call, dirty) || switchover_retry(call, planned)) &&
             (!has_rows || query_rows_sync(call, dirty));
    }
    /* A failure outside the session leaves it open, and the log's change could be committed alone.
     */
    if (!ok && call->in_callers_transaction &&
        (call->failure.error.domain == APPSHARD_ERROR_DOMAIN || call_server_code(call) != 0)) {
        (void)transaction_abort_on_server(call);
    }
    return failure.error.domain ? call_restore_failure(call, failure) : ok;
}

static bool read_again(call_t *call, const attempt_t *attempt, docs_t *found)
{
    arena_t *arena = &call->arena;
    VEC(bson_value_t) wanted = {0};
    DOC_EACH (id, attempt->ids) {
        VEC_PUSH(arena, wanted, iter_value(&id));
    }
    if (wanted.count == 0) {
        return true;
    }
    qsort(wanted.items, wanted.count, sizeof(bson_value_t), value_compare_untyped);
    const bson_t *by_ids = DOC(arena, "_id", "{", "$in", BCON_ARRAY(attempt->ids), "}");
    const collection_set_t collections =
        collection_set_of_one(&call->arena, layout_log(&call->catalog->layout), attempt->collection,
                              still_matching(call, attempt->change, by_ids));
    docs_t docs = {0};
    if (!stream_collect(call, &collections, pinned_find_options(call, attempt->change), false,
                        &docs)) {
        return false;
    }
    VEC_EACH (i, docs) { /* a collation may have matched more ids than were named */
        const bson_value_t id = doc_value(docs.items[i], "_id");
        if (bsearch(&id, wanted.items, wanted.count, sizeof(bson_value_t), value_compare_untyped)) {
            VEC_PUSH(arena, *found, docs.items[i]);
        }
    }
    return true;
}

static bool change_found(call_t *call, void *context)
{
    attempt_t *attempt = context;
    const change_t *change = attempt->change;
    docs_t found = attempt->found ? *attempt->found : (docs_t){0};
    attempt->result = (statement_result_t){0};
    if (!attempt->found && !read_again(call, attempt, &found)) {
        return false;
    }
    attempt->found_count = found.count;
    if (found.count == 0) {
        return catalog_confirm(call);
    }
    const statement_t statement = {.op = change->op,
                                   .command_opts = change->command_opts,
                                   .collection = attempt->collection,
                                   .filter =
                                       still_matching(call, change, pin_of(call, change, &found)),
                                   .by_id = true};
    if (statement_send(call, &statement, &attempt->result) && attempt->result.matched == 0) {
        return catalog_confirm(call);
    }
    dirty_docs_t dirty = {0};
    VEC_EACH (i, found) {
        const dirty_doc_t dirty_doc = {doc_value(found.items[i], "_id"), attempt->collection,
                                       found.items[i], false};
        VEC_PUSH(&call->arena, dirty, dirty_doc);
    }
    return follow_up(call, &dirty, change->moves, change->has_rows);
}

/* No id is a regular expression. An empty `$in` would let the server simplify away the equalities
 * that an upsert starts from. So would mongos its id, beside a filter that is never true. */
static const bson_t *matching_none(call_t *call, const attempt_t *attempt, bool upserts)
{
    arena_t *arena = &call->arena;
    const bool on_cluster = call->catalog->deployment == DEPLOYMENT_CLUSTER;
    const bson_t *filter =
        filter_and(arena, upserts || !on_cluster ? filter_beside_pin(call, attempt->change) : NULL,
                   DOC(arena, "_id", "{", "$type", "regex", "}"));
    if (!on_cluster || has_id_for_mongos(call, filter)) {
        return filter;
    }
    bson_t *equality = arena_doc(arena);
    BSON_APPEND_VALUE(equality, "$eq", attempt->id);
    return filter_and(arena, filter, DOC(arena, "_id", BCON_DOCUMENT(equality)));
}

static bool change_none(call_t *call, void *context)
{
    attempt_t *attempt = context;
    const change_t *change = attempt->change;
    const bool upserts = doc_flag(change->op->opts, "upsert");
    /* Between a switch's rename and its fence, an upsert would make the collection again. The
     * server takes no pin on findAndModify, whose document the switch then rescues. */
    const bool needs_pin = upserts && change->op->kind == OP_UPDATE && call->catalog->resharding &&
                           !call_in_transaction(call);
    const statement_t statement = {.op = change->op,
                                   .command_opts = change->command_opts,
                                   .collection = attempt->collection,
                                   .filter = matching_none(call, attempt, upserts),
                                   .upsert = upserts,
                                   .by_id = true,
                                   .pin = needs_pin ? attempt->destination : NULL};
    attempt->result = (statement_result_t){0};
    if (!statement_send(call, &statement, &attempt->result) ||
        attempt->result.upserted_id.value_type == BSON_TYPE_EOD) {
        if (upserts && call_tolerate(call, SERVER_SHARD_KEY_NOT_FOUND)) {
            return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                             "a cluster cannot route this upsert, as when its filter can never be "
                             "true; insert the document instead");
        }
        return !call_failed(call);
    }
    dirty_docs_t dirty = {0};
    const dirty_doc_t dirty_doc = {attempt->result.upserted_id, attempt->collection, NULL, false};
    VEC_PUSH(&call->arena, dirty, dirty_doc);
    return follow_up(call, &dirty, table_is_split(layout_log(&call->catalog->layout)), true);
}

static bool run(call_t *call, bool (*body)(call_t *, void *), bool in_steps, attempt_t *attempt,
                statement_result_t *result)
{
    const bool ok = in_steps ? transact(call, body, attempt) : body(call, attempt);
    if (ok || !can_transact(call)) {
        attempt->result.matched += result->matched;
        attempt->result.modified += result->modified;
        *result = attempt->result;
    }
    result->in_doubt = attempt->result.in_doubt;
    return ok;
}

bool pinned_apply(call_t *call, const change_t *change, const char *collection, const docs_t *found,
                  statement_result_t *result)
{
    attempt_t attempt = {.change = change, .collection = collection, .found = found};
    return run(call, change_found, change->moves || change->has_rows, &attempt, result);
}

bool pinned_apply_to_ids(call_t *call, const change_t *change, const char *collection,
                         const bson_t *ids, size_t *found, statement_result_t *result)
{
    attempt_t attempt = {.change = change, .collection = collection, .ids = ids};
    const bool ok = run(call, change_found,
                        change->moves || change->has_rows || operation_removes(change->op) ||
                            call->catalog->resharding,
                        &attempt, result);
    *found = attempt.found_count;
    return ok;
}

bool pinned_apply_to_none(call_t *call, const change_t *change, const destination_t *destination,
                          const bson_value_t *id, statement_result_t *result)
{
    attempt_t attempt = {
        .change = change, .collection = destination->name, .destination = destination, .id = id};
    return run(call, change_none, doc_flag(change->op->opts, "upsert"), &attempt, result);
}
