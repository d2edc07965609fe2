#include "write/resync.h"

#include "catalog/catalog.h"
#include "layout/placement.h"
#include "read/scan.h"
#include "write/query_rows.h"

enum { SYNC_BATCH_SIZE = 10000 };

static status_t sync_rows_with_log(const docs_t *rows, void *context)
{
    call_t *call = context;
    const table_t *log = catalog_log(call);
    dirty_docs_t dirty = {0};
    VEC_EACH (i, *rows) {
        partition_t partition;
        (void)place_stored(log, rows->items[i], &partition, NULL);
        const dirty_doc_t dirty_doc = {.id = doc_value(rows->items[i], "_id"),
                                       .log_collection =
                                           catalog_partition_name(call, log, partition),
                                       .before = rows->items[i]};
        VEC_PUSH(&call->arena, dirty, dirty_doc);
    }
    return query_rows_sync(call, &dirty, NULL);
}

status_t resync_matches(call_t *call, const char *name, const bson_t *filter)
{
    return scan_batches(call, name, filter, NULL, SYNC_BATCH_SIZE, sync_rows_with_log, call);
}
