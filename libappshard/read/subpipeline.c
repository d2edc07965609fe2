#include "read/subpipeline.h"

#include "catalog/catalog.h"
#include "config/lookup.h"
#include "read/route.h"
#include "server/commands.h"

typedef struct {
    const char *database;
    const char *name; /* NULL where the stage names none */
} reference_t;

static reference_t reference_in(const char *database, const bson_t *stage)
{
    static const char *const PATHS[] = {"$lookup.from",
                                        "$graphLookup.from",
                                        "$unionWith",
                                        "$unionWith.coll",
                                        "$out",
                                        "$out.coll",
                                        "$merge",
                                        "$merge.into",
                                        "$merge.into.coll"};
    reference_t reference = {doc_string(stage, "$out.db"), NULL};
    reference.database =
        reference.database ? reference.database : doc_string(stage, "$merge.into.db");
    reference.database = reference.database ? reference.database : database;
    for (size_t i = 0; i < COUNT_OF(PATHS) && !reference.name; i++) {
        reference.name = doc_string(stage, PATHS[i]);
    }
    return reference;
}

static bool is_logical(const config_t *config, reference_t reference)
{
    return reference.name && config_lookup(config, reference.database, reference.name).layout;
}

static bool names_logical(arena_t *arena, const config_t *config, const char *database,
                          const bson_t *pipeline)
{
    DOC_EACH (element, pipeline) {
        const bson_t *stage = iter_doc(arena, &element);
        if (!name_in(doc_first_key(stage),
                     NAMES("$lookup", "$graphLookup", "$unionWith", "$out", "$merge", "$facet"))) {
            continue;
        }
        if (is_logical(config, reference_in(database, stage))) {
            return true;
        }
        DOC_EACH (field, doc_child(arena, stage, doc_first_key(stage))) {
            if (BSON_ITER_HOLDS_ARRAY(&field) &&
                names_logical(arena, config, database, iter_doc(arena, &field))) {
                return true;
            }
        }
    }
    return false;
}

bool pipeline_names_logical(const config_t *config, const char *database, const bson_t *pipeline)
{
    arena_t arena = {0};
    /* The server rejects what is deeper, and the walk would overrun the stack. */
    const bool found = !doc_deeper_than(pipeline, MAX_FILTER_DEPTH) &&
                       names_logical(&arena, config, database, pipeline);
    arena_free(&arena);
    return found;
}

typedef struct {
    call_t *call;
    const bson_t *opts; /* for reads of the inner collections, with the outer collation */
    bool in_facet;
} rewriter_t;

static bool rewrite_pipeline(const rewriter_t *rewriter, const bson_t *pipeline,
                             const bson_t **rewritten);

/* The server applies a join's fields to the first collection of a union alone. So the outer
 * document goes in as a variable, and is joined to each collection in turn. */
static void append_join(call_t *inner, const collection_set_t *collections, const bson_t *argument,
                        const bson_t *pipeline, bson_t *result)
{
    arena_t *arena = &inner->arena;
    collection_set_t unfiltered = *collections;
    unfiltered.filter = NULL;
    const union_spec_t merge = {.collections = &unfiltered,
                                .in_facet = inner->in_facet,
                                .local_field = doc_string(argument, "localField"),
                                .foreign_field = doc_string(argument, "foreignField")};
    list_t stages = list_new(arena);
    union_append(arena, &merge, &stages);
    list_add_all(&stages, pipeline);
    bson_t *variables = doc_except(arena, doc_child(arena, argument, "let"), NAMES(OUTER_VARIABLE));
    BSON_APPEND_UTF8(variables, OUTER_VARIABLE, "$$CURRENT");
    BCON_APPEND(result, "let", BCON_DOCUMENT(variables), "pipeline", BCON_ARRAY(stages.doc));
    doc_append_except(result, argument,
                      NAMES("from", "let", "pipeline", "localField", "foreignField"));
}

/* For a stage that matches on fields of its own, which a query table might lack. */
static bool read_by_fields(call_t *inner, const operation_t *op, const char *name,
                           const bson_t *argument, bson_t *result)
{
    arena_t *arena = &inner->arena;
    size_t matches;
    bson_t *opts = doc_except(arena, op->opts, NAMES("hint"));
    BSON_APPEND_UTF8(opts, "hint", "_id_"); /* never sent: it keeps the plan on the log */
    const operation_t find = {OP_FIND, pipeline_leading_match(arena, op->body, &matches), NULL,
                              opts};
    read_plan_t plan;
    collection_set_t collections;
    if (!route_plan(inner, &find, &plan) || !route_start(inner, &plan, &collections)) {
        return false;
    }
    BSON_APPEND_UTF8(result, "from", union_start(&collections, inner->in_facet));
    if (collections.names.count == 1) {
        doc_append_except(result, argument, NAMES("from"));
    } else if (strcmp(name, "$lookup") == 0) {
        append_join(inner, &collections, argument, op->body, result);
    } else {
        return CALL_FAIL(
            inner, APPSHARD_ERROR_REFUSED,
            "$graphLookup cannot search %s, which is %zu collections; use $lookup for each level",
            inner->target.name, collections.names.count);
    }
    return true;
}

static bool read_by_pipeline(call_t *inner, const operation_t *op, const char *name,
                             const bson_t *argument, bson_t *result)
{
    read_plan_t plan;
    collection_set_t collections;
    read_request_t request;
    if (!route_plan(inner, op, &plan) || !route_collections(inner, op, &plan, &collections) ||
        !route_request(inner, op, &collections, false, &request)) {
        return false;
    }
    BCON_APPEND(result, strcmp(name, "$lookup") == 0 ? "from" : "coll",
                BCON_UTF8(union_start(&collections, inner->in_facet)), "pipeline",
                BCON_ARRAY(request.pipeline));
    doc_append_except(result, argument, NAMES("from", "coll", "pipeline"));
    return true;
}

/* A transaction that began before the layout was recorded would find no seed. */
static bool check_seed(call_t *inner)
{
    const bson_t *reply;
    if (!inner->in_facet || !inner->in_callers_transaction || !catalog_open(inner) ||
        !inner->catalog->record) {
        return !call_failed(inner);
    }
    return run_read_command(inner,
                            DOC(&inner->arena, "find", LAYOUTS_COLLECTION, "limit", BCON_INT32(1)),
                            &reply) &&
           (doc_has(reply, "cursor.firstBatch.0") ||
            CALL_FAIL(inner, APPSHARD_ERROR_REFUSED,
                      "a $lookup in a $facet cannot read %s in the transaction that first wrote to "
                      "it; run \"appshard init\" beforehand",
                      inner->target.name));
}

static bool read_logical(const rewriter_t *rewriter, const char *name, reference_t reference,
                         const bson_t *argument, bson_t *result)
{
    call_t *call = rewriter->call;
    if (name_in(name, NAMES("$out", "$merge"))) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "%s cannot write to %s.%s, for the server would not place the documents; "
                         "write to another collection, and copy them with insert_many",
                         name, reference.database, reference.name);
    }
    const operation_t op = {OP_AGGREGATE, NULL, doc_child(&call->arena, argument, "pipeline"),
                            rewriter->opts};
    const bool joins = doc_string(argument, "localField") && doc_string(argument, "foreignField");
    /* A $lookup with neither fields nor a pipeline is wrong, and must stay so for the server. */
    if (!joins && !op.body && strcmp(name, "$lookup") == 0) {
        return bson_concat(result, argument);
    }
    call_t inner;
    call_start_beside(&inner, call, reference.database, reference.name);
    inner.in_facet = rewriter->in_facet;
    const bool ok =
        check_seed(&inner) && (joins || strcmp(name, "$graphLookup") == 0
                                   ? read_by_fields
                                   : read_by_pipeline)(&inner, &op, name, argument, result);
    if (ok) {
        catalog_join(call, &inner);
    } else {
        call_restore_failure(call, call_take_failure(&inner));
    }
    call_finish(&inner);
    return ok;
}

static bool rewrite_stage(const rewriter_t *rewriter, const bson_t *stage, list_t *stages)
{
    arena_t *arena = &rewriter->call->arena;
    const char *name = doc_first_key(stage);
    const rewriter_t within = {rewriter->call, rewriter->opts,
                               rewriter->in_facet || strcmp(name, "$facet") == 0};
    bson_t *argument = arena_doc(arena);
    DOC_EACH (field, doc_child(arena, stage, name)) {
        const bson_t *inner;
        if (!BSON_ITER_HOLDS_ARRAY(&field) ||
            !(iter_is(&field, "pipeline") || strcmp(name, "$facet") == 0)) {
            doc_append_iter(argument, &field);
        } else if (rewrite_pipeline(&within, iter_doc(arena, &field), &inner)) {
            BSON_APPEND_ARRAY(argument, bson_iter_key(&field), inner);
        } else {
            return false;
        }
    }
    const target_t *target = &rewriter->call->target;
    const reference_t reference = reference_in(target->database, stage);
    bson_t *result = argument;
    if (is_logical(&target->router->config, reference)) {
        result = arena_doc(arena);
        if (!read_logical(rewriter, name, reference, argument, result)) {
            return false;
        }
    }
    bson_t *rewritten = DOC(arena, BCON_UTF8(name), BCON_DOCUMENT(result));
    doc_append_except(rewritten, stage, NAMES(name));
    list_add(stages, rewritten);
    return true;
}

static bool rewrite_pipeline(const rewriter_t *rewriter, const bson_t *pipeline,
                             const bson_t **rewritten)
{
    arena_t *arena = &rewriter->call->arena;
    const target_t *target = &rewriter->call->target;
    list_t stages = list_new(arena);
    DOC_EACH (element, pipeline) {
        const bson_t *alone = DOC(arena, "0", BCON_ITER(&element));
        if (!names_logical(arena, &target->router->config, target->database, alone)) {
            list_add_iter(&stages, &element);
        } else if (!rewrite_stage(rewriter, iter_doc(arena, &element), &stages)) {
            return false;
        }
    }
    *rewritten = stages.doc;
    return true;
}

/* Inner collections are compared under the outer one's collation, so they are routed under it. */
static bool append_outer_collation(call_t *call, bson_t *opts)
{
    arena_t *arena = &call->arena;
    const bson_t *options = call->catalog ? call->catalog->options : NULL;
    docs_t entries = {0};
    if (!call->target.state && call->target.name[0] &&
        !server_list_collections(call, DOC(arena, "name", BCON_UTF8(call->target.name)), false,
                                 &entries)) {
        return false;
    }
    options = entries.count > 0 ? doc_child(arena, entries.items[0], "options") : options;
    const bson_t *collation = doc_child(arena, options, "collation");
    return BSON_APPEND_DOCUMENT(opts, "collation",
                                collation ? collation : DOC(arena, "locale", "simple"));
}

bool subpipeline_rewrite(call_t *call, const operation_t *op, const bson_t **pipeline)
{
    *pipeline = op->body;
    if (!pipeline_names_logical(&call->target.router->config, call->target.database, op->body)) {
        return true;
    }
    bson_t *opts = doc_only(&call->arena, op->opts, NAMES("readConcern", "maxTimeMS"));
    if (doc_has(op->opts, "collation.locale")) {
        doc_append_only(opts, op->opts, NAMES("collation"));
    } else if (!append_outer_collation(call, opts)) {
        return false;
    }
    const rewriter_t rewriter = {call, opts, false};
    return rewrite_pipeline(&rewriter, op->body, pipeline);
}
