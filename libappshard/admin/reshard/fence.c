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
    return wire_write_on(call, "admin",
                         DOC(&call->scratch, "renameCollection",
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
    return wire_list_collections(call,
                                 DOC(&call->scratch, "name", BCON_UTF8(name), "type", "collection"),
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
        DOC(&call->scratch, "create", BCON_UTF8(name), "viewOn", LAYOUTS_COLLECTION, "pipeline",
            "[", "{", "$match", "{", "$expr", "{", "$toInt",
            "appshard: this collection has moved; use it through libappshard", "}", "}", "}", "]");
    for (int tries = 1; !wire_write(call, view, NULL); tries++) {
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
    const scratch_t mark = call->scratch;
    strings_t names = {0};
    bool ok = inventory_names(call, &names);
    for (size_t t = 0; ok && t < present->tables.count; t++) {
        const table_t *table = &migration->from.tables.items[t];
        const table_t *parked = &migration->parked.tables.items[t];
        const bool moves = migration_moves_table(migration, t);
        const scope_t existing = inventory_select(call, &present->tables.items[t], &names);
        for (size_t i = 0; ok && moves && i < existing.cells.count; i++) {
            const cell_t cell = existing.cells.items[i];
            ok = move(call, cell_name(&call->scratch, call_logical(call), table, cell),
                      cell_name(&call->scratch, call_logical(call), parked, cell)) &&
                 migration_beat(migration->job);
        }
    }
    scratch_rewind(&call->scratch, &mark);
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
