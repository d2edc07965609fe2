#include "write/predict.h"

#include "base/path.h"
#include "catalog/catalog.h"
#include "layout/names.h"
#include "plan/cover.h"
#include "plan/union.h"
#include "plan/update_effect.h"
#include "server/commands.h"

static bool place_everywhere(call_t *call, const bson_t *doc, const assignments_t *assignments,
                             partition_t *log_partition)
{
    const layout_t *layout = &call->catalog->layout;
    for (size_t i = layout->tables.count; i-- > 0;) {
        if (!place_new(&layout->tables.items[i], doc, assignments, log_partition,
                       &call->failure.error)) {
            return false;
        }
    }
    return true;
}

static bool check_outcome(call_t *call, const bson_t *doc, const assignments_t *assignments,
                          const char *collection)
{
    partition_t partition;
    if (!place_everywhere(call, doc, assignments, &partition)) {
        return false;
    }
    const char *new_place = partition_name(&call->arena, call_logical(call),
                                           layout_log(&call->catalog->layout), partition);
    if (call->catalog->deployment == DEPLOYMENT_STANDALONE && strcmp(new_place, collection) != 0) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_REFUSED,
            "the update would move a document from %s to %s, which needs a transaction; run the "
            "server as a replica set, or insert the new document and delete the old",
            collection, new_place);
    }
    return true;
}

/* Runs the stages, and collects the partition key fields of what they yield. */
static bool preview(call_t *call, const char *collection, list_t *stages, const bson_t *read_opts,
                    docs_t *outcomes)
{
    list_add(stages,
             DOC(&call->arena, "$project",
                 BCON_DOCUMENT(partition_key_projection(&call->arena, &call->catalog->layout))));
    mongoc_cursor_t *cursor = server_aggregate(call, collection, stages->doc, read_opts);
    const bson_t *doc;
    while (server_cursor_next(call, cursor, &doc)) {
        VEC_PUSH(&call->arena, *outcomes, arena_copy(&call->arena, doc));
    }
    mongoc_cursor_destroy(cursor);
    return !call_failed(call);
}

/* An update's pipeline may not do all that an aggregation may, and must not get to do it here. */
static bool stages_only_transform(arena_t *arena, const bson_t *stages)
{
    DOC_EACH (stage, stages) {
        if (!name_in(doc_first_key(iter_doc(arena, &stage)),
                     NAMES("$set", "$addFields", "$unset", "$project", "$replaceRoot",
                           "$replaceWith"))) {
            return false;
        }
    }
    return true;
}

bool predict_update(call_t *call, const operation_t *op, const bson_t *read_opts,
                    const char *collection, const docs_t *docs)
{
    arena_t *arena = &call->arena;
    strings_t paths = layout_partition_keys(arena, &call->catalog->layout);
    assignments_t assignments = {0};
    docs_t outcomes = *docs;
    const bool evident = update_assignments(arena, op->body, &paths, false, &assignments);
    if (!evident) {
        const bson_t *update_stages = update_preview(arena, op->body, &paths, false);
        if (!stages_only_transform(arena, update_stages)) {
            return true; /* the server rejects the update itself */
        }
        list_t ids = list_new(arena);
        VEC_EACH (i, *docs) {
            const bson_value_t id = doc_value(docs->items[i], "_id");
            list_add_value(&ids, &id);
        }
        list_t stages = list_new(arena);
        list_add(&stages, DOC(arena, "$match", BCON_DOCUMENT(filter_by_ids(arena, &ids))));
        list_add_all(&stages, update_stages);
        outcomes = (docs_t){0};
        assignments = (assignments_t){0};
        if (!preview(call, collection, &stages, read_opts, &outcomes)) {
            return false;
        }
    }
    VEC_EACH (i, outcomes) {
        /* Whatever the update does to `_id`, the server keeps the old one or fails it. */
        assignments_t with_id = assignments;
        with_id.capacity = with_id.count;
        const assignment_t id = {"_id",
                                 doc_value(docs->items[BSON_MIN(i, docs->count - 1)], "_id")};
        VEC_PUSH(arena, with_id, id);
        if (!check_outcome(call, outcomes.items[i], &with_id, collection)) {
            return false;
        }
    }
    return true;
}

/* A replacement takes only `_id` from the filter, and its assignments overwrite the rest. */
static bool upsert_assignments(call_t *call, const operation_t *op, const strings_t *paths,
                               assignments_t *assignments)
{
    *assignments = upsert_seed(&call->arena, op->filter);
    return update_assignments(&call->arena, op->body, paths, true, assignments);
}

static bool assigns(const assignments_t *assignments, const char *path)
{
    VEC_EACH (i, *assignments) {
        if (path_within(path, assignments->items[i].path)) {
            return true;
        }
    }
    return false;
}

bool predict_upsert(call_t *call, const operation_t *op, const bson_t *read_opts,
                    partition_t *partition, bson_value_t *id)
{
    arena_t *arena = &call->arena;
    const table_t *log = layout_log(&call->catalog->layout);
    strings_t paths = layout_partition_keys(arena, &call->catalog->layout);
    if (call->catalog->deployment == DEPLOYMENT_CLUSTER) {
        strings_add_once(arena, &paths, "_id");
    }
    assignments_t assignments;
    /* Where the server makes up the id, this one stands in, and the document is moved after. */
    bson_oid_t stand_in;
    bson_oid_init(&stand_in, NULL);
    const bson_t *base = DOC(arena, "_id", BCON_OID(&stand_in));
    *id = doc_value(base, "_id");
    if (upsert_assignments(call, op, &paths, &assignments)) {
        /* The filter's comes first, so that the server still rejects an update that changes it. */
        for (size_t i = assignments.count; i-- > 0;) {
            const assignment_t *item = &assignments.items[i];
            *id = strcmp(item->path, "_id") == 0 && item->value.value_type != BSON_TYPE_EOD
                      ? item->value
                      : *id;
        }
        return place_everywhere(call, base, &assignments, partition);
    }
    const bson_t *update_stages = update_preview(arena, op->body, &paths, true);
    *partition = first_partition(log);
    if (!stages_only_transform(arena, update_stages)) {
        return true;
    }
    const assignments_t seed = upsert_seed(arena, op->filter);
    list_t stages = list_new(arena);
    append_dummy_document(arena, &stages);
    list_add(&stages, DOC(arena, "$replaceWith", "{", "}"));
    list_add_all(&stages, seed_stages(arena, &seed));
    list_add_all(&stages, update_stages);
    list_add(&stages, DOC(arena, "$replaceWith", "{", "$mergeObjects", "[", BCON_DOCUMENT(base),
                          "$$ROOT", "]", "}"));
    docs_t outcomes = {0};
    if (!preview(call, partition_name(arena, call_logical(call), log, *partition), &stages,
                 read_opts, &outcomes)) {
        return false;
    }
    const bson_t *outcome = outcomes.count ? outcomes.items[0] : base;
    *id = doc_has(outcome, "_id") ? doc_value(outcome, "_id") : *id;
    return place_everywhere(call, outcome, NULL, partition);
}

static bool lands_in(const table_t *log, const assignments_t *assignments, partition_t partition)
{
    partition_t landing;
    return place_new(log, NULL, assignments, &landing, NULL) &&
           partition_compare(&landing, &partition) == 0;
}

bool predict_stays(call_t *call, const operation_t *op, partition_t partition)
{
    arena_t *arena = &call->arena;
    const table_t *log = layout_log(&call->catalog->layout);
    const strings_t paths = table_partition_key(arena, log);
    assignments_t assignments = {0};
    if (update_touches(op->body, &paths)) {
        bool all_assigned = update_assignments(arena, op->body, &paths, false, &assignments);
        VEC_EACH (i, paths) {
            all_assigned = all_assigned && assigns(&assignments, paths.items[i]);
        }
        if (!all_assigned || !lands_in(log, &assignments, partition)) {
            return false;
        }
    }
    if (!doc_flag(op->opts, "upsert")) {
        return true;
    }
    return upsert_assignments(call, op, &paths, &assignments) &&
           lands_in(log, &assignments, partition) &&
           (!strings_contain(&paths, "_id") || assigns(&assignments, "_id"));
}
