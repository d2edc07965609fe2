#include "read/single_batch.h"

#include "read/source.h"
#include "server/commands.h"
#include "server/cursor.h"

static bool is_simple_option(const bson_iter_t *option)
{
    const char *name = bson_iter_key(option);
    if (name_in(name, NAMES("projection", "sort", "readConcern"))) {
        return BSON_ITER_HOLDS_DOCUMENT(option);
    }
    if (name_in(name, NAMES("limit", "skip", "batchSize", "maxTimeMS"))) {
        return BSON_ITER_HOLDS_INT(option) && bson_iter_as_int64(option) > 0;
    }
    return iter_is(option, "comment") ||
           (iter_is(option, "singleBatch") && BSON_ITER_HOLDS_BOOL(option));
}

/* Only a find that the driver would pass on unchanged can be sent as a raw command. It must go to
 * the primary, whose record alone is trusted. A failed attempt would end a transaction, and a
 * second one would not see the first one's snapshot. */
bool single_batch_is_possible(const call_t *call, const bson_t *opts)
{
    const char *level = doc_string(opts, "readConcern.level");
    if (call_in_transaction(call) || (level && strcmp(level, "snapshot") == 0) ||
        (doc_has(opts, "singleBatch") && doc_int(opts, "limit") != 1)) {
        return false;
    }
    DOC_EACH (option, opts) {
        if (!is_simple_option(&option)) {
            return false;
        }
    }
    return source_is_primary(call);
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

status_t single_batch_find(call_t *call, const read_request_t *request, bson_iter_t *batch,
                           bool *answered)
{
    bson_t *command = arena_doc(&call->arena);
    BSON_APPEND_UTF8(command, "find", request->collections.names.items[0]);
    BSON_APPEND_DOCUMENT(command, "filter", request->collections.filter);
    BSON_APPEND_INT32(command, "batchSize", SINGLE_BATCH_SIZE);
    doc_append_except(command, request->find_opts, NAMES("batchSize"));
    return single_batch_run(call, request, command, batch, answered);
}
