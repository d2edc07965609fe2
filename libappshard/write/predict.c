#include "write/predict.h"

#include "base/path.h"
#include "catalog/admission.h"
#include "catalog/catalog.h"
#include "layout/order.h"
#include "plan/union.h"
#include "plan/update_effect.h"
#include "server/cursor.h"

/* Checks that every table has a partition for the document, and gives the log's. Without
 * `admission` it fails for any period that is not recorded. */
static status_t place_in_all_tables(call_t *call, const bson_t *doc,
                                    const assignments_t *assignments, admission_t *admission,
                                    partition_t *log_partition)
{
    const layout_t *layout = catalog_layout(call);
    /* The log is the first table, so going backwards leaves its partition in the result. */
    for (size_t i = layout->tables.count; i-- > 0;) {
        const table_t *table = &layout->tables.items[i];
        bson_error_t error;
        if (!place_new(table, doc, assignments, log_partition, &error)) {
            return status_from_error(call, &error, NULL);
        }
        if (!catalog_has_period(call, table, log_partition->period)) {
            TRY(admission ? admission_add(call, admission, table, log_partition->period)
                          : status_overtaken(call));
        }
    }
    return STATUS_OK;
}

static status_t place_upsert(call_t *call, const bson_t *doc, const assignments_t *assignments,
                             partition_t *log_partition)
{
    admission_t admission = {0};
    TRY(place_in_all_tables(call, doc, assignments, &admission, log_partition));
    return admission_record(call, &admission);
}

static status_t check_updated_document(call_t *call, const bson_t *doc,
                                       const assignments_t *assignments, admission_t *admission,
                                       const char *collection)
{
    partition_t partition;
    TRY(place_in_all_tables(call, doc, assignments, admission, &partition));
    const char *new_collection = catalog_partition_name(call, catalog_log(call), partition);
    if (!call->catalog->server.has_transactions && strcmp(new_collection, collection) != 0) {
        return status_refusal(
            call, APPSHARD_ERROR_REFUSED,
            "the update would move a document from %s to %s, which needs a transaction; run the "
            "server as a replica set, or as a cluster without arbiters, or insert the new document "
            "and delete the old",
            collection, new_collection);
    }
    return STATUS_OK;
}

/* Runs the stages on the server, and appends the partition keys of each document that they give. */
static status_t run_preview(call_t *call, const char *collection, list_t *stages,
                            const bson_t *read_opts, docs_t *previews)
{
    arena_t *arena = &call->arena;
    const bson_t *projection = partition_key_projection(arena, catalog_layout(call));
    list_add(stages, DOC(arena, "$project", BCON_DOCUMENT(projection)));
    server_cursor_t *cursor = server_aggregate(call, collection, stages->doc, read_opts);
    const bson_t *doc;
    status_t status = server_cursor_next(call, cursor, &doc);
    while (doc) {
        VEC_PUSH(arena, *previews, arena_copy(arena, doc));
        status = server_cursor_next(call, cursor, &doc);
    }
    server_cursor_destroy(cursor);
    return status;
}

/* The server allows only these stages in an update. A preview is an aggregate, which would also run
 * a stage such as $out. So an update with any other is not previewed, and the server rejects it. */
static bool are_update_stages(arena_t *arena, const bson_t *stages)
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

/* Appends the documents as the update would leave them; none if the server will reject it. */
static status_t preview_update(call_t *call, const bson_t *update_stages, const bson_t *read_opts,
                               const char *collection, const docs_t *docs, docs_t *previews)
{
    arena_t *arena = &call->arena;
    if (!are_update_stages(arena, update_stages)) {
        return STATUS_OK;
    }
    list_t ids = list_new(arena);
    VEC_EACH (i, *docs) {
        list_add_field(&ids, docs->items[i], "_id");
    }
    list_t stages = list_new(arena);
    list_add(&stages, DOC(arena, "$match", BCON_DOCUMENT(filter_by_ids(arena, &ids))));
    list_add_all(&stages, update_stages);
    return run_preview(call, collection, &stages, read_opts, previews);
}

static status_t predict_together(call_t *call, const operation_t *op, const bson_t *read_opts,
                                 const char *collection, const docs_t *docs)
{
    arena_t *arena = &call->arena;
    const strings_t paths = layout_partition_keys(arena, catalog_layout(call));
    /* Each document after the update is one of `bases` with the assignments applied. */
    assignments_t assignments = {0};
    docs_t bases = *docs;
    if (!update_assignments(arena, op->body, &paths, false, &assignments)) {
        assignments = (assignments_t){0};
        bases = (docs_t){0};
        const bson_t *update_stages = update_preview(arena, op->body, &paths, false);
        TRY(preview_update(call, update_stages, read_opts, collection, docs, &bases));
    }
    /* Whatever the update does to `_id`, the server either keeps the old one or fails. */
    VEC_PUSH(arena, assignments, (assignment_t){.path = "_id"});
    assignment_t *old_id = &assignments.items[assignments.count - 1];
    admission_t admission = {0};
    VEC_EACH (i, bases) {
        old_id->value = doc_value(docs->items[BSON_MIN(i, docs->count - 1)], "_id");
        TRY(check_updated_document(call, bases.items[i], &assignments, &admission, collection));
    }
    return admission_record(call, &admission);
}

/* Previews come in any order, and may have lost their ids. That is harmless while the id of any
 * document of the collection gives the same place. Under a compound range it does not. */
static bool needs_own_id(arena_t *arena, const table_t *log)
{
    const strings_t key = table_partition_key(arena, log);
    bool has_id = false;
    VEC_EACH (i, key) {
        has_id = has_id || strcmp(path_root(arena, key.items[i]), "_id") == 0;
    }
    return has_id && key.count > 1 && log->method == METHOD_RANGES;
}

status_t predict_update(call_t *call, const modification_t *modification,
                        const id_lookups_t *matches)
{
    if (!modification->plan.effects.changes_partition_key) {
        return STATUS_OK;
    }
    const bool goes_alone = needs_own_id(&call->arena, catalog_log(call));
    for (size_t next = 0; next < matches->count;) {
        const arena_t mark = call->arena;
        const char *collection = NULL;
        docs_t docs = {0};
        for (; next < matches->count && !(goes_alone && docs.count > 0); next++) {
            const id_lookup_t *match = &matches->items[next];
            if (match->doc && collection && strcmp(match->collection, collection) != 0) {
                break;
            }
            if (match->doc) {
                collection = match->collection;
                VEC_PUSH(&call->arena, docs, match->doc);
            }
        }
        if (collection) {
            TRY(predict_together(call, modification->op, modification->read_opts, collection,
                                 &docs));
        }
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

/* The filter's id comes first and wins, so the server still rejects an update that changes it. */
static bson_value_t first_assigned_id(const assignments_t *assignments, bson_value_t otherwise)
{
    VEC_EACH (i, *assignments) {
        const assignment_t *assignment = &assignments->items[i];
        if (strcmp(assignment->path, "_id") == 0 && assignment->value.value_type != BSON_TYPE_EOD) {
            return assignment->value;
        }
    }
    return otherwise;
}

/* Has the server work out the upserted document, starting from `base`, without storing it. */
static status_t preview_upsert(call_t *call, const operation_t *op, const bson_t *update_stages,
                               const bson_t *read_opts, const bson_t *base, const bson_t **doc)
{
    arena_t *arena = &call->arena;
    const assignments_t seed = upsert_seed(arena, op->filter);
    list_t stages = list_new(arena);
    append_dummy_document(arena, &stages);
    list_add(&stages, DOC(arena, "$replaceWith", "{", "}"));
    list_add_all(&stages, seed_stages(arena, &seed));
    list_add_all(&stages, update_stages);
    list_add(&stages, DOC(arena, "$replaceWith", "{", "$mergeObjects", "[", BCON_DOCUMENT(base),
                          "$$ROOT", "]", "}"));
    const table_t *log = catalog_log(call);
    docs_t previews = {0};
    TRY(run_preview(call, catalog_partition_name(call, log, first_partition(log)), &stages,
                    read_opts, &previews));
    *doc = previews.count > 0 ? previews.items[0] : base;
    return STATUS_OK;
}

static bool mentions_id(const assignments_t *assignments, bool only_its_fields)
{
    VEC_EACH (i, *assignments) {
        const char *path = assignments->items[i].path;
        if (path_within(path, "_id") && !(only_its_fields && strcmp(path, "_id") == 0)) {
            return true;
        }
    }
    return false;
}

static strings_t upsert_paths(call_t *call)
{
    strings_t paths = layout_partition_keys(&call->arena, catalog_layout(call));
    strings_add_once(&call->arena, &paths, "_id");
    return paths;
}

/* An upsert starts from the equalities of its filter, and the update's assignments follow. Returns
 * whether those settle the paths. Only the server can put an id together from its fields. */
static bool upsert_assignments(call_t *call, const operation_t *op, assignments_t *assignments)
{
    const strings_t paths = upsert_paths(call);
    *assignments = upsert_seed(&call->arena, op->filter);
    return update_assignments(&call->arena, op->body, &paths, true, assignments) &&
           !mentions_id(assignments, true);
}

bool predict_upsert_is_local(call_t *call, const operation_t *op)
{
    assignments_t assignments;
    return upsert_assignments(call, op, &assignments);
}

status_t predict_upsert(call_t *call, const modification_t *modification,
                        upsert_prediction_t *prediction)
{
    arena_t *arena = &call->arena;
    const operation_t *op = modification->op;
    bson_oid_t new_id;
    bson_oid_init(&new_id, NULL);
    const bson_t *base = DOC(arena, "_id", BCON_OID(&new_id));
    const bson_value_t generated = doc_value(base, "_id");
    *prediction = (upsert_prediction_t){first_partition(catalog_log(call)), generated, true};
    assignments_t assignments;
    if (upsert_assignments(call, op, &assignments)) {
        prediction->id = first_assigned_id(&assignments, generated);
        prediction->id_is_generated = !mentions_id(&assignments, false);
        return place_upsert(call, base, &assignments, &prediction->partition);
    }
    const strings_t paths = upsert_paths(call);
    const bson_t *update_stages = update_preview(arena, op->body, &paths, true);
    if (!are_update_stages(arena, update_stages)) {
        return STATUS_OK;
    }
    const bson_t *doc;
    TRY(preview_upsert(call, op, update_stages, modification->read_opts, base, &doc));
    if (doc_has(doc, "_id")) {
        prediction->id = doc_value(doc, "_id");
        prediction->id_is_generated = value_compare(&prediction->id, &generated) == 0;
    }
    return place_upsert(call, doc, NULL, &prediction->partition);
}

landing_t predict_landing(call_t *call, const operation_t *op, const bson_t *doc)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = catalog_layout(call);
    const strings_t paths = layout_partition_keys(arena, layout);
    assignments_t assignments = {0};
    partition_t from;
    partition_t to;
    if (!update_assignments(arena, op->body, &paths, false, &assignments) ||
        !place_stored(layout_log(layout), doc, &from, NULL)) {
        return LANDS_UNKNOWN;
    }
    const assignment_t old_id = {"_id", doc_value(doc, "_id")};
    VEC_PUSH(arena, assignments, old_id);
    if (place_in_all_tables(call, doc, &assignments, NULL, &to)) {
        return LANDS_UNKNOWN;
    }
    return partition_compare(&from, &to) == 0 ? LANDS_IN_PLACE : LANDS_ELSEWHERE;
}
