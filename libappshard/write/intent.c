#include "write/intent.h"

#include "base/lock.h"
#include "catalog/destination.h"
#include "catalog/record_update.h"

enum {
    /* Recovery would read a larger intent again and again, so that one is deleted at once. */
    MAX_REUSABLE_DOCUMENTS = 8,
    /* An intent names each id once for each table, and must fit in a document. */
    MAX_INTENT_BYTES = 4 << 20,
    ARRAY_ENTRY_BYTES = 8
};

intent_state_t *intent_state(collection_state_t *state)
{
    /* A child of fork() is a new writer, and must not overwrite the intents of its parent. */
    if (state->intents.fork_generation != fork_generation()) {
        state->intents = (intent_state_t){.fork_generation = fork_generation()};
    }
    return &state->intents;
}

static const bson_t *stored_id(call_t *call, const bson_oid_t *id)
{
    return DOC(&call->arena, "collection", BCON_UTF8(call_logical(call)), "intent", BCON_OID(id));
}

const bson_t *intents_filter(call_t *call)
{
    const bson_oid_t lowest = {{0}};
    bson_oid_t highest;
    memset(highest.bytes, UINT8_MAX, sizeof highest.bytes);
    return DOC(&call->arena, "_id", "{", "$gte", BCON_DOCUMENT(stored_id(call, &lowest)), "$lte",
               BCON_DOCUMENT(stored_id(call, &highest)), "}");
}

/* ---- The content ---- */

static void add_entry(arena_t *arena, list_t *entries, const char *collection, list_t *ids)
{
    const arena_t mark = *arena;
    list_add(entries, DOC(arena, "collection", BCON_UTF8(collection), "ids", BCON_ARRAY(ids->doc)));
    arena_rewind(arena, &mark);
    list_clear(ids);
}

static const char *log_collection_of(const dirty_doc_t *dirty)
{
    return dirty->log_collection ? dirty->log_collection : "";
}

static int compare_log_collections(const void *left, const void *right)
{
    return strcmp(log_collection_of(*(const dirty_doc_t *const *)left),
                  log_collection_of(*(const dirty_doc_t *const *)right));
}

static const bson_t *log_entries(call_t *call, const dirty_docs_t *dirty)
{
    arena_t *arena = &call->arena;
    const dirty_doc_t **sorted = arena_alloc(arena, dirty->count * sizeof(const dirty_doc_t *));
    VEC_EACH (i, *dirty) {
        sorted[i] = &dirty->items[i];
    }
    if (table_is_partitioned(catalog_log(call))) {
        qsort((void *)sorted, dirty->count, sizeof(const dirty_doc_t *), compare_log_collections);
    }
    list_t entries = list_new(arena);
    list_t ids = list_new(arena);
    VEC_EACH (i, *dirty) {
        list_add_value(&ids, &sorted[i]->id);
        if (i + 1 == dirty->count || compare_log_collections(&sorted[i], &sorted[i + 1]) != 0) {
            add_entry(arena, &entries, log_collection_of(sorted[i]), &ids);
        }
    }
    return entries.doc;
}

static void add_row_entries(call_t *call, const table_t *table, const dirty_docs_t *dirty,
                            list_t *entries)
{
    arena_t *arena = &call->arena;
    routed_docs_t routed = {0};
    VEC_EACH (i, *dirty) {
        routed_doc_t doc = {.doc_index = (uint32_t)i};
        if (copy_old_partition(call, table, &dirty->items[i], &doc.partition)) {
            VEC_PUSH(arena, routed, doc);
        }
    }
    destinations_t destinations = {0};
    destinations_group(call, table, &routed, &destinations);
    list_t ids = list_new(arena);
    VEC_EACH (d, destinations) {
        const destination_t *destination = &destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            list_add_value(&ids, &dirty->items[destination->doc_indexes.items[i]].id);
        }
        add_entry(arena, entries, destination->name, &ids);
    }
}

/* ---- Storing ---- */

static status_t write_layouts(call_t *call, const char *command, const char *field,
                              const bson_t *statements)
{
    bson_t *body = arena_doc(&call->arena);
    BSON_APPEND_UTF8(body, command, LAYOUTS_COLLECTION);
    BSON_APPEND_ARRAY(body, field, statements);
    return metadata_write_documents(call, body);
}

static status_t store(call_t *call, const bson_oid_t *id, const dirty_docs_t *dirty,
                      bool is_abandoned)
{
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    const layout_t *layout = catalog_layout(call);
    list_t rows = list_new(arena);
    for (size_t t = 1; t < layout->tables.count; t++) {
        add_row_entries(call, &layout->tables.items[t], dirty, &rows);
    }
    const bson_t *update = DOC(arena, "$set", "{", "abandoned", BCON_BOOL(is_abandoned), "log",
                               BCON_ARRAY(log_entries(call, dirty)), "rows", BCON_ARRAY(rows.doc),
                               "}", "$currentDate", "{", "at", BCON_BOOL(true), "}");
    const bson_t *statements =
        DOC(arena, "0", "{", "q", "{", "_id", BCON_DOCUMENT(stored_id(call, id)), "}", "u",
            BCON_DOCUMENT(update), "upsert", BCON_BOOL(true), "}");
    const status_t status = write_layouts(call, "update", "updates", statements);
    arena_rewind(arena, &mark);
    return status;
}

/* Returns as many documents from `first` on as fit in one intent. */
static dirty_docs_t docs_for_one_intent(call_t *call, const dirty_docs_t *dirty, size_t first)
{
    const size_t tables = catalog_layout(call)->tables.count;
    bson_t *buffer = arena_doc(&call->arena);
    dirty_docs_t docs = {.items = dirty->items + first};
    size_t bytes = 0;
    while (first + docs.count < dirty->count && bytes < MAX_INTENT_BYTES) {
        bson_reinit(buffer);
        BSON_APPEND_VALUE(buffer, "", &docs.items[docs.count].id);
        bytes += (buffer->len + ARRAY_ENTRY_BYTES) * tables;
        docs.count++;
    }
    return docs;
}

static intent_t take_intent(call_t *call, size_t documents)
{
    intent_t intent = {.is_reusable = documents <= MAX_REUSABLE_DOCUMENTS};
    bson_oid_init(&intent.id, NULL);
    global_lock();
    intent_state_t *state = intent_state(call->target.state);
    if (state->spare_count > 0) {
        state->spare_count--;
        intent.id = state->spares[state->spare_count];
    }
    global_unlock();
    return intent;
}

status_t intents_add(call_t *call, intents_t *intents, const dirty_docs_t *dirty)
{
    const bool has_rows = layout_has_query_tables(catalog_layout(call));
    for (size_t first = 0; has_rows && first < dirty->count;) {
        const dirty_docs_t docs = docs_for_one_intent(call, dirty, first);
        const intent_t intent = take_intent(call, docs.count);
        TRY(store(call, &intent.id, &docs, false));
        VEC_PUSH(&call->call_arena, *intents, intent);
        first += docs.count;
    }
    return STATUS_OK;
}

/* ---- Giving up ---- */

static bool keep_as_spare(call_t *call, const intent_t *intent)
{
    global_lock();
    intent_state_t *state = intent_state(call->target.state);
    const bool is_kept = intent->is_reusable && state->spare_count < COUNT_OF(state->spares);
    if (is_kept) {
        state->spares[state->spare_count] = intent->id;
        state->spare_count++;
    }
    global_unlock();
    return is_kept;
}

void intents_leave_for_recovery(intents_t *intents)
{
    intents->count = 0;
}

void intents_finish(call_t *call, intents_t *intents)
{
    /* Rows that did not meet the write concern may be rolled back, so recovery must look again. */
    if (call_root(call)->concern_error.error) {
        intents_leave_for_recovery(intents);
        return;
    }
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    list_t deletes = list_new(arena);
    VEC_EACH (i, *intents) {
        const intent_t *intent = &intents->items[i];
        if (keep_as_spare(call, intent)) {
            continue;
        }
        bson_t *filter = DOC(arena, "_id", BCON_DOCUMENT(stored_id(call, &intent->id)));
        if (intent->written_at != 0) {
            BSON_APPEND_DATE_TIME(filter, "at", intent->written_at);
        }
        list_add(&deletes, DOC(arena, "q", BCON_DOCUMENT(filter), "limit", BCON_INT32(1)));
    }
    if (deletes.count > 0) {
        status_ignore(write_layouts(call, "delete", "deletes", deletes.doc));
    }
    intents->count = 0;
    arena_rewind(arena, &mark);
}

static status_t store_abandoned(call_t *call, const dirty_docs_t *behind)
{
    for (size_t first = 0; first < behind->count;) {
        const dirty_docs_t docs = docs_for_one_intent(call, behind, first);
        bson_oid_t id;
        bson_oid_init(&id, NULL);
        TRY(store(call, &id, &docs, true));
        first += docs.count;
    }
    return STATUS_OK;
}

/* While recovery itself keeps failing, it keeps to its own backoff. Otherwise every write would try
 * all the unfinished work again. */
static void ask_for_recovery(call_t *call)
{
    global_lock();
    intent_state_t *state = intent_state(call->target.state);
    state->has_own_work = true;
    if (state->failed_recoveries == 0) {
        state->next_recovery_at = 0;
    }
    global_unlock();
}

status_t intents_abandon(call_t *call, intents_t *intents, const dirty_docs_t *behind,
                         status_t cause)
{
    const bool is_unreachable = status_is(cause, FAILURE_UNREACHABLE);
    if (!is_unreachable && call->catalog) {
        const status_t stored = store_abandoned(call, behind);
        if (!stored) {
            intents_finish(call, intents);
        }
    }
    intents_leave_for_recovery(intents);
    ask_for_recovery(call);
    const status_t status =
        status_refusal(call, APPSHARD_ERROR_BEHIND,
                       "stored; query table behind. The next write on %s finishes it. Cause: %s",
                       call_logical_namespace(call), cause->error.message);
    if (is_unreachable) {
        return status_with_kind(call, status, FAILURE_UNREACHABLE);
    }
    return status;
}
