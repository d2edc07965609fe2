/* A guarded group has one change for each statement, with the caller's own filter still in it, and
 * commits only if each has met its document. Each has then changed a document that matched its
 * filter at its turn, since the changes for one document share a collection and keep their order.
 * So the result is one that a plain collection could give. */
#include "write/group.h"

#include "catalog/cache.h"
#include "catalog/provision.h"
#include "plan/cover.h"
#include "plan/filter.h"
#include "plan/update_effect.h"
#include "write/group_search.h"
#include "write/search.h"

enum {
    /* One pipeline finds the documents of all guarded statements, with a branch for each. */
    MAX_GUARDED_STATEMENTS = 256,
    MAX_GROUP_BYTES = 4 << 20
};

/* Only these options and filters mean the same in a group, and on an absent collection. */
static bool can_join(call_t *call, const modification_t *statement)
{
    const operation_t *op = statement->op;
    DOC_EACH (option, op->opts) {
        const bool is_filters = iter_is(&option, "arrayFilters") && BSON_ITER_HOLDS_ARRAY(&option);
        if (!is_filters && !name_in(bson_iter_key(&option), NAMES("upsert", "multi", "limit"))) {
            return false;
        }
    }
    /* An upsert that would begin a period goes alone, because it may be one too many. */
    const bool begins_period =
        statement->plan.upsert.strategy == UPSERT_DIRECT &&
        !catalog_has_period(call, catalog_log(call), statement->plan.partition.period);
    return !statement->refusal && statement->plan.joins_groups && !begins_period &&
           (op->kind != OP_UPDATE || !doc_has(op->opts, "limit")) &&
           filter_add_fields(&call->arena, op->filter, &(strings_t){0}) &&
           !filter_is_near(op->filter);
}

group_t group_take(call_t *call, const modification_t *statements, size_t most, bool ordered)
{
    group_t group = {.statements = statements, .ordered = ordered};
    const write_strategy_t strategy = statements[0].plan.strategy;
    most = strategy == WRITE_DIRECT ? most : BSON_MIN(most, (size_t)MAX_GUARDED_STATEMENTS);
    for (size_t bytes = 0; most > 1 && group.count < most; group.count++) {
        const modification_t *statement = &statements[group.count];
        bytes += statement->op->filter->len + (statement->op->body ? statement->op->body->len : 0);
        if (statement->op->kind != statements[0].op->kind || statement->plan.strategy != strategy ||
            bytes > MAX_GROUP_BYTES || !can_join(call, statement)) {
            break;
        }
    }
    return group;
}

/* Makes sure of the collections of all upserts, with one listing. */
static status_t provision_for_upserts(call_t *call, const changes_t *changes)
{
    send_t distinct = {0};
    VEC_EACH (i, changes->list) {
        const change_t *change = &changes->list.items[i];
        if (change->upserts || change->kind == CHANGE_UPSERT) {
            send_add(call, &distinct, &change->destination, NULL, false);
        }
    }
    return provision(call, distinct.destinations.items, distinct.destinations.count,
                     PROVISION_VERIFIED);
}

/* ---- Statements that go as they are ---- */

static bool always_changes_its_match(const operation_t *op)
{
    for (bson_iter_t step = iter_children_at(op->body, "$inc"); bson_iter_next(&step);) {
        if (bson_iter_as_int64(&step) != 0) {
            return true;
        }
    }
    return false;
}

/* When a retryable write is sent again, the server repeats the statements that have changed
 * nothing. That breaks the order if a later statement has since given such a one something to
 * change. */
static bool keeps_order_when_resent(call_t *call, const group_t *group)
{
    strings_t read = {0};
    for (size_t i = 0; i < group->count; i++) {
        const modification_t *statement = &group->statements[i];
        const operation_t *op = statement->op;
        if (op->kind == OP_UPDATE &&
            (!always_changes_its_match(op) || update_touches(op->body, &read) ||
             statement->plan.upsert.strategy != group->statements[0].plan.upsert.strategy)) {
            return false;
        }
        (void)filter_add_fields(&call->arena, op->filter, &read);
    }
    return true;
}

/* Statements in their own order take a command for each run that shares a collection. */
static bool transaction_saves_commands(call_t *call, const changes_t *changes)
{
    send_t grouped = {0};
    send_t in_order = {0};
    VEC_EACH (i, changes->list) {
        send_add(call, &grouped, &changes->list.items[i].destination, NULL, false);
        send_add(call, &in_order, &changes->list.items[i].destination, NULL, true);
    }
    return in_order.destinations.count > grouped.destinations.count + 1;
}

static status_t prepare_direct(call_t *call, const group_t *group, changes_t *changes)
{
    for (size_t i = 0; i < group->count; i++) {
        const modification_t *statement = &group->statements[i];
        changes_add(call, changes,
                    (change_t){.kind = CHANGE_AS_WRITTEN,
                               .modification = statement,
                               .destination = destination_of(call, catalog_log(call),
                                                             statement->plan.partition),
                               .upserts = statement->plan.upsert.strategy != UPSERT_NONE});
    }
    changes->is_unordered = !group->ordered && !call->in_callers_transaction;
    changes->unit.wants_transaction =
        group->ordered && catalog_uses_transactions(call) &&
        (transaction_saves_commands(call, changes) || !keeps_order_when_resent(call, group));
    return STATUS_OK;
}

/* ---- Statements whose documents are found first ---- */

/* One search stands for all statements that the group's own search has found nothing for. */
static status_t look_again(call_t *call, changes_t *changes)
{
    const bson_t *missed_filters = changes->context;
    TRY(changes_claim_upserts(call, changes));
    const operation_t any = {.kind = OP_DELETE,
                             .filter = filter_any_of(&call->arena, missed_filters),
                             .opts = DOC(&call->arena, "limit", BCON_INT32(1))};
    const modification_t search =
        planning_modification(call, &any, changes->list.items[0].modification->command_opts);
    TRY(search.refusal);
    return search_confirm_miss(call, &search);
}

static status_t prepare_guarded(call_t *call, const group_t *group, changes_t *changes)
{
    list_t missed_filters = list_new(&call->arena);
    TRY(group_search(call, group->statements, group->count, changes, &missed_filters));
    changes->is_group = true;
    changes->unit.wants_transaction = true;
    if (missed_filters.count > 0) {
        changes->unit.searches = true;
        changes->find = look_again;
        changes->context = missed_filters.doc;
    }
    return STATUS_OK;
}

status_t group_run(call_t *call, const write_loop_t *loop, const group_t *group, changes_t *changes)
{
    const bool is_direct = group->statements[0].plan.strategy == WRITE_DIRECT;
    TRY((is_direct ? prepare_direct : prepare_guarded)(call, group, changes));
    if (changes->list.count < 2) {
        return STATUS_OK;
    }
    changes->unit.size = changes->list.count;
    TRY(provision_for_upserts(call, changes));
    return changes_run(call, loop, changes);
}
