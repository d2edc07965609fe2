#include "read/resolve.h"

#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "plan/cover.h"
#include "read/fetch.h"

/* An absent collection has no indexes. It fails a pipeline that needs one, and it gives an empty
 * answer where a plain collection would report that the hinted index is missing. */
static bool needs_existing_collections(call_t *call, const operation_t *op,
                                       const collection_set_t *collections)
{
    if (doc_mentions(collections->filter, NAMES("$text")) || filter_is_near(collections->filter)) {
        return true;
    }
    return doc_has(op->opts, "hint") &&
           (collections->names.count > 1 || !route_hinted_index(call, op, collections->table));
}

static status_t narrow_if_needed(call_t *call, const operation_t *op, collection_set_t *collections)
{
    if (!table_is_partitioned(collections->table) ||
        !needs_existing_collections(call, op, collections)) {
        return STATUS_OK;
    }
    /* Another process may have made the index that the operation needs. */
    TRY(catalog_refresh(call));
    return inventory_narrow(call, collections);
}

status_t resolve_collections(call_t *call, const operation_t *op, const read_plan_t *plan,
                             collection_set_t *collections)
{
    if (plan->access == ACCESS_FETCH) {
        TRY(fetch_start(call, op, plan, collections));
    } else {
        TRY(route_plan_collections(call, plan, collections));
    }
    if (plan->access == ACCESS_COVERED) {
        return STATUS_OK;
    }
    return narrow_if_needed(call, op, collections);
}

status_t resolve_recheck(call_t *call, int64_t matches, collection_set_t *collections,
                         bool *is_stale)
{
    const fetch_t *fetch = collections->fetch;
    *is_stale = false;
    if (!fetch) {
        return STATUS_OK;
    }
    TRY(fetch_recheck(call, matches, collections, is_stale));
    if (!*is_stale) {
        return STATUS_OK;
    }
    return narrow_if_needed(call, &fetch->op, collections);
}

status_t resolve_recheck_request(call_t *call, const docs_t *results, read_request_t *request,
                                 bool *is_stale)
{
    collection_set_t collections = request->collections;
    /* The request's own find may lack the `skip` that the query table has applied. */
    const operation_t *op = collections.is_window ? &collections.fetch->op : request->op;
    const int64_t matches = fetch_matches_in(&call->arena, request->op, results);
    TRY(resolve_recheck(call, matches, &collections, is_stale));
    if (!*is_stale) {
        return STATUS_OK;
    }
    const request_use_t use = request->tagged ? REQUEST_TAGGED : REQUEST_PLAIN;
    return route_request(call, op, &collections, use, request);
}
