#include "write/change.h"

#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "layout/order.h"
#include "plan/update_effect.h"
#include "read/id_index.h"
#include "write/guard.h"
#include "write/statement.h"

/* The server compares each document's guard with all those of its statement. */
enum { MAX_DOCUMENTS_PER_CHANGE = 500, MAX_GUARD_BYTES_PER_CHANGE = 1 << 20 };

void changes_add(call_t *call, changes_t *changes, change_t change)
{
    VEC_PUSH(&call->arena, changes->list, change);
}

void changes_add_found(call_t *call, changes_t *changes, const modification_t *modification,
                       const id_lookups_t *matches)
{
    change_t *last = NULL;
    size_t bytes = 0;
    VEC_EACH (i, *matches) {
        const id_lookup_t *match = &matches->items[i];
        if (!match->doc) {
            continue;
        }
        if (!last || last->docs.count == MAX_DOCUMENTS_PER_CHANGE ||
            bytes > MAX_GUARD_BYTES_PER_CHANGE ||
            strcmp(last->destination.name, match->collection) != 0) {
            changes_add(call, changes,
                        (change_t){.kind = CHANGE_FOUND,
                                   .modification = modification,
                                   .destination.name = match->collection,
                                   .guard = modification->guard});
            last = &changes->list.items[changes->list.count - 1];
            bytes = 0;
        }
        VEC_PUSH(&call->arena, last->docs, match->doc);
        bytes += match->doc->len;
        last->may_move = last->may_move ||
                         (modification->plan.effects.may_move &&
                          predict_landing(call, modification->op, match->doc) != LANDS_IN_PLACE);
    }
}

/* ---- Upserts ----
 *
 * A plain collection searches and inserts in one command, and its index on `_id` sees every id.
 * Here the search is some round trips old, and each collection of a split log sees only its own
 * ids. So an upsert claims its id and its filter, and looks again while it holds them. */

static bool checks_id(const change_t *change)
{
    return change->kind == CHANGE_UPSERT && change->modification->plan.upsert.checks_id &&
           !change->prediction.id_is_generated && id_is_storable(&change->prediction.id);
}

status_t changes_claim_upserts(call_t *call, changes_t *changes)
{
    arena_t *arena = &call->arena;
    const bool ids_are_collated = catalog_plan_input(call).default_collation;
    claim_keys_t keys = {0};
    list_t ids = list_new(arena);
    VEC_EACH (i, changes->list) {
        const change_t *change = &changes->list.items[i];
        const modification_t *modification = change->modification;
        if (checks_id(change)) {
            assignment_t id = {"_id", change->prediction.id};
            claim_keys_add(arena, &keys, &(assignments_t){&id, 1, 1}, ids_are_collated);
            list_add_value(&ids, &id.value);
        }
        if (change->kind == CHANGE_UPSERT && modification->plan.upsert.locks_filter) {
            const assignments_t seed = upsert_seed(arena, modification->op->filter);
            claim_keys_add(arena, &keys, &seed, modification->search.collated);
        }
    }
    TRY(claims_take_keys(call, &keys, &changes->unit.claims));
    id_lookups_t holders = {0};
    TRY(ids.count > 0 ? locate_ids(call, catalog_log(call), &ids, &holders) : STATUS_OK);
    if (holders.count > 0 && changes->list.count > 1) {
        return status_overtaken(call);
    }
    destination_t *destination = &changes->list.items[0].destination;
    if (holders.count > 0 && strcmp(holders.items[0].collection, destination->name) != 0) {
        *destination = (destination_t){.name = holders.items[0].collection};
    }
    return STATUS_OK;
}

/* Makes the upsert store the id that was predicted for it. A pipeline gets it in a last stage,
 * because its own stages would see an id that came from the filter. */
static void impose_id(call_t *call, const bson_value_t *id, statement_t *statement)
{
    arena_t *arena = &call->arena;
    if (update_form(statement->op->body) != UPDATE_PIPELINE) {
        statement->filter = guard_none(call, statement->op, id, true);
        return;
    }
    list_t stages = list_new(arena);
    list_add_all(&stages, statement->op->body);
    list_add(&stages, DOC(arena, "$set", "{", "_id", BCON_OID(&id->value.v_oid), "}"));
    operation_t *op = arena_alloc(arena, sizeof *op);
    *op = *statement->op;
    op->body = stages.doc;
    statement->op = op;
}

/* ---- The unit's FIND ---- */

static void add_dirty_docs(call_t *call, unit_t *unit, const change_t *change)
{
    const write_effects_t *effects = &change->modification->plan.effects;
    dirty_doc_t dirty = {.log_collection = change->destination.name};
    if (change->kind == CHANGE_UPSERT) {
        dirty.id = change->prediction.id;
        VEC_PUSH(&call->arena, unit->rows.dirty, dirty);
        /* The prediction may be wrong where the server makes up a value. */
        unit->may_move |= table_is_partitioned(catalog_log(call));
    }
    if (change->kind != CHANGE_FOUND || (effects->changed_tables == 0 && !change->may_move)) {
        return;
    }
    unit->may_move |= change->may_move;
    dirty.unchanged_tables = ~effects->changed_tables;
    VEC_EACH (i, change->docs) {
        dirty.id = doc_value(change->docs.items[i], "_id");
        dirty.before = change->docs.items[i];
        /* Changes for one document share the pointer, and it must be listed once. */
        dirty_doc_t *earlier = NULL;
        for (size_t d = 0; !change->guard && d < unit->rows.dirty.count; d++) {
            earlier = unit->rows.dirty.items[d].before == dirty.before ? &unit->rows.dirty.items[d]
                                                                       : earlier;
        }
        if (earlier) {
            earlier->unchanged_tables &= dirty.unchanged_tables;
        } else {
            VEC_PUSH(&call->arena, unit->rows.dirty, dirty);
        }
    }
}

static status_t find_changes(call_t *call, unit_t *unit)
{
    changes_t *changes = unit->context;
    TRY(changes->find ? changes->find(call, changes) : STATUS_OK);
    unit->has_only_read = changes->list.count == 0;
    VEC_EACH (i, changes->list) {
        add_dirty_docs(call, unit, &changes->list.items[i]);
    }
    if (unit->rows.dirty.count == 0 || operation_removes(changes->list.items[0].modification->op)) {
        return STATUS_OK;
    }
    return rows_before_update(call, &unit->rows.dirty);
}

/* ---- The unit's WRITE ---- */

/* Before MongoDB 8.0, mongos cannot route a write of one document by an id that holds text, if the
 * write has a collation. It does send a write of many, which the guard keeps to that document. */
static status_t make_routable(call_t *call, const bson_t *found, statement_t *statement)
{
    const operation_t *op = statement->op;
    const bson_type_t id_type = doc_value(found, "_id").value_type;
    const bool id_may_hold_text = id_type == BSON_TYPE_UTF8 || id_type == BSON_TYPE_DOCUMENT;
    if (!id_may_hold_text || !doc_has_collation(op->opts) || operation_is_multi(op) ||
        call->catalog->server.is_8_or_later || !cluster_placement_is_on(call) ||
        cluster_placement_obstacle(call, catalog_log(call))) {
        return STATUS_OK;
    }
    if (op->kind == OP_FIND_AND_MODIFY ||
        (op->kind == OP_UPDATE && update_form(op->body) == UPDATE_REPLACEMENT)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "before MongoDB 8.0, a cluster cannot replace or find-and-modify a "
                              "document with a text id under a collation; find its _id first, and "
                              "write by that without the collation");
    }
    statement->as_many = true;
    return STATUS_OK;
}

static status_t statement_of(call_t *call, const change_t *change, statement_t *statement)
{
    const operation_t *op = change->modification->op;
    *statement = (statement_t){.op = op,
                               .destination = change->destination,
                               .filter = op->filter,
                               .upsert = change->upserts || change->kind == CHANGE_UPSERT,
                               .by_id = change->kind != CHANGE_AS_WRITTEN};
    if (change->kind == CHANGE_FOUND) {
        statement->filter = guard_unchanged(call, op, change->guard, &change->docs);
        return make_routable(call, change->docs.items[0], statement);
    }
    if (change->kind == CHANGE_NONE) {
        statement->filter =
            guard_none(call, op, &(bson_value_t){.value_type = BSON_TYPE_OID}, false);
    } else if (change->kind == CHANGE_UPSERT) {
        statement->filter = guard_none(call, op, &change->prediction.id, false);
        /* Without a transaction the id must be known beforehand: the intent names it, and a
         * document could not be moved safely afterwards. */
        if (change->prediction.id_is_generated && !call_in_transaction(call)) {
            impose_id(call, &change->prediction.id, statement);
        }
    }
    return STATUS_OK;
}

static status_t send_one_find_and_modify(call_t *call, changes_t *changes)
{
    const change_t *change = &changes->list.items[0];
    statement_t statement;
    TRY(statement_of(call, change, &statement));
    const bson_t *reply;
    TRY(send_find_and_modify(
        call, statement_command(call, &statement, change->modification->command_opts), &reply));
    receipt_t *receipt = arena_alloc(&call->arena, sizeof *receipt);
    *receipt = (receipt_t){.outcome = OUTCOME_APPLIED,
                           .upserted_id = doc_value(reply, "lastErrorObject.upserted")};
    if (receipt->upserted_id.value_type == BSON_TYPE_EOD) {
        changes->matched = doc_int(reply, "lastErrorObject.n");
    }
    changes->receipts = receipt;
    changes->reply = reply;
    return STATUS_OK;
}

/* Statements for different collections cannot affect each other, so they may be grouped by
 * collection. But nothing may be applied after an ordered request's first error, so there they are
 * grouped only in a transaction of the library's own, which an error undoes. */
static status_t send_updates_or_deletes(call_t *call, changes_t *changes)
{
    const modification_t *first = changes->list.items[0].modification;
    send_t send = {.kind = first->op->kind == OP_UPDATE ? SEND_UPDATES : SEND_DELETES,
                   .command_opts = first->command_opts,
                   .ordered = !changes->is_unordered};
    VEC_EACH (i, changes->list) {
        statement_t statement;
        TRY(statement_of(call, &changes->list.items[i], &statement));
        send_add(call, &send, &statement.destination, statement_entry(call, &statement),
                 send.ordered && !call->own_transaction);
    }
    const status_t status = send.ordered ? send_all(call, &send) : send_statements(call, &send);
    changes->matched = send.affected - send.upserted;
    changes->modified = send.modified;
    changes->receipts = send.receipts;
    for (size_t i = 0; status_is(status, FAILURE_COLLECTION_LOST) && i < send.statements.count;
         i++) {
        if (send.receipts[i].write_error && send.receipts[i].outcome == OUTCOME_UNSENT) {
            return send_rejection(call, send.receipts[i].write_error);
        }
    }
    return status;
}

static int64_t count_found(const changes_t *changes)
{
    int64_t found = 0;
    VEC_EACH (i, changes->list) {
        found += (int64_t)changes->list.items[i].docs.count;
    }
    return found;
}

/* The reply does not say which documents a statement has skipped. So it can be tried again only
 * where none could be changed twice. With several documents, an update skips only those that no
 * longer match, since it goes one by one wherever a guard could fail for another reason. */
static bool must_try_again(const changes_t *changes)
{
    const int64_t found = count_found(changes);
    return changes->matched < found && (found == 1 || changes->is_group ||
                                        operation_removes(changes->list.items[0].modification->op));
}

/* Gives each upserted document the id that the server has reported. */
static void note_upserts(changes_t *changes)
{
    unit_t *unit = &changes->unit;
    dirty_doc_t *dirty = unit->rows.dirty.items;
    for (size_t i = 0; changes->receipts && i < changes->list.count; i++) {
        const bson_value_t *id = &changes->receipts[i].upserted_id;
        if (id->value_type != BSON_TYPE_EOD) {
            changes->upserted_id = *id;
        }
        if (changes->list.items[i].kind != CHANGE_UPSERT || id->value_type == BSON_TYPE_EOD) {
            continue;
        }
        while (value_compare(&dirty->id, &changes->list.items[i].prediction.id) != 0) {
            dirty++;
        }
        *dirty = (dirty_doc_t){
            .id = *id, .log_collection = dirty->log_collection, .state = COPIES_UPSERTED};
        dirty++;
    }
}

static status_t write_changes(call_t *call, unit_t *unit)
{
    changes_t *changes = unit->context;
    const operation_t *op = changes->list.items[0].modification->op;
    const status_t status = op->kind == OP_FIND_AND_MODIFY ? send_one_find_and_modify(call, changes)
                                                           : send_updates_or_deletes(call, changes);

    note_upserts(changes);
    unit->has_applied = changes->matched > 0 || changes->upserted_id.value_type != BSON_TYPE_EOD;
    if (status_has_code(status, SERVER_SHARD_KEY_NOT_FOUND) &&
        changes->list.items[0].kind == CHANGE_UPSERT) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "a cluster cannot route this upsert, as when its filter can never be "
                              "true; insert the document instead");
    }
    TRY(status);
    if (call->own_transaction && must_try_again(changes)) {
        return status_overtaken(call);
    }
    if (changes->matched == 0 && changes->upserted_id.value_type == BSON_TYPE_EOD) {
        unit->rows.dirty.count = 0;
    }
    /* A transaction that has deleted all the documents need not read them. */
    const bool are_gone = operation_removes(op) && call_in_transaction(call) &&
                          changes->matched == count_found(changes);
    for (size_t i = 0; are_gone && i < unit->rows.dirty.count; i++) {
        unit->rows.dirty.items[i].is_read = true;
    }
    return STATUS_OK;
}

status_t changes_run(call_t *call, const write_loop_t *loop, changes_t *changes)
{
    changes->unit.find = find_changes;
    changes->unit.write = write_changes;
    changes->unit.context = changes;
    const bool is_atomic = changes->unit.wants_transaction && !call->in_callers_transaction &&
                           call->catalog->server.has_transactions;
    const status_t status = unit_run(call, loop, &changes->unit);
    if (status && is_atomic) {
        changes->matched = changes->modified = 0;
        changes->receipts = NULL;
        changes->reply = NULL;
        changes->upserted_id = (bson_value_t){0};
    }
    TRY(status);
    return must_try_again(changes) ? status_overtaken(call) : STATUS_OK;
}
