#include "ddl/ttl_end.h"

#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "plan/ttl.h"
#include "write/rows.h"

status_t ttl_end_sync_rows(call_t *call, const bson_t *former_indexes)
{
    const layout_t *layout = catalog_layout(call);
    const bson_t *expired =
        ttl_expired_filter(&call->arena, former_indexes, clock_wall_milliseconds());
    if (!expired || !layout_has_query_tables(layout)) {
        return STATUS_OK;
    }
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    VEC_EACH (t, layout->tables) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], &names);
        VEC_EACH (i, existing.names) {
            TRY(rows_sync_matches(call, existing.names.items[i], expired));
        }
    }
    return STATUS_OK;
}
