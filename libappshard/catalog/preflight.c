#include "catalog/preflight.h"

#include "catalog/inventory.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "server/commands.h"

static bool would_be_taken(const call_t *call, const char *name)
{
    const layout_t *layout = call->target.binding->configured;
    VEC_EACH (i, layout->tables) {
        cell_t cell;
        if (name_is_cell(name, call_logical(call), &layout->tables.items[i], &cell)) {
            return true;
        }
    }
    return strcmp(name, call_logical(call)) == 0;
}

bool ground_holds_documents(call_t *call, const char *name, bool *any)
{
    const bson_t *reply;
    if (!wire_own_read(call, call->target.database,
                       DOC(&call->scratch, "find", BCON_UTF8(name), "projection", "{", "_id",
                           BCON_INT32(1), "}", "limit", BCON_INT32(1)),
                       &reply)) {
        return false;
    }
    *any = doc_has(reply, "cursor.firstBatch.0");
    return true;
}

static bool check_empty(call_t *call, const char *name)
{
    bool any;
    if (!ground_holds_documents(call, name, &any)) {
        return false;
    }
    return !any ||
           CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                     "%s already holds documents that are under no layout; run \"appshard adopt "
                     "%s\" to take them over",
                     call_namespace(call, name), call_namespace(call, call_logical(call)));
}

bool ground_read_plain(call_t *call, const char *name, const layout_t *layout, ground_t *ground)
{
    scratch_t *scratch = &call->scratch;
    docs_t entries = {0};
    const bson_t *reply;
    if (!wire_list_collections(call, DOC(scratch, "name", BCON_UTF8(name)), false, &entries)) {
        return false;
    }
    if (entries.count == 0) {
        return true;
    }
    ground->options = doc_child(scratch, entries.items[0], "options");
    if (!schema_check_options(ground->options, &call->failure.error) ||
        !wire_own_read(call, call->target.database, DOC(scratch, "listIndexes", BCON_UTF8(name)),
                       &reply)) {
        return false;
    }
    list_t indexes = list_new(scratch);
    DOC_EACH (element, doc_child(scratch, reply, "cursor.firstBatch")) {
        const bson_t *index = iter_doc(scratch, &element);
        if (index_is_callers(index)) {
            if (!schema_check_index(scratch, layout, ground->options, index,
                                    &call->failure.error)) {
                return false;
            }
            list_add(&indexes, index);
        }
    }
    ground->indexes = indexes.doc;
    return true;
}

bool ground_survey(call_t *call, ground_t *ground)
{
    *ground = (ground_t){scratch_doc(&call->scratch), scratch_doc(&call->scratch)};
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    VEC_EACH (i, names) {
        if (would_be_taken(call, names.items[i]) && !check_empty(call, names.items[i])) {
            return false;
        }
    }
    return !strings_contain(&names, call_logical(call)) ||
           ground_read_plain(call, call_logical(call), call->target.binding->configured, ground);
}
