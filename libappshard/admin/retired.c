#include "admin/retired.h"

#include "admin/job.h"
#include "admin/sizes.h"
#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "layout/codec.h"
#include "plan/filter.h"
#include "server/commands.h"
#include "server/driver_quirks.h"

status_t retired_report(call_t *call, bson_t *report)
{
    strings_t names = {0};
    sizes_t sizes = {0};
    TRY(inventory_names(call, &names));
    const strings_t retired = inventory_leftovers(call, &names, true);
    TRY(sizes_add_all(call, &retired, &sizes));
    doc_append_count(report, "collections", (int64_t)retired.count);
    doc_append_count(report, "disk_bytes", sizes.disk_bytes + sizes.index_bytes);
    return STATUS_OK;
}

static bool can_decide(arena_t *arena, const table_t *table, const bson_t *filter)
{
    strings_t fields = {0};
    if (table_is_log(table)) {
        return true;
    }
    if (!filter_add_fields(arena, filter, &fields)) {
        return false;
    }
    VEC_EACH (i, fields) {
        if (!strings_contain(&table->fields, fields.items[i])) {
            return false;
        }
    }
    return true;
}

static status_t add_holding(call_t *call, const table_t *table, const strings_t *names,
                            const bson_t *filter, strings_t *holding)
{
    arena_t *arena = &call->arena;
    const collection_set_t existing = inventory_select(call, table, names);
    if (!can_decide(arena, table, filter)) {
        filter = arena_doc(arena);
    }

    VEC_EACH (i, existing.names) {
        const bson_t *command =
            DOC(arena, "find", BCON_UTF8(existing.names.items[i]), "filter",
                BCON_DOCUMENT(quirk_scannable(call, existing.names.items[i], filter)), "projection",
                "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT32(1));
        bool has_match;
        TRY(run_internal_find_any(call, command, &has_match));
        if (has_match) {
            strings_add_once(arena, holding, existing.names.items[i]);
        }
    }
    return STATUS_OK;
}

status_t retired_count_holding(call_t *call, const bson_t *filter, int64_t *holding)
{
    const docs_t *earlier = &catalog_record(call)->earlier;
    strings_t names = {0};
    strings_t found = {0};
    if (earlier->count > 0) {
        TRY(inventory_names(call, &names));
    }
    VEC_EACH (i, *earlier) {
        layout_t layout;
        if (!tables_decode(&call->arena, earlier->items[i], catalog_layout(call), &layout)) {
            return catalog_damaged_record(call);
        }
        VEC_EACH (t, layout.tables) {
            if (layout.tables.items[t].state == TABLE_RETIRED) {
                TRY(add_holding(call, &layout.tables.items[t], &names, filter, &found));
            }
        }
    }
    *holding = (int64_t)found.count;
    return STATUS_OK;
}

static status_t retired_job(const job_t *job)
{
    call_t *call = job->call;
    const bson_t *filter = doc_child(&call->arena, job->opts, "filter");
    int64_t holding = 0;
    TRY(catalog_refresh(call));
    TRY(retired_report(call, job->report));
    TRY(retired_count_holding(call, filter ? filter : arena_doc(&call->arena), &holding));
    doc_append_count(job->report, "holding", holding);
    return STATUS_OK;
}

bool appshard_admin_retired(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_JOB, retired_job, NAMES("filter")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
