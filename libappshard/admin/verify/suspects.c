/* Spools suspects, and reads them back. */
#include "admin/verify/suspects.h"

#include "base/invariant.h"

enum { LISTS_OF_THE_LOG = 2, LISTS_PER_COPY = 2 };

static void add_list(arena_t *arena, suspect_lists_t *lists, suspect_kind_t kind,
                     const table_t *copy)
{
    const suspect_list_t list = {.kind = kind, .copy = copy, .spool = spool_new(arena)};
    VEC_PUSH(arena, *lists, list);
}

suspect_lists_t suspect_lists_new(arena_t *arena, const tables_t *copies)
{
    suspect_lists_t lists = {0};
    add_list(arena, &lists, SUSPECT_REPEATED_ID, NULL);
    add_list(arena, &lists, SUSPECT_PLACEMENT, NULL);
    VEC_EACH (t, *copies) {
        add_list(arena, &lists, SUSPECT_DOCUMENT, copies->items[t]);
        add_list(arena, &lists, SUSPECT_ROW, copies->items[t]);
    }
    return lists;
}

suspect_list_t *suspect_list_of(const suspect_lists_t *lists, suspect_kind_t kind, size_t copy)
{
    size_t position = kind;
    if (position >= LISTS_OF_THE_LOG) {
        position += LISTS_PER_COPY * copy;
    }
    INVARIANT(position < lists->count && lists->items[position].kind == kind);
    return &lists->items[position];
}

int64_t suspect_lists_total(const suspect_lists_t *lists)
{
    int64_t total = 0;
    VEC_EACH (i, *lists) {
        total += lists->items[i].count;
    }
    return total;
}

status_t suspect_list_add(call_t *call, suspect_list_t *list, const bson_t *doc,
                          const char *collection, const char *log_collection)
{
    bson_t *entry = doc_only(&call->arena, doc, NAMES("_id"));
    BSON_APPEND_UTF8(entry, "in", collection);
    BSON_APPEND_UTF8(entry, "log", log_collection);
    list->count++;
    list->largest_bytes = BSON_MAX(list->largest_bytes, doc->len);
    bson_error_t error;
    if (!spool_add(list->spool, entry, &error)) {
        return status_from_error(call, &error, NULL);
    }
    return STATUS_OK;
}

status_t suspect_list_next(call_t *call, const suspect_list_t *list, suspect_t *suspect,
                           bool *found)
{
    const bson_t *entry;
    bson_error_t error;
    if (!spool_next(list->spool, &entry, &error)) {
        return status_from_error(call, &error, NULL);
    }
    *found = entry != NULL;
    if (entry) {
        entry = arena_copy(&call->arena, entry);
        *suspect = (suspect_t){.id = doc_value(entry, "_id"),
                               .collection = doc_string(entry, "in"),
                               .log_collection = doc_string(entry, "log")};
    }
    return STATUS_OK;
}
