#include "catalog/preflight.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/router.h"
#include "plan/schema.h"
#include "plan/unique.h"
#include "server/capabilities.h"
#include "server/commands.h"

static status_t check_empty(call_t *call, const char *name)
{
    bool any;
    TRY(collection_has_documents(call, name, &any));
    if (any) {
        return status_refusal(
            call, APPSHARD_ERROR_LAYOUT,
            "%s already holds documents that are under no layout; run \"appshard "
            "adopt %s\" to take them over, or rename it if they are of another collection",
            call_namespace(call, name), call_logical_namespace(call));
    }
    return STATUS_OK;
}

static existing_schema_t empty_schema(arena_t *arena)
{
    return (existing_schema_t){.indexes = arena_doc(arena), .options = arena_doc(arena)};
}

status_t preflight_check_options(call_t *call, const bson_t *options)
{
    bson_error_t error;
    if (!schema_check_options(options, &error)) {
        return status_from_error(call, &error, NULL);
    }
    return STATUS_OK;
}

status_t preflight_check_index(call_t *call, const layout_t *layout, const bson_t *options,
                               const bson_t *index)
{
    bson_error_t error;
    if (!schema_check_index(&call->arena, layout, options, index, &error)) {
        return status_from_error(call, &error, NULL);
    }
    const table_t *table = row_constraint_table(&call->arena, layout, index);
    if (!table) {
        return STATUS_OK;
    }
    capabilities_t server;
    TRY(capabilities_read(call, &server));
    if (server.has_transactions && !call->target.state->has_met_arbiter) {
        return STATUS_OK;
    }
    return status_refusal(
        call, APPSHARD_ERROR_REFUSED,
        "a unique index without the log's placing fields is enforced by the query "
        "table %s, which needs transactions; use a replica set, which may have "
        "one member",
        table->name);
}

status_t preflight_read_schema(call_t *call, const char *name, existing_schema_t *schema)
{
    arena_t *arena = &call->arena;
    *schema = empty_schema(arena);
    const bson_t *entry;
    TRY(server_collection_entry(call, name, false, &entry));
    if (!entry) {
        return STATUS_OK;
    }
    schema->options = doc_child(arena, entry, "options");
    const bson_t *all = NULL;
    const status_t listed = server_list_indexes(call, name, &all);
    TRY(status_tolerate(listed, SERVER_COMMAND_NOT_SUPPORTED_ON_VIEW));
    list_t programs = list_new(arena);
    DOC_EACH (element, all) {
        if (index_is_callers(iter_doc(arena, &element))) {
            list_add_iter(&programs, &element);
        }
    }
    schema->indexes = programs.doc;
    return STATUS_OK;
}

static status_t check_schema(call_t *call, const existing_schema_t *schema)
{
    TRY(preflight_check_options(call, schema->options));
    DOC_EACH (element, schema->indexes) {
        TRY(preflight_check_index(call, call->target.state->configured, schema->options,
                                  iter_doc(&call->arena, &element)));
    }
    return STATUS_OK;
}

static status_t check_table_is_empty(call_t *call, const table_t *table, const strings_t *names)
{
    VEC_EACH (i, *names) {
        if (catalog_table_has_name(call, table, names->items[i])) {
            TRY(check_empty(call, names->items[i]));
        }
    }
    return STATUS_OK;
}

status_t preflight_check(call_t *call, existing_schema_t *schema, bool *is_plain)
{
    const layout_t *layout = call->target.state->configured;
    const char *logical = call_logical(call);
    *schema = empty_schema(&call->arena);
    *is_plain = false;
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    if (table_is_partitioned(layout_log(layout))) {
        TRY(check_table_is_empty(call, layout_log(layout), &names));
    }
    const bool is_name_taken = strings_contain(&names, logical);
    if (is_name_taken) {
        TRY(collection_has_documents(call, logical, is_plain));
    }
    if (*is_plain) {
        return STATUS_OK;
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        TRY(check_table_is_empty(call, &layout->tables.items[t], &names));
    }
    if (is_name_taken) {
        TRY(preflight_read_schema(call, logical, schema));
    }
    return check_schema(call, schema);
}
