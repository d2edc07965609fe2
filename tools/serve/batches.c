#include "serve/batches.h"

#include "serve/wire.h"

enum { STATEMENT_OVERHEAD_BYTES = 24 };

typedef struct {
    int64_t matched;
    int64_t modified;
    list_t upserted;
    list_t errors;
} totals_t;

static const char *statements_field(const bson_t *command)
{
    const char *name = doc_first_key(command);
    if (strcmp(name, "insert") == 0) {
        return "documents";
    }
    if (strcmp(name, "update") == 0) {
        return "updates";
    }
    return strcmp(name, "delete") == 0 ? "deletes" : NULL;
}

/* A retryable write numbers its statements, and the server knows a retry by those numbers. */
static const bson_t *next_part(arena_t *arena, const bson_t *command, const docs_t *statements,
                               size_t *next)
{
    const char *field = statements_field(command);
    list_t taken = list_new(arena);
    list_t numbers = list_new(arena);
    for (size_t bytes = 0; *next < statements->count; ++*next) {
        bytes += statements->items[*next]->len + STATEMENT_OVERHEAD_BYTES;
        if (taken.count > 0 && bytes > WIRE_MAX_DOCUMENT_BYTES) {
            break;
        }
        list_add(&taken, statements->items[*next]);
        list_add_value(&numbers, &(bson_value_t){.value_type = BSON_TYPE_INT32,
                                                 .value.v_int32 = (int32_t)*next});
    }
    bson_t *part = doc_except(arena, command, NAMES(field));
    BSON_APPEND_ARRAY(part, field, taken.doc);
    if (doc_has(command, "txnNumber")) {
        BSON_APPEND_ARRAY(part, "stmtIds", numbers.doc);
    }
    return part;
}

static void add_moved(arena_t *arena, list_t *list, const bson_t *entries, size_t first)
{
    DOC_EACH (element, entries) {
        const bson_t *entry = iter_doc(arena, &element);
        bson_t *moved =
            DOC(arena, "index", BCON_INT32((int32_t)(doc_int(entry, "index") + (int64_t)first)));
        doc_append_except(moved, entry, NAMES("index"));
        list_add(list, moved);
    }
}

static const bson_t *whole_reply(arena_t *arena, const totals_t *totals, const bson_t *last)
{
    bson_t *reply = arena_doc(arena);
    doc_append_count(reply, "n", totals->matched);
    if (doc_has(last, "nModified")) {
        doc_append_count(reply, "nModified", totals->modified);
    }
    if (totals->upserted.count > 0) {
        BSON_APPEND_ARRAY(reply, "upserted", totals->upserted.doc);
    }
    if (totals->errors.count > 0) {
        BSON_APPEND_ARRAY(reply, "writeErrors", totals->errors.doc);
    }
    doc_append_except(reply, last, NAMES("n", "nModified", "upserted", "writeErrors"));
    return reply;
}

const bson_t *batches_send(arena_t *arena, const bson_t *command, bool stops_at_error, send_fn send,
                           void *context)
{
    const char *field = statements_field(command);
    const bson_t *array = field ? doc_child(arena, command, field) : NULL;
    docs_t statements = {0};
    bool are_documents = !doc_is_empty(array);
    DOC_EACH (element, array) {
        are_documents &= BSON_ITER_HOLDS_DOCUMENT(&element);
        VEC_PUSH(arena, statements, iter_doc(arena, &element));
    }
    if (!are_documents) {
        return send(context, command);
    }
    stops_at_error |= doc_is_ordered(command);
    totals_t totals = {.upserted = list_new(arena), .errors = list_new(arena)};
    const bson_t *reply = NULL;
    for (size_t next = 0;
         next < statements.count && !(stops_at_error && totals.errors.count > 0);) {
        const size_t first = next;
        reply = send(context, next_part(arena, command, &statements, &next));
        if (!doc_flag(reply, "ok")) {
            return reply;
        }
        totals.matched += doc_int(reply, "n");
        totals.modified += doc_int(reply, "nModified");
        add_moved(arena, &totals.upserted, doc_child(arena, reply, "upserted"), first);
        add_moved(arena, &totals.errors, doc_child(arena, reply, "writeErrors"), first);
    }
    /* The last part's wait for the write concern covers the earlier ones. */
    return whole_reply(arena, &totals, reply);
}
