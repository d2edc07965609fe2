#include "write/batch.h"

#include "read/route.h"
#include "write/batch_direct.h"
#include "write/batch_guarded.h"

enum { MAX_BATCH_SIZE = 1000, MAX_BACKOFF = 64 };

bool batch_has_done(const batching_t *batching, size_t index)
{
    return batching->is_done && batching->is_done[index];
}

/* A request whose batches keep ending early must not pay for a large one at every statement. */
static void adapt_batch_size(batching_t *batching, const batch_plan_t *batch, size_t done)
{
    if (done > 0) {
        batching->backoff = 0;
        batching->size = BSON_MIN(done * 2, (size_t)MAX_BATCH_SIZE);
        return;
    }
    batching->backoff = BSON_MIN(batching->backoff * 2 + 1, (size_t)MAX_BACKOFF);
    batching->alone_until = batch->first + batching->backoff;
}

status_t batch_try(call_t *call, const write_request_t *request, size_t first, batching_t *batching,
                   write_result_t *result)
{
    if (first < batching->alone_until) {
        return STATUS_OK;
    }
    batch_plan_t batch =
        batch_plan(call, request, first, batching->size > 0 ? batching->size : MAX_BATCH_SIZE);
    if (batch.statements.count < 2) {
        return STATUS_OK;
    }
    if (!batching->is_done) {
        batching->is_done = arena_alloc(&call->call_arena, request->count * sizeof(bool));
    }
    batch.is_done = batching->is_done + first;
    status_t status;
    if (batch.statements.items[0].plan.strategy == WRITE_DIRECT) {
        status = batch_run_direct(call, &batch, result);
    } else {
        status = batch_run_guarded(call, &batch, result);
    }
    size_t done = 0;
    VEC_EACH (i, batch.statements) {
        if (batch.is_done[i]) {
            route_note_plan(call, batch.statements.items[i].op, &batch.statements.items[i].search);
            batching->alone_until = first + i + 1;
            done++;
        }
    }
    adapt_batch_size(batching, &batch, done);
    return status;
}
