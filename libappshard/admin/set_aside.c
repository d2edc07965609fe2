#include "admin/set_aside.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/router.h"
#include "read/by_id.h"
#include "read/scan.h"
#include "write/rows.h"
#include "write/unit.h"

typedef struct {
    call_t *call;
    const char *aside;
    bool is_new;        /* The documents have not been in the log. */
    dirty_doc_t in_log; /* The document at hand, as it will be once it is back. */
    int64_t blocked;    /* The documents that could not go back. */
} put_back_t;

/* Without a transaction, an interrupted move leaves the document in both places. */
static status_t settle_duplicate(put_back_t *put_back, const bson_t *doc)
{
    call_t *call = put_back->call;
    id_lookup_t lookup = {.id = put_back->in_log.id, .collection = put_back->in_log.log_collection};
    TRY(lookup_in_place(call, &(lookup_query_t){.table = catalog_log(call)},
                        &(id_lookups_t){&lookup, 1, 1}));
    if (!lookup.doc || !bson_equal(lookup.doc, doc)) {
        put_back->blocked++;
        return STATUS_OK;
    }
    TRY(rows_sync(call, &(due_rows_t){.dirty = {&put_back->in_log, 1, 1}}));
    return send_delete_many(call, &(destination_t){.name = put_back->aside},
                            doc_only(&call->arena, doc, NAMES("_id")), NULL);
}

static status_t put_back_document(const bson_t *doc, void *context)
{
    put_back_t *put_back = context;
    call_t *call = put_back->call;
    partition_t partition;
    if (!place_stored(catalog_log(call), doc, &partition, NULL)) {
        put_back->blocked++;
        return STATUS_OK;
    }
    put_back->in_log =
        (dirty_doc_t){.id = doc_value(doc, "_id"),
                      .log_collection = catalog_partition_name(call, catalog_log(call), partition),
                      .before = doc};
    /* A writer that looked for the document while it was aside may have removed its rows. */
    dirty_doc_t aside = put_back->in_log;
    aside.log_collection = put_back->aside;
    const status_t status = unit_move_for_job(call, &aside, put_back->is_new);
    if (status_has_code(status, SERVER_DUPLICATE_KEY)) {
        return settle_duplicate(put_back, doc);
    }
    return status;
}

static status_t put_back_documents(call_t *call, const char *aside, aside_kind_t kind)
{
    put_back_t put_back = {.call = call, .aside = aside, .is_new = kind == ASIDE_UNKNOWN};
    TRY(scan_each(call, aside, NULL, NULL, put_back_document, &put_back));
    if (put_back.blocked == 0) {
        return STATUS_OK;
    }
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "%s holds documents that were set aside (%" PRId64 "), and "
                          "whose ids or unique keys have been taken since; insert those that you "
                          "want to keep under other keys, and drop it",
                          call_namespace(call, aside), put_back.blocked);
}

static status_t put_back_and_drop(call_t *call, const char *aside, aside_kind_t kind)
{
    /* The process may remember the collection that is now aside under its old name. */
    catalog_invalidate(call->target.state);
    if (kind == ASIDE_DOCUMENTS || kind == ASIDE_UNKNOWN) {
        TRY(put_back_documents(call, aside, kind));
    } else if (kind == ASIDE_ROWS) {
        TRY(rows_sync_matches(call, aside, NULL));
    }
    return drop_physical(call, aside);
}

status_t set_aside_drop_if_empty(call_t *call, const destination_t *collection, bool *was_empty)
{
    /* This look keeps the time short in which a write would be hidden. */
    bool has_documents;
    *was_empty = false;
    TRY(collection_has_documents(call, collection->name, &has_documents));
    if (has_documents) {
        return STATUS_OK;
    }
    const aside_kind_t kind = table_is_log(collection->table) ? ASIDE_DOCUMENTS : ASIDE_ROWS;
    const char *aside = inventory_new_aside_name(call, kind);
    const status_t renamed =
        drop_if_empty_under(call, &(destination_t){.name = collection->name}, aside, was_empty);
    if (status_has_code(renamed, SERVER_NAMESPACE_NOT_FOUND)) {
        *was_empty = true;
        return STATUS_OK;
    }
    TRY(renamed);
    return *was_empty ? STATUS_OK : put_back_and_drop(call, aside, kind);
}

status_t set_aside_finish_all(call_t *call, bool takes_unknown)
{
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    status_t first_failure = STATUS_OK;
    VEC_EACH (i, names) {
        const aside_kind_t kind = inventory_aside_kind(call, names.items[i]);
        if (kind == ASIDE_NONE || (kind == ASIDE_UNKNOWN && !takes_unknown)) {
            continue;
        }
        const status_t status = put_back_and_drop(call, names.items[i], kind);
        if (!first_failure) {
            first_failure = status;
        }
    }
    return first_failure;
}
