#include "catalog/open_files.h"

#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "plan/schema.h"
#include "server/commands.h"

enum {
    /* These are left for journals, sorts that spill to disk, and connections still to come. */
    RESERVED_FILES = 64,
    /* The server reports neither its pollers and timers, nor the files of its own databases. A
     * replica set of one member has about 65 of those. */
    UNREPORTED_FILES = 80,
    /* A collection has one file for its documents and one for the index on `_id`. */
    FILES_OF_BARE_COLLECTION = 2
};

/* The startup warning that the limit is low, and where it gives the limit. */
static const char LOW_LIMIT_WARNING[] = "\"id\":22184,";
static const char LIMIT_FIELD[] = "\"currentValue\":";

/* Returns NULL after a failure. The check is a courtesy, and must not need any rights. */
static const bson_t *ask_server(call_t *call, const bson_t *command)
{
    const bson_t *reply;
    const status_t status = run_internal_read(call, "admin", command, &reply);
    return status ? NULL : reply;
}

static int64_t limit_in_startup_warnings(call_t *call)
{
    arena_t *arena = &call->arena;
    const bson_t *reply = ask_server(call, DOC(arena, "getLog", "startupWarnings"));
    int64_t limit = 0;
    DOC_EACH (line, doc_child(arena, reply, "log")) {
        /* libbson 1.23 rejects the dates of the server's log, so the line is searched as text. */
        const char *text = iter_string(&line);
        const char *value =
            text && strstr(text, LOW_LIMIT_WARNING) ? strstr(text, LIMIT_FIELD) : NULL;
        if (value) {
            limit = strtoll(value + strlen(LIMIT_FIELD), NULL, 10);
        }
    }
    return limit;
}

static int64_t read_limit(call_t *call)
{
    const bson_t *host = ask_server(call, DOC(&call->arena, "hostInfo", BCON_INT32(1)));
    /* MongoDB 6.0 has the field one level deeper. */
    const int64_t limit =
        BSON_MAX(doc_int(host, "extra.maxOpenFiles"), doc_int(host, "extra.extra.maxOpenFiles"));
    if (limit > 0) {
        return limit;
    }
    return limit_in_startup_warnings(call);
}

open_files_t open_files_read(call_t *call)
{
    const arena_t mark = call->arena;
    const bson_t *stats = ask_server(call, DOC(&call->arena, "serverStatus", BCON_INT32(1),
                                               "metrics", BCON_INT32(0), "locks", BCON_INT32(0)));
    open_files_t files = {.connections = doc_int(stats, "connections.current")};
    if (doc_has(stats, "catalogStats")) {
        /* The server closes idle files but may open all again, and it keeps a dropped collection's
         * files open for a while. So either count can be the larger one. */
        const int64_t stored =
            doc_int(stats, "catalogStats.collections") + doc_int(stats, "indexStats.count") +
            FILES_OF_BARE_COLLECTION * doc_int(stats, "catalogStats.internalCollections");
        const int64_t open = doc_int(stats, "wiredTiger.connection.files currently open");
        files.used = BSON_MAX(stored, open) + files.connections + UNREPORTED_FILES;
        files.limit = read_limit(call);
        files.known = files.limit > 0;
    }
    arena_rewind(&call->arena, &mark);
    return files;
}

int64_t open_files_per_collection(call_t *call, const layout_t *layout, const table_t *table)
{
    const arena_t mark = call->arena;
    const uint32_t indexes =
        bson_count_keys(schema_indexes(&call->arena, layout, table, catalog_record(call)->schema));
    arena_rewind(&call->arena, &mark);
    return FILES_OF_BARE_COLLECTION + (int64_t)indexes;
}

status_t open_files_check(call_t *call, int64_t collections, int64_t files)
{
    if (files == 0 || catalog_deployment(call) == DEPLOYMENT_CLUSTER) {
        return STATUS_OK;
    }
    const open_files_t server = open_files_read(call);
    if (server.known && server.used + files + RESERVED_FILES > server.limit) {
        return status_refusal(
            call, APPSHARD_ERROR_LIMIT,
            "%" PRId64 " %s %" PRId64 " more open files, and the server uses %" PRId64
            " of its limit of %" PRId64 "; it would crash. Raise its limit (ulimit -n 64000, or "
            "LimitNOFILE under systemd), or use fewer buckets",
            collections, collections == 1 ? "collection needs" : "collections need", files,
            server.used, server.limit);
    }
    return STATUS_OK;
}

status_t open_files_check_layout(call_t *call, const layout_t *layout)
{
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    int64_t collections = 0;
    int64_t files = 0;
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        const int64_t needed = (int64_t)table_collections_per_period(table);
        const int64_t existing = (int64_t)inventory_select(call, table, &names).names.count;
        const int64_t absent = BSON_MAX(needed - existing, 0);
        collections += absent;
        files += absent * open_files_per_collection(call, layout, table);
    }
    return open_files_check(call, collections, files);
}

/* Returns the files that the periods of the coming week need. */
static int64_t files_for_window(call_t *call)
{
    const layout_t *layout = catalog_layout(call);
    int64_t files = 0;
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        if (table->period == PERIOD_NONE) {
            continue;
        }
        const period_window_t window =
            layout_window(layout, table->period, clock_wall_milliseconds());
        const int64_t periods =
            1 + window.last - period_of(table->period, clock_wall_milliseconds());
        files += periods * (int64_t)table_collections_per_period(table) *
                 open_files_per_collection(call, layout, table);
    }
    return files;
}

status_t open_files_check_outside_window(call_t *call, const open_files_t *server, int64_t files)
{
    /* A week of many buckets may not fit at all, and then must not keep every older date out. */
    const int64_t reserve = BSON_MIN(files_for_window(call), server->limit / 2) + RESERVED_FILES;
    if (server->known && server->used + files + reserve > server->limit) {
        return status_refusal(call, APPSHARD_ERROR_KEY,
                              "the server uses %" PRId64 " of its %" PRId64 " open files, and the "
                              "rest are kept for the coming week; mend the document's date, or "
                              "raise the server's limit (ulimit -n 64000)",
                              server->used, server->limit);
    }
    return STATUS_OK;
}
