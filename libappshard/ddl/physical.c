/* What the DDL commands share: finding, making and dropping a table's physical collections. */
#include "ddl/physical.h"

#include "base/invariant.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "catalog/record_update.h"
#include "write/write.h"

status_t ddl_begin(call_t *call, const bson_t *command)
{
    INVARIANT(call->kind != CALL_READ);
    if (call->in_callers_transaction) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "%s changes many collections, which a transaction cannot; run it "
                              "before the transaction",
                              doc_first_key(command));
    }
    TRY(write_check_target(call));
    return catalog_refresh(call);
}

status_t ddl_existing(call_t *call, collection_set_t *existing)
{
    TRY(catalog_open(call));
    return inventory_of_table(call, catalog_plan_input(call).opened, existing);
}

const char *ddl_first(call_t *call, const collection_set_t *existing)
{
    if (existing->names.count > 0) {
        return existing->names.items[0];
    }
    return catalog_partition_name(call, existing->table, first_partition(existing->table));
}

status_t ddl_make_first_partition(call_t *call)
{
    const table_t *log = catalog_log(call);
    destination_t first = destination_of(call, log, first_partition(log));
    return provision(call, &first, 1, PROVISION_VERIFIED);
}

bson_t *command_on(arena_t *arena, const bson_t *command, const char *collection)
{
    const char *name = doc_first_key(command);
    bson_t *copy = DOC(arena, BCON_UTF8(name), BCON_UTF8(collection));
    doc_append_except(copy, command, NAMES(name));
    return copy;
}

status_t drop_physical(call_t *call, const char *name)
{
    const arena_t mark = call->arena;
    const status_t status = metadata_write(call, DOC(&call->arena, "drop", BCON_UTF8(name)), NULL);
    arena_rewind(&call->arena, &mark);
    return status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND);
}

status_t drop_leftovers(call_t *call, const strings_t *names, bool only_retired)
{
    const strings_t leftovers = inventory_leftovers(call, names, only_retired);
    VEC_EACH (i, leftovers) {
        TRY(drop_physical(call, leftovers.items[i]));
    }
    return STATUS_OK;
}
