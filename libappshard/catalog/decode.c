#include "catalog/decode.h"

#include "catalog/router.h"
#include "layout/codec.h"
#include "plan/unique.h"

status_t catalog_damaged_record(call_t *call)
{
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "the record of %s in " LAYOUTS_COLLECTION
                          " is damaged; restore it from a backup",
                          call_logical_namespace(call));
}

static bool is_configured(call_t *call, const bson_t *tables)
{
    const layout_t *configured = call->target.state->configured;
    layout_t layout;
    return tables_decode(&call->arena, tables, configured, &layout) &&
           !layout_difference(&call->arena, &layout, configured);
}

const char *catalog_config_difference(call_t *call)
{
    if (catalog_is_plain(call)) {
        return NULL;
    }
    return layout_difference(&call->arena, catalog_layout(call), call->target.state->configured);
}

status_t catalog_check_fits_config(call_t *call)
{
    const record_t *record = catalog_record(call);
    const char *difference = catalog_config_difference(call);
    bool fits = !difference || is_configured(call, record->reshard.to);
    VEC_EACH (i, record->earlier) {
        fits = fits || is_configured(call, record->earlier.items[i]);
    }
    if (fits) {
        return STATUS_OK;
    }
    const char *name = call_logical_namespace(call);
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "%s is stored under another layout than %s gives (%s); restore the file, "
                          "or run \"appshard reshard %s\" to move the data",
                          name, call->target.router->config.path, difference, name);
}

status_t catalog_check_adopted(call_t *call, const char *what)
{
    if (!catalog_is_plain(call)) {
        return STATUS_OK;
    }
    const char *name = call_logical_namespace(call);
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "%s is one plain collection, whose documents are under no layout; run "
                          "\"appshard adopt %s\" before %s",
                          name, name, what);
}

static bool decode_tables(const call_t *call, catalog_t *catalog, const bson_t *tables,
                          bool is_plain, layout_t *layout)
{
    const layout_t *configured = call->target.state->configured;
    const layout_t settings = is_plain ? layout_plain(&catalog->arena, configured) : *configured;
    return tables_decode(&catalog->arena, tables, &settings, layout);
}

static status_t decode_layout(call_t *call, catalog_t *catalog)
{
    const record_t *record = &catalog->record;
    if (record->format > NEWEST_FORMAT) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "%s is stored in format %" PRId64
                              ", and this version knows only formats up to %d; upgrade libappshard",
                              call_logical_namespace(call), record->format, NEWEST_FORMAT);
    }
    DOC_EACH (table, record->tables) {
        const char *hash = doc_string(iter_doc(&call->arena, &table), "hash");
        if (hash && word_index(METHOD_WORDS, hash) < 0) {
            return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                  "%s is stored under the hash \"%s\", which this version does not "
                                  "know; upgrade libappshard",
                                  call_logical_namespace(call), hash);
        }
    }
    if (record->is_damaged ||
        !decode_tables(call, catalog, record->tables, record->is_plain, &catalog->layout)) {
        return catalog_damaged_record(call);
    }
    catalog->layout.wants_view = record->has_view;
    own_indexes_decode(&catalog->arena, record->own_indexes, &catalog->layout);
    if (record_is_resharding(record) &&
        !decode_tables(call, catalog, record->reshard.to, record->reshard.is_unsplit,
                       &catalog->next_layout)) {
        return catalog_damaged_record(call);
    }
    catalog->unique = unique_indexes_of(&call->arena, &catalog->layout, record->schema.indexes);
    return STATUS_OK;
}

status_t catalog_decode(call_t *call, const bson_t *stored, bool is_plain, catalog_t *catalog)
{
    catalog->record = record_decode(&catalog->arena, arena_copy(&catalog->arena, stored));
    catalog->layout = *call->target.state->configured;
    if (call->catalog) {
        catalog->server = call->catalog->server;
    } else {
        TRY(capabilities_read(call, &catalog->server));
        if (call->target.state->has_met_arbiter) {
            catalog->server.has_transactions = false;
        }
    }
    if (stored) {
        TRY(decode_layout(call, catalog));
    } else if (is_plain) {
        catalog->layout = layout_plain(&catalog->arena, call->target.state->configured);
    }
    catalog->footprint =
        footprint_of(&catalog->arena, &catalog->layout, catalog->record.schema.indexes);
    return STATUS_OK;
}
