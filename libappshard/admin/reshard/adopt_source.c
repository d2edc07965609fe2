/* Looks at the existing collections to see what an adoption starts from. */
#include "admin/reshard/adopt_source.h"

#include "admin/sizes.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/router.h"
#include "server/commands.h"

static status_t list_and_count(call_t *call, const table_t *table, collection_set_t *existing,
                               int64_t *documents)
{
    TRY(inventory_of_table(call, table, existing));
    return sizes_count_checking_zero(call, &existing->names, documents);
}

/* Whether the text is an underscore and then only digits. */
static bool is_bucket_suffix(const char *suffix)
{
    if (suffix[0] != '_') {
        return false;
    }
    const size_t digits = strspn(suffix + 1, "0123456789");
    return digits > 0 && suffix[1 + digits] == '\0';
}

/* If shard.ini gives too few buckets or the wrong suffix, the documents of the other buckets would
 * be left out without a word. */
static status_t check_no_bucket_is_left_out(call_t *call, const collection_set_t *log)
{
    const size_t prefix_length = strlen(call_logical(call));
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    VEC_EACH (i, names) {
        const char *name = names.items[i];
        if (!is_bucket_suffix(name + prefix_length) || strings_contain(&log->names, name)) {
            continue;
        }
        bool any = false;
        TRY(collection_has_documents(call, name, &any));
        if (any) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "%s has documents, but is no bucket under shard.ini; check "
                                  "buckets and suffix, or rename it",
                                  name);
        }
    }
    return STATUS_OK;
}

/* All collections of a log must compare and validate alike, so their options must be equal. Their
 * indexes may differ, and the schema then has those of them all. */
static status_t read_log_schema(call_t *call, const collection_set_t *log, schema_t *schema)
{
    arena_t *arena = &call->arena;
    list_t indexes = list_new(arena);
    strings_t index_names = {0};
    *schema = (schema_t){.indexes = indexes.doc, .options = arena_doc(arena)};
    VEC_EACH (i, log->names) {
        schema_t own;
        TRY(preflight_read_schema(call, log->names.items[i], &own));
        if (i > 0 && !bson_equal(own.options, schema->options)) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "%s and %s have different options, such as a collation or a "
                                  "validator; make them alike",
                                  log->names.items[0], log->names.items[i]);
        }
        schema->options = own.options;
        DOC_EACH (element, own.indexes) {
            const char *name = doc_string(iter_doc(arena, &element), "name");
            if (!strings_contain(&index_names, name)) {
                VEC_PUSH(arena, index_names, name);
                list_add_iter(&indexes, &element);
            }
        }
    }
    return STATUS_OK;
}

status_t adopt_find_source(call_t *call, layout_t *source, schema_t *schema)
{
    const layout_t *configured = call->target.state->configured;
    *source = layout_copy(&call->call_arena, configured);
    source->tables.count = 1;
    source->wants_view = false;
    collection_set_t existing;
    int64_t documents = 0;
    /* With a record, programs are using the plain collection. */
    if (table_is_partitioned(layout_log(source)) && !record_exists(catalog_record(call))) {
        TRY(list_and_count(call, layout_log(source), &existing, &documents));
    }
    if (documents == 0) {
        *source = layout_plain(&call->call_arena, configured);
        TRY(list_and_count(call, layout_log(source), &existing, &documents));
    }
    if (documents == 0 || !source->is_plain) {
        TRY(check_no_bucket_is_left_out(call, &existing));
    }
    return read_log_schema(call, &existing, schema);
}
