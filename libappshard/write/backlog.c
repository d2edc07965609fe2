#include "write/backlog.h"

#include "base/lock.h"
#include "catalog/catalog.h"
#include "catalog/router.h"

enum { MAX_BACKLOG_BYTES = 32 << 20 };

/* The caller holds global_lock(). */
static bool has_room(const collection_state_t *state)
{
    return !state->backlog || state->backlog->len < MAX_BACKLOG_BYTES;
}

static void add_one(collection_state_t *state, const dirty_doc_t *doc)
{
    bson_t *entry = BCON_NEW("log", BCON_UTF8(doc->log_collection));
    BSON_APPEND_VALUE(entry, "id", &doc->id);
    if (doc->before) {
        BSON_APPEND_DOCUMENT(entry, "before", doc->before);
    }
    global_lock();
    if (!state->backlog) {
        state->backlog = bson_new();
    }
    if (has_room(state)) {
        BSON_APPEND_DOCUMENT(state->backlog, "", entry);
    }
    global_unlock();
    bson_destroy(entry);
}

void backlog_add(call_t *call, const dirty_docs_t *dirty)
{
    if (call->catalog && !layout_has_query_tables(catalog_layout(call))) {
        return;
    }
    VEC_EACH (i, *dirty) {
        add_one(call->target.state, &dirty->items[i]);
    }
}

status_t backlog_add_after_failure(call_t *call, const dirty_docs_t *dirty, status_t cause)
{
    backlog_add(call, dirty);
    global_lock();
    const bool all_kept = has_room(call->target.state);
    global_unlock();
    const char *advice =
        all_kept ? "The next write heals it, or run" : "Too much is behind to heal by itself; run";
    const status_t behind =
        status_refusal(call, APPSHARD_ERROR_BEHIND,
                       "stored; query table behind. %s \"appshard repair %s\". Cause: %s", advice,
                       call_logical_namespace(call), cause->error.message);
    if (status_is(cause, FAILURE_UNREACHABLE)) {
        return status_with_kind(call, behind, FAILURE_UNREACHABLE);
    }
    return behind;
}

dirty_docs_t backlog_take(call_t *call)
{
    collection_state_t *state = call->target.state;
    global_lock();
    bson_t *backlog = state->backlog;
    state->backlog = NULL;
    global_unlock();
    dirty_docs_t dirty = {0};
    if (!backlog) {
        return dirty;
    }
    arena_adopt(&call->arena, backlog);
    DOC_EACH (element, backlog) {
        const bson_t *entry = iter_doc(&call->arena, &element);
        const dirty_doc_t doc = {.id = doc_value(entry, "id"),
                                 .log_collection = doc_string(entry, "log"),
                                 .before = doc_child(&call->arena, entry, "before")};
        VEC_PUSH(&call->arena, dirty, doc);
    }
    return dirty;
}
