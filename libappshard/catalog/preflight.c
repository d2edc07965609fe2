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

static schema_t empty_schema(arena_t *arena)
{
    return (schema_t){.indexes = arena_doc(arena), .options = arena_doc(arena)};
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

status_t preflight_read_schema(call_t *call, const char *name, schema_t *schema)
{
    arena_t *arena = &call->arena;
    *schema = empty_schema(arena);
    const bson_t *entry;
    TRY(server_collection_entry(call, name, &entry));
    if (!entry) {
        return STATUS_OK;
    }
    schema->options = doc_child(arena, entry, "options");
    const bson_t *all = NULL;
    const status_t listed = server_list_indexes(call, name, &all);
    TRY(status_tolerate(listed, SERVER_COMMAND_NOT_SUPPORTED_ON_VIEW));
    list_t programs = list_new(arena);
    DOC_EACH (element, all) {
        bson_t *index = arena_adopt(arena, bson_copy(iter_doc(arena, &element)));
        /* The list leaves a simple collation out, and an index without one takes the default. */
        if (doc_has_collation(schema->options) && !doc_has(index, "collation")) {
            BCON_APPEND(index, "collation", "{", "locale", "simple", "}");
        }
        if (index_is_callers(index)) {
            list_add(&programs, index);
        }
    }
    schema->indexes = programs.doc;
    return STATUS_OK;
}

static status_t check_schema(call_t *call, const schema_t *schema)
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

status_t preflight_check(call_t *call, schema_t *schema, bool *is_plain)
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

static bool reads_collection(bson_iter_t fields, const char *name)
{
    while (bson_iter_next(&fields)) {
        const char *text = iter_string(&fields);
        if (text ? strcmp(text, name) == 0 && name_in(bson_iter_key(&fields),
                                                      NAMES("viewOn", "from", "coll", "$unionWith"))
                 : reads_collection(iter_children(&fields), name)) {
            return true;
        }
    }
    return false;
}

status_t preflight_list_views(call_t *call, docs_t *views)
{
    docs_t all = {0};
    TRY(server_list_collections(call, DOC(&call->arena, "type", "view"), false, &all));
    VEC_EACH (i, all) {
        if (reads_collection(iter_children_at(all.items[i], "options"), call_logical(call))) {
            VEC_PUSH(&call->arena, *views, all.items[i]);
        }
    }
    return STATUS_OK;
}

status_t preflight_check_views(call_t *call, const layout_t *layout, const bson_t *options)
{
    arena_t *arena = &call->arena;
    const bool has_view = layout_has_view(layout);
    if (table_has_logical_name(layout_log(layout))) {
        return STATUS_OK;
    }
    docs_t views = {0};
    TRY(preflight_list_views(call, &views));
    VEC_EACH (i, views) {
        const bson_t *definition = doc_child(arena, views.items[i], "options");
        const bool collates_alike = bson_equal(doc_only(arena, definition, NAMES("collation")),
                                               doc_only(arena, options, NAMES("collation")));
        if (!has_view || !collates_alike) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "the view %s reads %s, and could not once the log has other "
                                  "names; %s, or drop that view",
                                  doc_string(views.items[i], "name"), call_logical_namespace(call),
                                  has_view ? "give it the collection's collation"
                                           : "set view = yes on a log that is split");
        }
    }
    return STATUS_OK;
}
