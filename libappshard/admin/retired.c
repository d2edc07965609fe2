#include "admin/retired.h"

#include "admin/sizes.h"
#include "base/path.h"
#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "catalog/ownership.h"
#include "catalog/unknown.h"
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

typedef struct {
    const job_t *job;
    const retired_search_t *search;
    strings_t seen; /* Two earlier layouts may have retired one name. */
    int64_t holding;
    int64_t deleted;
} sweep_t;

static bool can_decide(const sweep_t *sweep, const table_t *table)
{
    arena_t *arena = &sweep->job->call->arena;
    strings_t fields = {0};
    if (table_is_log(table)) {
        return true;
    }
    if (sweep->search->field) {
        VEC_PUSH(arena, fields, path_root(arena, sweep->search->field));
    } else if (!filter_add_fields(arena, sweep->search->filter, &fields)) {
        return false;
    }
    VEC_EACH (i, fields) {
        if (strcmp(fields.items[i], "_id") != 0 &&
            !strings_contain(&table->fields, fields.items[i])) {
            return false;
        }
    }
    return true;
}

static status_t sweep_collections(sweep_t *sweep, const table_t *table, const strings_t *names)
{
    call_t *call = sweep->job->call;
    arena_t *arena = &call->arena;
    const bson_t *filter = can_decide(sweep, table) ? sweep->search->filter : arena_doc(arena);
    VEC_EACH (i, *names) {
        const char *name = names->items[i];
        if (strings_contain(&sweep->seen, name)) {
            continue;
        }
        VEC_PUSH(arena, sweep->seen, name);
        TRY(job_progress(sweep->job, "searching retired collections", (int64_t)i,
                         (int64_t)names->count));
        if (sweep->search->deletes) {
            int64_t deleted;
            TRY(job_delete_many(sweep->job, name, filter, &deleted));
            sweep->deleted += table_is_log(table) ? deleted : 0;
            continue;
        }
        const bson_t *command =
            DOC(arena, "find", BCON_UTF8(name), "filter",
                BCON_DOCUMENT(quirk_scannable(call, name, filter)), "projection", "{", "_id",
                BCON_INT32(1), "}", "limit", BCON_INT32(1));
        bool has_match;
        TRY(run_internal_find_any(call, command, &has_match));
        sweep->holding += has_match;
    }
    return STATUS_OK;
}

static status_t sweep_retired(sweep_t *sweep, const bson_t *tables, const strings_t *names)
{
    call_t *call = sweep->job->call;
    layout_t layout;
    if (!tables_decode(&call->arena, tables, catalog_layout(call), &layout)) {
        return catalog_damaged_record(call);
    }
    VEC_EACH (t, layout.tables) {
        const table_t *table = &layout.tables.items[t];
        const strings_t existing = inventory_select(call, table, names).names;
        TRY(table->state == TABLE_RETIRED ? sweep_collections(sweep, table, &existing) : STATUS_OK);
    }
    return STATUS_OK;
}

static status_t sweep_outside_layout(sweep_t *sweep, const strings_t *names)
{
    call_t *call = sweep->job->call;
    const layout_t *layout = catalog_layout(call);
    for (aside_kind_t kind = ASIDE_DOCUMENTS; kind <= ASIDE_UNKNOWN; kind++) {
        /* Nothing tells which table's rows are aside, and so which fields they have. */
        const table_t *table = kind == ASIDE_ROWS ? &(table_t){.name = "rows"} : layout_log(layout);
        const strings_t aside = inventory_aside(call, names, kind);
        TRY(sweep_collections(sweep, table, &aside));
    }
    if (sweep->search->field) {
        return STATUS_OK;
    }
    VEC_EACH (t, layout->tables) {
        const strings_t leaving =
            inventory_select_leaving(call, &layout->tables.items[t], names).names;
        TRY(sweep_collections(sweep, &layout->tables.items[t], &leaving));
    }
    destination_refs_t unknown = {0};
    TRY(unknown_list(call, &unknown));
    VEC_EACH (i, unknown) {
        TRY(sweep_collections(sweep, unknown.items[i]->table,
                              &(strings_t){&unknown.items[i]->name, 1, 1}));
    }
    return STATUS_OK;
}

status_t retired_search(const job_t *job, const retired_search_t *search, const char *holding,
                        const char *deleted)
{
    call_t *call = job->call;
    const docs_t *earlier = &catalog_record(call)->earlier;
    sweep_t sweep = {.job = job, .search = search};
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    VEC_EACH (i, *earlier) {
        TRY(sweep_retired(&sweep, earlier->items[i], &names));
    }
    TRY(sweep_outside_layout(&sweep, &names));
    doc_append_count(job->report, holding, sweep.holding);
    doc_append_count(job->report, deleted, sweep.deleted);
    return STATUS_OK;
}

static status_t retired_job(const job_t *job)
{
    call_t *call = job->call;
    const bson_t *filter = doc_child(&call->arena, job->opts, "filter");
    const retired_search_t search = {.filter = filter ? filter : arena_doc(&call->arena),
                                     .deletes = doc_flag(job->opts, "delete")};
    TRY(catalog_refresh(call));
    TRY(search.deletes ? ownership_check_all(call) : STATUS_OK);
    TRY(retired_report(call, job->report));
    return retired_search(job, &search, "holding", "deleted");
}

bool appshard_admin_retired(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_JOB, retired_job, NAMES("filter", "delete")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
