/* batch_search.c chooses a document for each statement. One transaction then sends each statement
 * for its document, with the caller's own filter still in it, grouped by collection.
 *
 * It commits only if every statement matched. Each has then changed a document that matched its
 * filter at its turn, since the statements for one document share a collection and keep their
 * order. So the result is one that a plain collection could give. */
#include "write/batch_guarded.h"

#include "catalog/catalog.h"
#include "write/batch_search.h"
#include "write/precondition.h"
#include "write/query_rows.h"
#include "write/statement.h"
#include "write/transaction.h"

typedef struct {
    const batch_plan_t *batch;
    batch_search_t search;
    send_t send;
    int64_t expected_matches;
} attempt_t;

static const bson_t *filter_for(call_t *call, const attempt_t *attempt, size_t position)
{
    const operation_t *op = attempt->batch->statements.items[position].op;
    const choice_t *choice = &attempt->search.choices.items[position];
    if (!choice->doc) {
        const bson_value_t any_id = {.value_type = BSON_TYPE_OID};
        return precondition_none(call, op, &any_id, false);
    }
    /* From its first statement on, the transaction holds the document, whose guard may change. */
    const bson_t *doc = choice->doc;
    return precondition_unchanged(call, op, choice->is_first_use ? attempt->search.guard : NULL,
                                  &(docs_t){&doc, 1, 1});
}

/* A statement without a match only needs the server to validate it, which any collection does. */
static partition_t any_partition(const call_t *call, const choices_t *choices)
{
    VEC_EACH (i, *choices) {
        if (choices->items[i].doc) {
            return choices->items[i].partition;
        }
    }
    return first_partition(catalog_log(call));
}

static void prepare_send(call_t *call, attempt_t *attempt)
{
    const batch_plan_t *batch = attempt->batch;
    const choices_t *choices = &attempt->search.choices;
    attempt->send = (send_t){.kind = statement_kind(batch->statements.items[0].op),
                             .command_opts = batch->request->opts,
                             .ordered = true,
                             .is_callers = true};
    const partition_t any = any_partition(call, choices);
    routed_docs_t routed = {0};
    VEC_EACH (i, *choices) {
        const statement_t statement = {.op = batch->statements.items[i].op,
                                       .filter = filter_for(call, attempt, i),
                                       .by_id = true};
        VEC_PUSH(&call->arena, attempt->send.statements, statement_entry(call, &statement));
        const choice_t *choice = &choices->items[i];
        const routed_doc_t routed_doc = {choice->doc ? choice->partition : any, (uint32_t)i};
        VEC_PUSH(&call->arena, routed, routed_doc);
        attempt->expected_matches += choice->doc ? 1 : 0;
    }
    destinations_group(call, catalog_log(call), &routed, &attempt->send.destinations);
}

static bool changes_rows_of(const attempt_t *attempt, const bson_t *doc)
{
    VEC_EACH (i, attempt->search.choices) {
        if (attempt->search.choices.items[i].doc == doc &&
            attempt->batch->statements.items[i].plan.changes_rows) {
            return true;
        }
    }
    return false;
}

/* Returns each document whose rows may change, once, and grouped by collection. */
static dirty_docs_t dirty_docs(call_t *call, const attempt_t *attempt)
{
    dirty_docs_t dirty = {0};
    VEC_EACH (d, attempt->send.destinations) {
        const destination_t *destination = &attempt->send.destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            const choice_t *choice =
                &attempt->search.choices.items[destination->doc_indexes.items[i]];
            if (choice->is_first_use && changes_rows_of(attempt, choice->doc)) {
                const dirty_doc_t dirty_doc = {.id = doc_value(choice->doc, "_id"),
                                               .log_collection = destination->name,
                                               .before = choice->doc,
                                               .is_removed = attempt->send.kind == SEND_DELETES};
                VEC_PUSH(&call->arena, dirty, dirty_doc);
            }
        }
    }
    return dirty;
}

static status_t apply(call_t *call, void *context)
{
    attempt_t *attempt = context;
    const dirty_docs_t dirty = dirty_docs(call, attempt);
    if (attempt->send.kind == SEND_UPDATES) {
        TRY(query_rows_before_update(call, &dirty));
    }
    TRY(send_all(call, &attempt->send));
    if (attempt->send.affected != attempt->expected_matches) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED, "a document changed since the search");
    }
    return query_rows_sync(call, &dirty, NULL);
}

status_t batch_run_guarded(call_t *call, const batch_plan_t *batch, write_result_t *result)
{
    attempt_t attempt = {.batch = batch};
    const status_t searched = batch_search(call, batch, &attempt.search);
    /* Each statement's own search meets any other failure again, and reports it as its own. */
    if (status_is(searched, FAILURE_UNREACHABLE)) {
        return searched;
    }
    if (searched || attempt.search.choices.count < 2) {
        return STATUS_OK;
    }
    prepare_send(call, &attempt);
    bool has_committed;
    TRY(transaction_try(call, apply, &attempt, &has_committed));
    if (has_committed) {
        batch_add_counts(&attempt.send, result);
        VEC_EACH (i, attempt.search.choices) {
            batch->is_done[i] = true;
        }
    }
    return STATUS_OK;
}
