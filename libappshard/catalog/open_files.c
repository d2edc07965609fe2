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
    if (!wire_own_read(call, "admin", command, &reply)) {
        call_clear_failure(call);
        return NULL;
    }
    return reply;
}

static int64_t read_limit(call_t *call)
{
    scratch_t *scratch = &call->scratch;
    int64_t limit =
        doc_int(ask(call, DOC(scratch, "hostInfo", BCON_INT32(1))), "extra.maxOpenFiles");
    if (limit > 0) {
        return limit;
    }
    DOC_EACH (line,
              doc_child(scratch, ask(call, DOC(scratch, "getLog", "startupWarnings")), "log")) {
        const char *text = iter_string(&line);
        const bson_t *warning =
            text ? scratch_adopt(scratch, bson_new_from_json((const uint8_t *)text, -1, NULL))
                 : NULL;
        if (doc_int(warning, "id") == OPEN_FILES_WARNING_ID) {
            limit = doc_int(warning, "attr.currentValue");
        }
    }
    return limit;
}

budget_t budget_read(call_t *call)
{
    const scratch_t mark = call->scratch;
    const bson_t *status = ask(call, DOC(&call->scratch, "serverStatus", BCON_INT32(1), "metrics",
                                         BCON_INT32(0), "locks", BCON_INT32(0)));
    budget_t budget = {.connections = doc_int(status, "connections.current")};
    if (doc_has(status, "catalogStats")) {
        /* Idle files are closed, but all may be opened again; dropped ones stay open a while. */
        const int64_t stored = doc_int(status, "catalogStats.collections") +
                               doc_int(status, "indexStats.count") +
                               2 * doc_int(status, "catalogStats.internalCollections");
        const int64_t open = doc_int(status, "wiredTiger.connection.files currently open");
        budget.used = BSON_MAX(stored, open) + budget.connections;
        budget.limit = read_limit(call);
        budget.known = budget.limit > 0;
    }
    scratch_rewind(&call->scratch, &mark);
    return budget;
}

int64_t budget_files_per_collection(call_t *call, const layout_t *layout, const table_t *table)
{
    return 2 + (int64_t)bson_count_keys(
                   schema_indexes(&call->scratch, layout, table, call->catalog->indexes));
}

bool budget_check(call_t *call, int64_t collections, int64_t files)
{
    if (files == 0 || call->catalog->deployment == DEPLOYMENT_CLUSTER) {
        return true;
    }
    const budget_t budget = budget_read(call);
    if (budget.known && budget.used + files + RESERVED_FILES > budget.limit) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_LIMIT,
            "%" PRId64 " collections need %" PRId64 " more open files, and the server uses %" PRId64
            " of its limit of %" PRId64 "; it would crash. Raise its limit (ulimit -n 64000, or "
            "LimitNOFILE under systemd), or use fewer buckets",
            collections, files, budget.used, budget.limit);
    }
    return true;
}

bool budget_check_layout(call_t *call, const layout_t *layout)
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
        files += absent * budget_files_per_collection(call, layout, table);
    }
    return budget_check(call, collections, files);
}
