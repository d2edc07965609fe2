#include "admin/reshard/owned.h"

#include "admin/reshard/state.h"
#include "catalog/destination.h"
#include "server/commands.h"

static status_t read_uuid(call_t *call, const char *name, destination_t *destination)
{
    const arena_t mark = call->arena;
    *destination = (destination_t){.name = name};
    const bson_t *entry;
    TRY(server_collection_entry(call, name, false, &entry));
    destination_take_uuid(destination, entry);
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

static status_t run_if_present(migration_t *migration, const char *database, const char *name,
                               const bson_t *command)
{
    call_t *call = migration->call;
    destination_t destination;
    TRY(read_uuid(call, name, &destination));
    TRY(state_heartbeat_if_due(migration));
    if (!destination.has_uuid) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    bson_t *conditional = arena_doc(&call->arena);
    doc_append_all(conditional, command);
    destination_expect_uuid(&destination, conditional);
    TRY(run_write_command_with(call, database, migration->durability, conditional, NULL));
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t owned_drop(migration_t *migration, const char *name)
{
    return run_if_present(migration, migration->call->target.database, name,
                          DOC(&migration->call->arena, "drop", BCON_UTF8(name)));
}

status_t owned_rename(migration_t *migration, const char *name, const char *new_name)
{
    const bson_t *command = rename_command(migration->call, name, new_name);
    return run_if_present(migration, "admin", name, command);
}
