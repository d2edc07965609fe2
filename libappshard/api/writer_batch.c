#include "api/writer_batch.h"

#include "api/reply.h"
#include "catalog/catalog.h"
#include "write/insert.h"

/* What holding and sending a document takes beside its bytes. */
enum { OVERHEAD_BYTES = 400 };

void log_parcel_add(log_parcel_t *parcel, const bson_t *doc, uint64_t tag)
{
    bool generated;
    const bson_t *identified = insert_with_id(&parcel->scratch, doc, &generated);
    const letter_t letter = {generated ? identified : scratch_copy(&parcel->scratch, doc), tag,
                             NULL};
    VEC_PUSH(&parcel->scratch, parcel->letters, letter);
    parcel->has_callers_ids = parcel->has_callers_ids || !generated;
    parcel->born_at = parcel->bytes == 0 ? bson_get_monotonic_time() : parcel->born_at;
    parcel->bytes += doc->len + OVERHEAD_BYTES;
}

static const bson_error_t *keep_error(log_parcel_t *parcel, const bson_error_t *error)
{
    return memcpy(scratch_alloc(&parcel->scratch, sizeof *error), error, sizeof *error);
}

void log_parcel_fail_all(log_parcel_t *parcel, const bson_error_t *error)
{
    const bson_error_t *kept = keep_error(parcel, error);
    VEC_EACH (i, parcel->letters) {
        parcel->letters.items[i].error = kept;
    }
}

void log_parcel_destroy(log_parcel_t *parcel)
{
    scratch_free(&parcel->scratch);
    bson_free(parcel);
}

static void add_row(row_parcel_t *parcel, const follow_t *follow)
{
    if (!parcel->log_collection || strcmp(parcel->log_collection, follow->log_collection) != 0) {
        parcel->log_collection = scratch_strndup(&parcel->scratch, follow->log_collection,
                                                 strlen(follow->log_collection));
    }
    const bson_t *image = scratch_copy(&parcel->scratch, follow->before);
    const follow_t kept = {doc_value(image, "_id"), parcel->log_collection, image, false};
    VEC_PUSH(&parcel->scratch, parcel->rows.follows, kept);
    parcel->bytes += image->len + OVERHEAD_BYTES;
}

typedef struct {
    log_parcel_t *letters;
    row_parcel_t *rows;
} delivery_t;

static void take_stored(void *taker, size_t index, const follow_t *follow, int64_t stamp_before)
{
    const delivery_t *delivery = taker;
    delivery->letters->letters.items[index].error = NULL;
    if (follow->before) {
        if (delivery->rows->bytes == 0) {
            delivery->rows->rows.stamp_before = stamp_before;
        }
        add_row(delivery->rows, follow);
    }
}

void log_parcel_send(call_t *call, log_parcel_t *parcel, bool ordered, row_parcel_t *rows)
{
    operation_t *ops = scratch_alloc(&call->scratch, parcel->letters.count * sizeof *ops);
    bson_error_t *unsent = scratch_alloc(&parcel->scratch, sizeof *unsent);
    VEC_EACH (i, parcel->letters) {
        ops[i] = (operation_t){.kind = OP_INSERT, .body = parcel->letters.items[i].doc};
        parcel->letters.items[i].error = unsent;
    }
    *rows =
        (row_parcel_t){.rows.ids_are_ours = !parcel->has_callers_ids, .born_at = parcel->born_at};
    delivery_t delivery = {parcel, rows};
    const write_t write = {ops,      parcel->letters.count,    ordered,
                           NULL,     !parcel->has_callers_ids, take_stored,
                           &delivery};
    outcome_t outcome;
    if (write_run(call, &write, &outcome)) {
        error_set(unsent, APPSHARD_ERROR_STOPPED, "not stored, because an earlier document failed");
    } else {
        *unsent = call->failure.error;
    }
    DOC_EACH (element, outcome.write_errors.doc) {
        const bson_t *write_error = iter_doc(&call->scratch, &element);
        const char *message = doc_string(write_error, "errmsg");
        bson_error_t error;
        bson_set_error(&error, outcome.error_domain, (uint32_t)doc_int(write_error, "code"), "%s",
                       message ? message : "");
        parcel->letters.items[doc_int(write_error, "index")].error = keep_error(parcel, &error);
    }
    fail_on_concern_error(call);
}

void row_parcel_absorb(row_parcel_t *parcel, row_parcel_t *more)
{
    if (parcel->bytes == 0) {
        row_parcel_clear(parcel);
        *parcel = *more;
        *more = (row_parcel_t){0};
        return;
    }
    VEC_EACH (i, more->rows.follows) {
        add_row(parcel, &more->rows.follows.items[i]);
    }
    if (more->bytes > 0) {
        parcel->rows.ids_are_ours = parcel->rows.ids_are_ours && more->rows.ids_are_ours &&
                                    parcel->rows.stamp_before == more->rows.stamp_before;
    }
    row_parcel_clear(more);
}

void row_parcel_send(call_t *call, row_parcel_t *parcel)
{
    call_read_for_writing(call);
    call->writes = true;
    if (!catalog_open(call)) {
        (void)rows_leave_behind(call, &parcel->rows.follows);
    } else if (new_rows_store(call, &parcel->rows)) {
        fail_on_concern_error(call);
    }
}

void row_parcel_clear(row_parcel_t *parcel)
{
    scratch_free(&parcel->scratch);
    *parcel = (row_parcel_t){0};
}
