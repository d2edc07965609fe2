#include "api/writer_reports.h"

/* A flush gives the first error since the last flush. But a document's error also goes to the
 * callback, so it gives way to an error that the caller would not otherwise see. */
static void note_error(writer_reports_t *reports, const bson_error_t *error, bool is_of_document)
{
    if (error->domain == 0) {
        return;
    }
    reports->error_count++;
    reports->latest_error = *error;
    if (reports->flush_error.domain == 0 || (reports->error_is_of_document && !is_of_document)) {
        reports->flush_error = *error;
        reports->error_is_of_document = is_of_document;
    }
}

/* ---- The progress of batches ---- */

sent_batch_t *reports_start_log(writer_reports_t *reports, int64_t batch_number)
{
    sent_batch_t **end = &reports->undelivered.sent_batches;
    while (*end) {
        end = &(*end)->next;
    }
    *end = bson_malloc(sizeof **end);
    **end = (sent_batch_t){.batch_number = batch_number, .stage = STAGE_SENDING_LOG};
    return *end;
}

static void keep_failed_batch(writer_reports_t *reports, log_batch_t *batch)
{
    log_batch_t **end = &reports->undelivered.failed_batches;
    while (*end) {
        end = &(*end)->next;
    }
    *end = batch;
}

void reports_end_log(writer_reports_t *reports, sent_batch_t *sent, log_batch_t *batch,
                     bool has_rows, const bson_error_t *error)
{
    sent->stage = has_rows ? STAGE_ROWS_WAITING : STAGE_DONE;
    sent->warning = *error;
    sent->stored_tags = bson_malloc(batch->docs.count * sizeof *sent->stored_tags);
    VEC_EACH (i, batch->docs) {
        const pending_doc_t *pending = &batch->docs.items[i];
        if (pending->error) {
            reports->failed++;
            note_error(reports, pending->error, true);
        } else {
            reports->inserted++;
            sent->stored_tags[sent->stored_count++] = pending->tag;
        }
    }
    note_error(reports, error, false);
    if (sent->stored_count < batch->docs.count) {
        keep_failed_batch(reports, batch);
    } else {
        log_batch_destroy(batch);
    }
}

void reports_start_rows(writer_reports_t *reports)
{
    for (sent_batch_t *sent = reports->undelivered.sent_batches; sent; sent = sent->next) {
        if (sent->stage == STAGE_ROWS_WAITING) {
            sent->stage = STAGE_SENDING_ROWS;
        }
    }
}

void reports_end_rows(writer_reports_t *reports, const bson_error_t *error)
{
    for (sent_batch_t *sent = reports->undelivered.sent_batches; sent; sent = sent->next) {
        if (sent->stage != STAGE_SENDING_ROWS) {
            continue;
        }
        sent->stage = STAGE_DONE;
        if (sent->warning.domain == 0) {
            sent->warning = *error;
        }
    }
    note_error(reports, error, false);
}

bool reports_has_batch_before(const writer_reports_t *reports, int64_t batch_number,
                              batch_stage_t stage)
{
    for (const sent_batch_t *sent = reports->undelivered.sent_batches; sent; sent = sent->next) {
        if (sent->batch_number <= batch_number && sent->stage < stage) {
            return true;
        }
    }
    return false;
}

/* ---- The result of a flush ---- */

/* Returns the link to the calling thread's entry, or the end of the list. */
static adder_t **find_adder(writer_reports_t *reports)
{
    adder_t **link = &reports->adders;
    while (*link && !pthread_equal((*link)->thread, pthread_self())) {
        link = &(*link)->next;
    }
    return link;
}

void reports_note_add(writer_reports_t *reports)
{
    adder_t **link = find_adder(reports);
    if (!*link) {
        *link = bson_malloc(sizeof **link);
        **link = (adder_t){.thread = pthread_self(), .errors_before = reports->error_count};
    }
}

bson_error_t reports_take_flush_error(writer_reports_t *reports)
{
    bson_error_t error = reports->flush_error;
    reports->flush_error = (bson_error_t){0};
    reports->error_is_of_document = false;

    adder_t **link = find_adder(reports);
    adder_t *adder = *link;
    if (!adder) {
        return error;
    }
    /* Another thread's flush may have taken the error of a document that this thread added. */
    if (error.domain == 0 && reports->error_count > adder->errors_before) {
        error = reports->latest_error;
    }
    *link = adder->next;
    bson_free(adder);
    return error;
}

/* ---- Notifying the program ---- */

bool reports_has_notifications(const writer_reports_t *reports)
{
    const sent_batch_t *oldest = reports->undelivered.sent_batches;
    return reports->undelivered.failed_batches || (oldest && oldest->stage == STAGE_DONE);
}

notifications_t reports_take_notifications(writer_reports_t *reports)
{
    notifications_t notifications = {.failed_batches = reports->undelivered.failed_batches};
    reports->undelivered.failed_batches = NULL;
    /* A finished batch waits for those before it, so that tags are told in the order of adding. */
    sent_batch_t **end = &notifications.sent_batches;
    while (reports->undelivered.sent_batches &&
           reports->undelivered.sent_batches->stage == STAGE_DONE) {
        *end = reports->undelivered.sent_batches;
        reports->undelivered.sent_batches = (*end)->next;
        end = &(*end)->next;
    }
    *end = NULL;
    return notifications;
}

static void deliver_failures(const log_batch_t *batch, const callbacks_t *callbacks)
{
    VEC_EACH (i, batch->docs) {
        const pending_doc_t *pending = &batch->docs.items[i];
        if (pending->error && callbacks->on_failure) {
            callbacks->on_failure(pending->doc, pending->tag, pending->error,
                                  callbacks->failure_context);
        }
    }
}

void notifications_deliver(notifications_t notifications, const callbacks_t *callbacks)
{
    while (notifications.failed_batches) {
        log_batch_t *batch = notifications.failed_batches;
        notifications.failed_batches = batch->next;
        deliver_failures(batch, callbacks);
        log_batch_destroy(batch);
    }
    while (notifications.sent_batches) {
        sent_batch_t *sent = notifications.sent_batches;
        notifications.sent_batches = sent->next;
        if (sent->stored_count > 0 && callbacks->on_stored) {
            const bson_error_t *warning = sent->warning.domain != 0 ? &sent->warning : NULL;
            callbacks->on_stored(sent->stored_tags, sent->stored_count, warning,
                                 callbacks->stored_context);
        }
        bson_free(sent->stored_tags);
        bson_free(sent);
    }
}

void reports_free(writer_reports_t *reports)
{
    while (reports->adders) {
        adder_t *adder = reports->adders;
        reports->adders = adder->next;
        bson_free(adder);
    }
}
