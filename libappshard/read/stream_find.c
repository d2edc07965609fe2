#include "read/stream_find.h"

#include "base/doc.h"
#include "server/commands.h"

enum { MAX_DOCUMENTS = 2000 };

static bool suits(const call_t *call, const read_request_t *request)
{
    const table_t *table = request->collections.table;
    if (request->tagged || call->session || call->server || call->own_transaction ||
        !request->collections.filter ||
        !(request->may_be_index_only || (!table_is_log(table) && table->key.count > 0 &&
                                         !doc_is_empty(request->collections.filter)))) {
        return false;
    }
    DOC_EACH (option, request->find_opts) {
        if (!(name_in(bson_iter_key(&option), NAMES("projection", "sort"))
                  ? BSON_ITER_HOLDS_DOCUMENT(&option)
                  : iter_is(&option, "limit") && BSON_ITER_HOLDS_INT(&option) &&
                        bson_iter_as_int64(&option) > 0)) {
            return false;
        }
    }
    const mongoc_read_prefs_t *prefs = call->concerns.read_prefs
                                           ? call->concerns.read_prefs
                                           : mongoc_client_get_read_prefs(call->target.client);
    return mongoc_read_prefs_get_mode(prefs) == MONGOC_READ_PRIMARY;
}

static bool has_null(bson_iter_t fields)
{
    while (bson_iter_next(&fields)) {
        const bson_value_t *value =
            BSON_ITER_HOLDS_DOCUMENT(&fields) ? bson_iter_value(&fields) : NULL;
        if (BSON_ITER_HOLDS_NULL(&fields) ||
            (value &&
             memchr(value->value.v_doc.data, BSON_TYPE_NULL, value->value.v_doc.data_len) &&
             has_null(iter_children(&fields)))) {
            return true;
        }
    }
    return false;
}

static void abandon_cursor(call_t *call, const char *collection, int64_t id)
{
    (void)run_plain_command(call,
                            DOC(&call->arena, "killCursors", BCON_UTF8(collection), "cursors", "[",
                                BCON_INT64(id), "]"),
                            NULL);
    call_clear_failure(call);
}

bool quick_find(call_t *call, const read_request_t *request, quick_t *quick)
{
    if (!suits(call, request)) {
        return false;
    }
    const char *collection = request->collections.names.items[0];
    bson_t *command = arena_doc(&call->arena);
    BSON_APPEND_UTF8(command, "find", collection);
    BSON_APPEND_DOCUMENT(command, "filter", request->collections.filter);
    BSON_APPEND_INT32(command, "batchSize", MAX_DOCUMENTS);
    doc_append_all(command, request->find_opts);
    const bson_t *reply;
    if (!run_read_command(call, command, &reply)) {
        if (call_server_code(call) != 0 &&
            !call_failed_by_server_state(call)) { /* a cursor words it */
            call_clear_failure(call);
        }
        return false;
    }
    const int64_t open_cursor = doc_int(reply, "cursor.id");
    if (open_cursor != 0) {
        abandon_cursor(call, collection, open_cursor);
        return false;
    }
    *quick = (quick_t){iter_children_at(reply, "cursor.firstBatch"), arena_doc(&call->arena)};
    return !request->may_be_index_only || !has_null(quick->rest);
}

bool quick_next(quick_t *quick, const bson_t **doc)
{
    uint32_t length;
    const uint8_t *bytes;
    if (!bson_iter_next(&quick->rest)) {
        return false;
    }
    bson_iter_document(&quick->rest, &length, &bytes);
    *doc = quick->current;
    return bson_init_static(quick->current, bytes, length);
}
