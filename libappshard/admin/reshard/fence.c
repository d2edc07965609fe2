#include "admin/reshard/fence.h"

#include "admin/scan.h"
#include "catalog/inventory.h"
#include "ddl/collection.h"
#include "layout/names.h"
#include "server/commands.h"
#include "write/sender.h"

enum { TRIES = 10, RESCUED_AT_ONCE = 1000 };

static bool rename_collection(call_t *call, const char *name, const char *new_name)
{
    return run_write_command_on(call, "admin",
                                DOC(&call->arena, "renameCollection",
                                    BCON_UTF8(call_namespace(call, name)), "to",
                                    BCON_UTF8(call_namespace(call, new_name))),
                                NULL);
}

typedef struct {
    call_t *call;
    const char *parked;
} rescue_t;

static bool rescue_batch(const docs_t *docs, void *context)
{
    const rescue_t *rescue = context;
    const destination_t destination = {.name = rescue->parked};
    sender_t inserts = sender_new(rescue->call, &destination, "insert", "documents");
    inserts.skips_duplicates = true;
    VEC_EACH (i, *docs) {
        if (!sender_add(&inserts, docs->items[i])) {
            return false;
        }
    }
    return sender_flush(&inserts);
}

/* A late write may have made the collection again between its rename and its view. */
static bool vacate(call_t *call, const char *name, const char *parked)
{
    docs_t entries = {0};
    return server_list_collections(call,
                                   DOC(&call->arena, "name", BCON_UTF8(name), "type", "collection"),
                                   true, &entries) &&
           (entries.count == 0 || scan_batches(call, name, NULL, NULL, RESCUED_AT_ONCE,
                                               rescue_batch, &(rescue_t){call, parked})) &&
           drop_physical(call, name);
}

/* The server fails to convert the text as it prepares any read, and quotes it. */
static bool raise_one(call_t *call, const char *name, const char *parked)
{
    if (!rename_collection(call, name, parked)) {
        return false;
    }
    const bson_t *view =
        DOC(&call->arena, "create", BCON_UTF8(name), "viewOn", LAYOUTS_COLLECTION, "pipeline", "[",
            "{", "$match", "{", "$expr", "{", "$toInt",
            "appshard: this collection has moved; use it through libappshard", "}", "}", "}", "]");
    for (int tries = 1; !run_write_command(call, view, NULL); tries++) {
        if (tries == TRIES || !call_tolerate(call, SERVER_NAMESPACE_EXISTS) ||
            !vacate(call, name, parked)) {
            return false;
        }
    }
    return true;
}

static bool lower_one(call_t *call, const char *name, const char *parked)
{
    for (int tries = 1; vacate(call, name, parked); tries++) {
        if (rename_collection(call, parked, name)) {
            return true;
        }
        if (tries == TRIES || !call_tolerate(call, SERVER_NAMESPACE_EXISTS)) {
            break;
        }
    }
    return false;
}

/* The log comes first, so that a writer meets a fence before it has done anything. */
static bool for_each_moved(migration_t *migration, const layout_t *present,
                           bool (*move)(call_t *call, const char *name, const char *parked))
{
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    strings_t names = {0};
    bool ok = inventory_names(call, &names);
    for (size_t t = 0; ok && t < present->tables.count; t++) {
        const table_t *table = &migration->from.tables.items[t];
        const table_t *parked = &migration->parked.tables.items[t];
        const bool moves = migration_moves_table(migration, t);
        const collection_set_t existing = inventory_select(call, &present->tables.items[t], &names);
        for (size_t i = 0; ok && moves && i < existing.partitions.count; i++) {
            const partition_t partition = existing.partitions.items[i];
            ok = move(call, partition_name(&call->arena, call_logical(call), table, partition),
                      partition_name(&call->arena, call_logical(call), parked, partition)) &&
                 migration_beat(migration->job);
        }
    }
    arena_rewind(&call->arena, &mark);
    return ok;
}

bool fences_raise(migration_t *migration)
{
    const bool ok = for_each_moved(migration, &migration->from, raise_one);
    migration->log = layout_log(&migration->parked);
    return ok;
}

bool fences_lower(migration_t *migration)
{
    migration->log = layout_log(&migration->from);
    return for_each_moved(migration, &migration->parked, lower_one);
}
