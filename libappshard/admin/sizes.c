/* Reads sizes with collStats. */
#include "admin/sizes.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "server/commands.h"

status_t sizes_add(call_t *call, const char *name, sizes_t *sums)
{
    const arena_t mark = call->arena;
    const bson_t *stats = NULL;
    status_t status = run_internal_read(call, call->target.database,
                                        DOC(&call->arena, "collStats", BCON_UTF8(name)), &stats);
    status = status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND);
    TRY(status_tolerate(status, SERVER_COMMAND_NOT_SUPPORTED_ON_VIEW));
    sums->documents += doc_int(stats, "count") - doc_int(stats, "numOrphanDocs");
    sums->data_bytes += doc_int(stats, "size");
    sums->disk_bytes += doc_int(stats, "storageSize");
    sums->index_bytes += doc_int(stats, "totalIndexSize");
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t sizes_add_all(call_t *call, const strings_t *names, sizes_t *sums)
{
    VEC_EACH (i, *names) {
        TRY(sizes_add(call, names->items[i], sums));
    }
    return STATUS_OK;
}

status_t sizes_count_unrouted(call_t *call, int64_t *documents)
{
    sizes_t sums = {0};
    if (!table_has_logical_name(catalog_log(call))) {
        TRY(sizes_add(call, call_logical(call), &sums));
    }
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    const strings_t aside = inventory_aside(call, &names, ASIDE_DOCUMENTS);
    TRY(sizes_add_all(call, &aside, &sums));
    *documents = sums.documents;
    return STATUS_OK;
}

status_t sizes_count_checking_zero(call_t *call, const strings_t *names, int64_t *documents)
{
    sizes_t sums = {0};
    TRY(sizes_add_all(call, names, &sums));
    for (size_t i = 0; sums.documents == 0 && i < names->count; i++) {
        bool any = false;
        TRY(collection_has_documents(call, names->items[i], &any));
        if (any) {
            sums.documents = 1;
        }
    }
    *documents = sums.documents;
    return STATUS_OK;
}
