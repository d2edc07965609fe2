#include "api/writer_batch.h"

#include "api/reply.h"
#include "catalog/catalog.h"
#include "write/insert.h"

/* What holding and sending a document takes beside its bytes. */
enum { OVERHEAD_BYTES = 400 };

void log_parcel_add(log_parcel_t *parcel, const bson_t *doc, uint64_t tag)
{
    bool generated;
    const bson_t *identified = insert_with_id(&parcel->arena, doc, &generated);
    const letter_t letter = {generated ? identified : arena_copy(&parcel->arena, doc), tag, NULL};
    VEC_PUSH(&parcel->arena, parcel->letters, letter);
    parcel->has_callers_ids = parcel->has_callers_ids || !generated;
    parcel->born_at = parcel->bytes == 0 ? bson_get_monotonic_time() : parcel->born_at;
    parcel->bytes += doc->len + OVERHEAD_BYTES;
}

static const bson_error_t *keep_error(log_parcel_t *parcel, const bson_error_t *error)
{
    return memcpy(arena_alloc(&parcel->arena, sizeof *error), error, sizeof *error);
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
    arena_free(&parcel->arena);
    bson_free(parcel);
}

static void add_row(row_parcel_t *parcel, const dirty_doc_t *dirty_doc)
{
    if (!parcel->log_collection || strcmp(parcel->log_collection, dirty_doc->log_collection) != 0) {
        parcel->log_collection = arena_strndup(&parcel->arena, dirty_doc->log_collection,
                                               strlen(dirty_doc->log_collection));
    }
    const bson_t *image = arena_copy(&parcel->arena, dirty_doc->before);
    const dirty_doc_t kept = {doc_value(image, "_id"), parcel->log_collection, image, false};
    VEC_PUSH(&parcel->arena, parcel->rows.dirty, kept);
    parcel->bytes += image->len + OVERHEAD_BYTES;
}

typedef struct {
    log_parcel_t *letters;
    row_parcel_t *rows;
} delivery_t;

static void take_stored(void *taker, size_t index, const dirty_doc_t *dirty_doc,
                        int64_t version_before)
{
    const delivery_t *delivery = taker;
    delivery->letters->letters.items[index].error = NULL;
    if (dirty_doc->before) {
        if (delivery->rows->bytes == 0) {
            delivery->rows->rows.version_before = version_before;
        }
        add_row(delivery->rows, dirty_doc);
    }
}

void log_parcel_send(call_t *call, log_parcel_t *parcel, bool ordered, row_parcel_t *rows)
{
    operation_t *ops = arena_alloc(&call->arena, parcel->letters.count * sizeof *ops);
    bson_error_t *unsent = arena_alloc(&parcel->arena, sizeof *unsent);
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
    write_result_t outcome;
    if (write_run(call, &write, &outcome)) {
        error_set(unsent, APPSHARD_ERROR_STOPPED, "not stored, because an earlier document failed");
    } else {
        *unsent = call->failure.error;
    }
    DOC_EACH (element, outcome.write_errors.doc) {
        const bson_t *write_error = iter_doc(&call->arena, &element);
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
    VEC_EACH (i, more->rows.dirty) {
        add_row(parcel, &more->rows.dirty.items[i]);
    }
    if (more->bytes > 0) {
        parcel->rows.ids_are_ours = parcel->rows.ids_are_ours && more->rows.ids_are_ours &&
                                    parcel->rows.version_before == more->rows.version_before;
    }
    row_parcel_clear(more);
}

void row_parcel_send(call_t *call, row_parcel_t *parcel)
{
    call_read_for_writing(call);
    call->writes = true;
    if (!catalog_open(call)) {
        (void)rows_leave_behind(call, &parcel->rows.dirty);
    } else if (new_rows_store(call, &parcel->rows)) {
        fail_on_concern_error(call);
    }
}

void row_parcel_clear(row_parcel_t *parcel)
{
    arena_free(&parcel->arena);
    *parcel = (row_parcel_t){0};
}
