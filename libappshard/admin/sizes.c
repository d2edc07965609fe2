#include "admin/sizes.h"

#include "catalog/preflight.h"
#include "layout/names.h"
#include "server/commands.h"

bool sizes_add(call_t *call, const char *name, sizes_t *sums)
{
    const arena_t mark = call->arena;
    const bson_t *stats = NULL;
    const bool ok = run_internal_command(call, call->target.database,
                                         DOC(&call->arena, "collStats", BCON_UTF8(name)), &stats) ||
                    call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND) ||
                    call_tolerate(call, SERVER_IS_A_VIEW);
    sums->documents += doc_int(stats, "count") - doc_int(stats, "numOrphanDocs");
    sums->data_bytes += doc_int(stats, "size");
    sums->disk_bytes += doc_int(stats, "storageSize");
    sums->index_bytes += doc_int(stats, "totalIndexSize");
    arena_rewind(&call->arena, &mark);
    return ok;
}

bool sizes_add_all(call_t *call, const strings_t *names, sizes_t *sums)
{
    VEC_EACH (i, *names) {
        if (!sizes_add(call, names->items[i], sums)) {
            return false;
        }
    }
    return true;
}

bool sizes_of_strays(call_t *call, int64_t *documents)
{
    sizes_t sums = {0};
    partition_t partition;
    const char *logical = call_logical(call);
    const bool ok =
        name_is_partition(logical, logical, layout_log(&call->catalog->layout), &partition) ||
        sizes_add(call, logical, &sums);
    *documents = sums.documents;
    return ok;
}

bool sizes_count_surely(call_t *call, const strings_t *names, int64_t *documents)
{
    sizes_t sizes = {0};
    bool ok = sizes_add_all(call, names, &sizes);
    for (size_t i = 0; ok && sizes.documents == 0 && i < names->count; i++) {
        bool any = false;
        ok = collection_has_documents(call, names->items[i], &any);
        sizes.documents = any ? 1 : 0;
    }
    *documents = sizes.documents;
    return ok;
}
