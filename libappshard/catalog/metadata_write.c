#include "catalog/metadata_write.h"

#include "catalog/catalog.h"

/* A replica set rolls its oplog back from the end, so the caller's later write cannot survive
 * without a write of metadata, and that one need not wait. The shards of a cluster roll back
 * independently, so there it waits for a majority. */
durability_t metadata_durability(const call_t *call)
{
    const bool on_cluster = call->catalog && catalog_deployment(call) == DEPLOYMENT_CLUSTER;
    return on_cluster ? DURABILITY_MAJORITY : DURABILITY_PRIMARY;
}

status_t metadata_write(call_t *call, const bson_t *command, const bson_t **reply)
{
    return run_idempotent_write(call, metadata_durability(call), command, reply);
}

status_t metadata_write_documents(call_t *call, const bson_t *command)
{
    const bson_t *reply;
    TRY(metadata_write(call, command, &reply));
    return status_from_write_reply(call, reply, NULL);
}

status_t drop_physical(call_t *call, const char *name)
{
    const arena_t mark = call->arena;
    const status_t status = metadata_write(call, DOC(&call->arena, "drop", BCON_UTF8(name)), NULL);
    arena_rewind(&call->arena, &mark);
    return status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND);
}

status_t drop_if_empty_under(call_t *call, const destination_t *collection, const char *aside,
                             bool *was_empty)
{
    bson_t *rename = rename_command(call, collection->name, aside);
    destination_expect_uuid(collection, rename);
    TRY(run_internal_read(call, "admin", rename, NULL));
    bool has_documents;
    TRY(collection_has_documents(call, aside, &has_documents));
    *was_empty = !has_documents;
    return has_documents ? STATUS_OK : drop_physical(call, aside);
}
