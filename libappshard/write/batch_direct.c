/* Statements for different collections cannot affect each other, so they may be grouped by
 * collection. But an ordered batch must apply nothing after its first error, so it is grouped only
 * in a transaction, which an error undoes. */
#include "write/batch_direct.h"

#include "catalog/cache.h"
#include "catalog/provision.h"
#include "write/statement.h"
#include "write/transaction.h"

static bool upserts(const batch_plan_t *batch, size_t position)
{
    return batch->statements.items[position].plan.upsert != UPSERT_NONE;
}

static send_t grouped_send(call_t *call, const batch_plan_t *batch)
{
    send_t send = {.kind = statement_kind(batch->statements.items[0].op),
                   .command_opts = batch->request->opts,
                   .ordered = batch->request->ordered,
                   .is_callers = true};
    routed_docs_t routed = {0};
    VEC_EACH (i, batch->statements) {
        const planned_statement_t *planned = &batch->statements.items[i];
        const statement_t statement = {
            .op = planned->op, .filter = planned->op->filter, .upsert = upserts(batch, i)};
        VEC_PUSH(&call->arena, send.statements, statement_entry(call, &statement));
        const routed_doc_t routed_doc = {planned->plan.partition, (uint32_t)i};
        VEC_PUSH(&call->arena, routed, routed_doc);
    }
    destinations_group(call, catalog_log(call), &routed, &send.destinations);
    return send;
}

/* This provisions copies of the destinations. Provisioning gives a destination its UUID, and the
 * driver's update calls, which retry, cannot send one. */
static status_t provision_for_upserts(call_t *call, const batch_plan_t *batch, const send_t *send)
{
    destinations_t needed = {0};
    VEC_EACH (d, send->destinations) {
        const destination_t *destination = &send->destinations.items[d];
        bool has_upsert = false;
        VEC_EACH (i, destination->doc_indexes) {
            has_upsert = has_upsert || upserts(batch, destination->doc_indexes.items[i]);
        }
        if (has_upsert) {
            VEC_PUSH(&call->arena, needed, *destination);
        }
    }
    return provision(call, needed.items, needed.count, PROVISION_VERIFIED);
}

/* A write of many may be too large for a transaction, and a transaction's snapshot would hide a
 * rival's upsert for longer than a plain collection does. */
static bool suits_transaction(const call_t *call, const batch_plan_t *batch)
{
    VEC_EACH (i, batch->statements) {
        if (upserts(batch, i) || operation_is_multi(batch->statements.items[i].op)) {
            return false;
        }
    }
    return transaction_can_start(call);
}

static status_t send_all_or_none(call_t *call, void *send)
{
    return send_all(call, send);
}

static void take_results(call_t *call, const batch_plan_t *batch, send_t *send,
                         write_result_t *result)
{
    batch_add_counts(send, result);
    VEC_EACH (i, batch->statements) {
        const receipt_t *receipt = &send->receipts[i];
        batch->is_done[i] = receipt->outcome != OUTCOME_UNSENT;
        write_result_add_upsert(call, result, batch->first + i, &receipt->upserted_id);
        if (receipt->outcome == OUTCOME_REJECTED) {
            write_result_add_server_error(call, result, batch->first + i, receipt->write_error,
                                          send_error_domain(call, send));
        }
    }
}

/* A switch leaves a collection absent for a moment. A statement then matches nothing, or upserts a
 * document that the switch may not keep. The reply does not tell which statement that was, so it
 * cannot be sent again. */
static status_t check_none_missed_its_collection(call_t *call, const batch_plan_t *batch,
                                                 const send_t *send)
{
    int64_t done = 0;
    bool has_multi = false;
    VEC_EACH (i, batch->statements) {
        done += batch->is_done[i] ? 1 : 0;
        has_multi =
            has_multi || (batch->is_done[i] && operation_is_multi(batch->statements.items[i].op));
    }
    if (!has_multi && send->affected - send->upserted == done) {
        return STATUS_OK;
    }
    const status_t status = catalog_confirm(call);
    if (!status_is(status, FAILURE_LAYOUT_CHANGED) || call->in_callers_transaction) {
        return status;
    }
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "%s was resharded during a batch, of which some statements may not "
                          "have been applied",
                          call_logical_namespace(call));
}

static status_t send_and_take_results(call_t *call, const batch_plan_t *batch, send_t *send,
                                      write_result_t *result)
{
    const status_t status = send_statements(call, send);
    take_results(call, batch, send, result);
    /* The statements that met a fence are unsent, and restart one by one. */
    if (status && (call->in_callers_transaction || !status_is(status, FAILURE_COLLECTION_LOST))) {
        return status;
    }
    return check_none_missed_its_collection(call, batch, send);
}

status_t batch_run_direct(call_t *call, const batch_plan_t *batch, write_result_t *result)
{
    /* Within the lease that this confirms, only a reshard that the record shows can switch. The
     * statements then go one by one. See catalog/restart.h. */
    TRY(catalog_confirm(call));
    if (catalog_is_resharding(call)) {
        return STATUS_OK;
    }
    send_t grouped = grouped_send(call, batch);
    TRY(provision_for_upserts(call, batch, &grouped));
    if (!send_stops_at_rejection(call, &grouped)) {
        return send_and_take_results(call, batch, &grouped, result);
    }
    send_t in_order = send_in_order(call, &grouped);
    const size_t with_commit = grouped.destinations.count + 1;
    if (in_order.destinations.count > with_commit && suits_transaction(call, batch)) {
        bool has_committed;
        TRY(transaction_try(call, send_all_or_none, &grouped, &has_committed));
        if (has_committed) {
            take_results(call, batch, &grouped, result);
            return check_none_missed_its_collection(call, batch, &grouped);
        }
    }
    return send_and_take_results(call, batch, &in_order, result);
}
