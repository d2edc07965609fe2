#include "catalog/preflight.h"

#include "catalog/inventory.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "server/commands.h"

static bool would_be_taken(const call_t *call, const char *name)
{
    const layout_t *layout = call->target.state->configured;
    VEC_EACH (i, layout->tables) {
        partition_t partition;
        if (name_is_partition(name, call_logical(call), &layout->tables.items[i], &partition)) {
            return true;
        }
    }
    return strcmp(name, call_logical(call)) == 0;
}

bool collection_has_documents(call_t *call, const char *name, bool *any)
{
    const bson_t *reply;
    if (!run_internal_command(call, call->target.database,
                              DOC(&call->arena, "find", BCON_UTF8(name), "projection", "{", "_id",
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
    if (!collection_has_documents(call, name, &any)) {
        return false;
    }
    return !any ||
           CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                     "%s already holds documents that are under no layout; run \"appshard adopt "
                     "%s\" to take them over",
                     call_namespace(call, name), call_namespace(call, call_logical(call)));
}

bool preflight_read_schema(call_t *call, const char *name, const layout_t *layout,
                           existing_schema_t *existing_schema)
{
    arena_t *arena = &call->arena;
    docs_t entries = {0};
    const bson_t *reply;
    if (!server_list_collections(call, DOC(arena, "name", BCON_UTF8(name)), false, &entries)) {
        return false;
    }
    if (entries.count == 0) {
        return true;
    }
    existing_schema->options = doc_child(arena, entries.items[0], "options");
    if (!schema_check_options(existing_schema->options, &call->failure.error) ||
        !run_internal_command(call, call->target.database,
                              DOC(arena, "listIndexes", BCON_UTF8(name)), &reply)) {
        return false;
    }
    list_t indexes = list_new(arena);
    DOC_EACH (element, doc_child(arena, reply, "cursor.firstBatch")) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_is_callers(index)) {
            if (!schema_check_index(arena, layout, existing_schema->options, index,
                                    &call->failure.error)) {
                return false;
            }
            list_add(&indexes, index);
        }
    }
    existing_schema->indexes = indexes.doc;
    return true;
}

bool preflight_check(call_t *call, existing_schema_t *existing_schema)
{
    *existing_schema = (existing_schema_t){arena_doc(&call->arena), arena_doc(&call->arena)};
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
           preflight_read_schema(call, call_logical(call), call->target.state->configured,
                                 existing_schema);
}
