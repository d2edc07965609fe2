/* Fills and sends the streaming writer's batches. */
#include "api/writer_batch.h"

#include "api/call_end.h"
#include "base/clock.h"
#include "catalog/cache.h"
#include "write/insert.h"
#include "write/write.h"

/* About this much memory goes into holding and sending a document, beside its own bytes. */
enum { OVERHEAD_BYTES = 400 };

/* ---- Rows ---- */

static void add_row(row_batch_t *batch, const dirty_doc_t *dirty)
{
    const char *name = dirty->log_collection;
    if (!batch->log_collection || strcmp(batch->log_collection, name) != 0) {
        batch->log_collection = arena_strndup(&batch->arena, name, strlen(name));
    }
    const bson_t *fields = arena_copy(&batch->arena, dirty->before);
    const dirty_doc_t copy = {.id = doc_value(fields, "_id"),
                              .log_collection = batch->log_collection,
                              .before = fields,
                              .state = COPIES_INSERTED,
                              .is_read = true,
                              .image = fields};
    VEC_PUSH(&batch->arena, batch->rows.dirty, copy);
    batch->bytes += fields->len + OVERHEAD_BYTES;
}

static void add_rows(row_batch_t *batch, const due_rows_t *more)
{
    if (batch->bytes == 0) {
        batch->rows.ids_are_ours = more->ids_are_ours;
        batch->rows.version_before = more->version_before;
    }
    /* A batch has one version of the rows. If its rows began under two, it must be written with the
     * care that the caller's own ids get. */
    if (!more->ids_are_ours || more->version_before != batch->rows.version_before) {
        batch->rows.ids_are_ours = false;
    }
    VEC_EACH (i, more->dirty) {
        add_row(batch, &more->dirty.items[i]);
    }
    VEC_EACH (i, more->intents) {
        VEC_PUSH(&batch->arena, batch->rows.intents, more->intents.items[i]);
    }
}

void row_batch_absorb(row_batch_t *batch, row_batch_t *more)
{
    if (batch->bytes == 0) {
        row_batch_clear(batch);
        *batch = *more;
        *more = (row_batch_t){0};
        return;
    }
    if (more->bytes > 0) {
        add_rows(batch, &more->rows);
    }
    row_batch_clear(more);
}

status_t row_batch_send(call_t *call, row_batch_t *batch)
{
    const status_t opened = catalog_open(call);
    if (opened) {
        return intents_abandon(call, &batch->rows.intents, &batch->rows.dirty, opened);
    }
    const status_t status = rows_sync(call, &batch->rows);
    return status_or_concern_error(call, status);
}

void row_batch_clear(row_batch_t *batch)
{
    arena_free(&batch->arena);
    *batch = (row_batch_t){0};
}

/* ---- The log ---- */

log_batch_t *log_batch_new(void)
{
    return bson_malloc0(sizeof(log_batch_t));
}

void log_batch_destroy(log_batch_t *batch)
{
    arena_free(&batch->arena);
    bson_free(batch);
}

void log_batch_add(log_batch_t *batch, const bson_t *doc, uint64_t tag)
{
    bool generated;
    pending_doc_t pending = {.doc = insert_with_id(&batch->arena, doc, &generated), .tag = tag};
    if (!generated) {
        pending.doc = arena_copy(&batch->arena, doc);
        batch->has_callers_ids = true;
    }
    VEC_PUSH(&batch->arena, batch->docs, pending);
    if (batch->bytes == 0) {
        batch->started_at = clock_now();
    }
    batch->bytes += doc->len + OVERHEAD_BYTES;
}

/* Points every document at one empty error, and returns that for the caller to fill. */
static bson_error_t *share_one_error(log_batch_t *batch)
{
    bson_error_t *error = arena_alloc(&batch->arena, sizeof *error);
    VEC_EACH (i, batch->docs) {
        batch->docs.items[i].error = error;
    }
    return error;
}

void log_batch_fail_all(log_batch_t *batch, const bson_error_t *error)
{
    *share_one_error(batch) = *error;
}

typedef struct {
    log_batch_t *batch;
    row_batch_t *rows;
} batches_t;

static void note_stored(void *untyped, size_t index)
{
    const batches_t *batches = untyped;
    batches->batch->docs.items[index].error = NULL;
}

static void note_rows_due(void *untyped, const due_rows_t *rows)
{
    const batches_t *batches = untyped;
    add_rows(batches->rows, rows);
}

static void note_write_errors(call_t *call, log_batch_t *batch, const write_result_t *result)
{
    DOC_EACH (element, result->write_errors.doc) {
        const bson_t *write_error = iter_doc(&call->arena, &element);
        const char *message = doc_string(write_error, "errmsg");
        bson_error_t *error = arena_alloc(&batch->arena, sizeof *error);
        bson_set_error(error, result->error_domain, (uint32_t)doc_int(write_error, "code"), "%s",
                       message ? message : "");
        batch->docs.items[doc_int(write_error, "index")].error = error;
    }
}

status_t log_batch_send(call_t *call, log_batch_t *batch, const writer_options_t *options,
                        row_batch_t *rows)
{
    operation_t *ops = arena_alloc(&call->arena, batch->docs.count * sizeof *ops);
    VEC_EACH (i, batch->docs) {
        ops[i] = (operation_t){.kind = OP_INSERT, .body = batch->docs.items[i].doc};
    }
    *rows = (row_batch_t){.started_at = batch->started_at};
    batches_t batches = {.batch = batch, .rows = rows};
    const write_request_t request = {
        .ops = ops,
        .count = batch->docs.count,
        .ordered = options->ordered,
        .ids_are_ours = !batch->has_callers_ids,
        .writer = {.insert_mode = options->atomic ? INSERTS_ATOMIC : INSERTS_LOG_FIRST,
                   .context = &batches,
                   .on_stored = note_stored,
                   .on_rows_due = note_rows_due}};
    /* A document keeps this error unless the log stores it, or gives it a write error. */
    bson_error_t *not_stored = share_one_error(batch);
    write_result_t result;
    const status_t status = write_run(call, &request, &result);
    if (status) {
        *not_stored = status->error;
    } else {
        error_set(not_stored, APPSHARD_ERROR_STOPPED, WRITER_STOPPED_MESSAGE);
    }
    note_write_errors(call, batch, &result);
    return status_or_concern_error(call, status);
}
