#include "catalog/open_files.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "plan/schema.h"
#include "server/commands.h"

/* For journals, sorts that spill, and connections still to come. */
enum { RESERVED_FILES = 64, OPEN_FILES_WARNING_ID = 22184 };

static const bson_t *ask(call_t *call, const bson_t *command)
{
    const bson_t *reply;
    if (!run_internal_command(call, "admin", command, &reply)) {
        call_clear_failure(call);
        return NULL;
    }
    return reply;
}

static int64_t read_limit(call_t *call)
{
    arena_t *arena = &call->arena;
    int64_t limit = doc_int(ask(call, DOC(arena, "hostInfo", BCON_INT32(1))), "extra.maxOpenFiles");
    if (limit > 0) {
        return limit;
    }
    DOC_EACH (line, doc_child(arena, ask(call, DOC(arena, "getLog", "startupWarnings")), "log")) {
        const char *text = iter_string(&line);
        const bson_t *warning =
            text ? arena_adopt(arena, bson_new_from_json((const uint8_t *)text, -1, NULL)) : NULL;
        if (doc_int(warning, "id") == OPEN_FILES_WARNING_ID) {
            limit = doc_int(warning, "attr.currentValue");
        }
    }
    return limit;
}

open_files_t open_files_read(call_t *call)
{
    const arena_t mark = call->arena;
    const bson_t *status = ask(call, DOC(&call->arena, "serverStatus", BCON_INT32(1), "metrics",
                                         BCON_INT32(0), "locks", BCON_INT32(0)));
    open_files_t open_files = {.connections = doc_int(status, "connections.current")};
    if (doc_has(status, "catalogStats")) {
        /* Idle files are closed, but all may be opened again; dropped ones stay open a while. */
        const int64_t stored = doc_int(status, "catalogStats.collections") +
                               doc_int(status, "indexStats.count") +
                               2 * doc_int(status, "catalogStats.internalCollections");
        const int64_t open = doc_int(status, "wiredTiger.connection.files currently open");
        open_files.used = BSON_MAX(stored, open) + open_files.connections;
        open_files.limit = read_limit(call);
        open_files.known = open_files.limit > 0;
    }
    arena_rewind(&call->arena, &mark);
    return open_files;
}

int64_t open_files_per_collection(call_t *call, const layout_t *layout, const table_t *table)
{
    return 2 + (int64_t)bson_count_keys(
                   schema_indexes(&call->arena, layout, table, call->catalog->indexes));
}

bool open_files_check(call_t *call, int64_t collections, int64_t files)
{
    if (files == 0 || call->catalog->deployment == DEPLOYMENT_CLUSTER) {
        return true;
    }
    const open_files_t open_files = open_files_read(call);
    if (open_files.known && open_files.used + files + RESERVED_FILES > open_files.limit) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_LIMIT,
            "%" PRId64 " collections need %" PRId64 " more open files, and the server uses %" PRId64
            " of its limit of %" PRId64 "; it would crash. Raise its limit (ulimit -n 64000, or "
            "LimitNOFILE under systemd), or use fewer buckets",
            collections, files, open_files.used, open_files.limit);
    }
    return true;
}

bool open_files_check_layout(call_t *call, const layout_t *layout)
{
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    int64_t collections = 0;
    int64_t files = 0;
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        const int64_t existing = (int64_t)inventory_select(call, table, &names).names.count;
        const int64_t absent =
            BSON_MAX((int64_t)table_value_count(table) * table_bucket_count(table) - existing, 0);
        collections += absent;
        files += absent * open_files_per_collection(call, layout, table);
    }
    return open_files_check(call, collections, files);
}
