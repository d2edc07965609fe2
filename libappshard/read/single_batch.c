#include "read/single_batch.h"

#include "read/source.h"
#include "server/commands.h"
#include "server/cursor.h"

static bool is_simple_option(const bson_iter_t *option)
{
    if (iter_is(option, "projection") || iter_is(option, "sort")) {
        return BSON_ITER_HOLDS_DOCUMENT(option);
    }
    return (iter_is(option, "limit") || iter_is(option, "skip")) && BSON_ITER_HOLDS_INT(option) &&
           bson_iter_as_int64(option) > 0;
}

/* Only a find that the driver would pass on unchanged can be sent as a raw command. It must go to
 * the primary, so that a cursor which it leaves open can be killed there. */
bool single_batch_is_possible(const call_t *call, const bson_t *opts)
{
    if (call->session || call->server_id || call->own_transaction) {
        return false;
    }
    DOC_EACH (option, opts) {
        if (!is_simple_option(&option)) {
            return false;
        }
    }
    return source_prefers_primary(call);
}

/* A document that lacks the type byte of null has no null, so its fields need not be walked. */
static bool may_have_null(const bson_iter_t *document)
{
    uint32_t length;
    const uint8_t *bytes;
    bson_iter_document(document, &length, &bytes);
    return memchr(bytes, BSON_TYPE_NULL, length) != NULL;
}

static bool has_null(bson_iter_t fields)
{
    while (bson_iter_next(&fields)) {
        if (BSON_ITER_HOLDS_NULL(&fields)) {
            return true;
        }
        if (BSON_ITER_HOLDS_DOCUMENT(&fields) && may_have_null(&fields) &&
            has_null(iter_children(&fields))) {
            return true;
        }
    }
    return false;
}

status_t single_batch_run(call_t *call, const read_request_t *request, const bson_t *command,
                          bson_iter_t *batch, bool *answered)
{
    *answered = false;
    const bson_t *reply;
    const status_t status = run_read_command(call, command, &reply);
    /* The driver reports a cursor's error differently from a command's. The cursor will meet the
     * same rejection, and the caller then gets it as from a plain collection. */
    if (status_is_rejection(status)) {
        return STATUS_OK;
    }
    TRY(status);
    const int64_t cursor_id = doc_int(reply, "cursor.id");
    if (cursor_id != 0) {
        server_kill_cursor(call, request->collections.names.items[0], cursor_id);
        return STATUS_OK;
    }
    *batch = iter_children_at(reply, "cursor.firstBatch");
    /* An index holds null for a missing field, so a null that came from one may be wrong. */
    *answered = !request->may_be_index_only || !has_null(*batch);
    return STATUS_OK;
}
