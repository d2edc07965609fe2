#include "read/subpipeline.h"

#include "plan/cover.h"
#include "plan/stages.h"
#include "read/resolve.h"
#include "server/commands.h"

typedef struct {
    call_t *call;
    joins_t *joins;
    const bson_t *opts; /* The options for planning the inner collections. */
    bool in_facet;
} rewriter_t;

/* A stage that reads a logical collection. */
typedef struct {
    const char *name; /* Such as "$lookup". */
    const bson_t *argument;
    operation_t op; /* The stage's own pipeline, as an aggregate on the inner collection. */
    bool in_facet;
    bool is_unwound; /* A `$unwind` follows it. */
} stage_t;

static bool is_lookup(const stage_t *stage)
{
    return strcmp(stage->name, "$lookup") == 0;
}

static bool has_join_fields(const stage_t *stage)
{
    return doc_string(stage->argument, "localField") && doc_string(stage->argument, "foreignField");
}

/* The server applies localField and foreignField only to the first collection of a union. So the
 * outer document goes in as a variable, and is joined to each collection in turn. */
static void append_join(call_t *inner, const stage_t *stage, const collection_set_t *collections,
                        bson_t *result)
{
    arena_t *arena = &inner->arena;
    collection_set_t unfiltered = *collections;
    unfiltered.filter = NULL;
    const union_spec_t spec = {.collections = &unfiltered,
                               .tail = pipeline_early_projection(arena, stage->op.body),
                               .in_transaction = call_in_transaction(inner),
                               .in_facet = stage->in_facet,
                               .joins_many = stage->op.body || stage->is_unwound,
                               .local_field = doc_string(stage->argument, "localField"),
                               .foreign_field = doc_string(stage->argument, "foreignField")};
    list_t stages = list_new(arena);
    union_append(arena, &spec, &stages);
    list_add_all(&stages, stage->op.body);
    bson_t *variables =
        doc_except(arena, doc_child(arena, stage->argument, "let"), NAMES(OUTER_VARIABLE));
    BSON_APPEND_UTF8(variables, OUTER_VARIABLE, "$$CURRENT");
    BCON_APPEND(result, "let", BCON_DOCUMENT(variables), "pipeline", BCON_ARRAY(stages.doc));
    doc_append_except(result, stage->argument,
                      NAMES("from", "let", "pipeline", "localField", "foreignField"));
}

/* The server could answer the stage's pipeline from one of the layout's indexes, which has null for
 * a missing field. */
static void append_join_to_one(call_t *inner, const stage_t *stage, const table_t *table,
                               bson_t *result)
{
    arena_t *arena = &inner->arena;
    if (!stage->op.body || table_indexes(arena, table).count == 0) {
        doc_append_except(result, stage->argument, NAMES("from"));
        return;
    }
    list_t stages = list_new(arena);
    size_t matches;
    const bson_t *filter = pipeline_leading_match(arena, stage->op.body, &matches);
    list_add(&stages, DOC(arena, "$match", BCON_DOCUMENT(filter_reading_documents(arena, filter))));
    list_add_all(&stages, pipeline_stages_after(arena, stage->op.body, matches));
    BSON_APPEND_ARRAY(result, "pipeline", stages.doc);
    doc_append_except(result, stage->argument, NAMES("from", "pipeline"));
}

/* This serves a stage that matches on fields outside its pipeline. The planner does not see those
 * fields, so it must not choose a query table, which might lack them. */
static status_t rewrite_join(call_t *inner, const stage_t *stage, bson_t *result)
{
    arena_t *arena = &inner->arena;
    /* A hint keeps the plan on the log. This one is never sent. */
    bson_t *opts = doc_except(arena, stage->op.opts, NAMES("hint"));
    BSON_APPEND_UTF8(opts, "hint", "_id_");
    size_t match_stages;
    const operation_t find = {.kind = OP_FIND,
                              .filter =
                                  pipeline_leading_match(arena, stage->op.body, &match_stages),
                              .opts = opts};
    read_plan_t plan;
    TRY(route_plan(inner, &find, &plan));
    collection_set_t collections;
    TRY(route_plan_collections(inner, &plan, &collections));
    BSON_APPEND_UTF8(result, "from", union_start(&collections, stage->in_facet));
    if (collections.names.count == 1) {
        append_join_to_one(inner, stage, collections.table, result);
        return STATUS_OK;
    }
    if (!is_lookup(stage)) {
        return status_refusal(
            inner, APPSHARD_ERROR_REFUSED,
            "$graphLookup cannot search %s, which is %zu collections; use $lookup for each level",
            inner->target.name, collections.names.count);
    }
    TRY(route_check_union(inner, &collections));
    append_join(inner, stage, &collections, result);
    return STATUS_OK;
}

/* This serves a stage that only runs its pipeline, which is routed like any other. */
static status_t rewrite_read(call_t *inner, const stage_t *stage, bson_t *result)
{
    read_plan_t plan;
    TRY(route_plan(inner, &stage->op, &plan));
    collection_set_t collections;
    TRY(resolve_collections(inner, &stage->op, &plan, &collections));
    read_request_t request;
    const request_use_t use = stage->in_facet ? REQUEST_IN_FACET : REQUEST_ONE_COMMAND;
    TRY(route_request(inner, &stage->op, &collections, use, &request));
    BSON_APPEND_UTF8(result, is_lookup(stage) ? "from" : "coll",
                     union_start(&request.collections, stage->in_facet));
    BSON_APPEND_ARRAY(result, "pipeline", request.pipeline);
    doc_append_except(result, stage->argument, NAMES("from", "coll", "pipeline"));
    return STATUS_OK;
}

/* Inside a $facet a union starts from a record of appshard_layouts; see union_start(). Records are
 * written outside any transaction, so one that began before the first record sees none. */
static status_t check_transaction_sees_record(call_t *inner)
{
    TRY(catalog_open(inner));
    if (!record_exists(catalog_record(inner))) {
        return STATUS_OK;
    }
    const bson_t *command = DOC(&inner->arena, "find", LAYOUTS_COLLECTION, "limit", BCON_INT32(1));
    const bson_t *reply;
    TRY(run_read_command(inner, command, &reply));
    if (!doc_has(reply, "cursor.firstBatch.0")) {
        return status_refusal(inner, APPSHARD_ERROR_REFUSED,
                              "a $lookup in a $facet cannot read %s in the transaction that first "
                              "wrote to it; run \"appshard init\" beforehand",
                              inner->target.name);
    }
    return STATUS_OK;
}

static status_t rewrite_on_inner_call(call_t *inner, const stage_t *stage, bson_t *result)
{
    if (stage->in_facet && inner->in_callers_transaction) {
        TRY(check_transaction_sees_record(inner));
    }
    if (has_join_fields(stage) || strcmp(stage->name, "$graphLookup") == 0) {
        return rewrite_join(inner, stage, result);
    }
    return rewrite_read(inner, stage, result);
}

/* Appends the stage's new argument to `result`. */
static status_t rewrite_reference(const rewriter_t *rewriter, const stage_t *stage,
                                  stage_reference_t reference, bson_t *result)
{
    call_t *call = rewriter->call;
    if (name_in(stage->name, NAMES("$out", "$merge"))) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "%s cannot write to %s.%s, for the server would not place the "
                              "documents; write to another collection, and copy them with "
                              "insert_many",
                              stage->name, reference.database, reference.name);
    }
    /* A $lookup with neither fields nor a pipeline is invalid, and stays so for the server. */
    if (is_lookup(stage) && !has_join_fields(stage) && !stage->op.body) {
        bson_concat(result, stage->argument);
        return STATUS_OK;
    }
    const target_t target = target_resolve(call->target.router, call->target.client,
                                           reference.database, reference.name);
    call_t inner;
    call_start_nested(&inner, call, &target, CALL_READ);
    const status_t status = rewrite_on_inner_call(&inner, stage, result);
    if (!status) {
        joins_add(rewriter->joins, &inner);
    }
    call_finish(&inner);
    target_release(&target);
    return status;
}

static status_t rewrite_pipeline(const rewriter_t *rewriter, const bson_t *pipeline,
                                 const bson_t **rewritten);

/* Appends the stage's argument to `argument`, with the pipelines within it rewritten. */
static status_t rewrite_inner_pipelines(const rewriter_t *rewriter, const bson_t *stage,
                                        bson_t *argument)
{
    arena_t *arena = &rewriter->call->arena;
    const char *name = doc_first_key(stage);
    const bool is_facet = strcmp(name, "$facet") == 0;
    rewriter_t within = *rewriter;
    within.in_facet = rewriter->in_facet || is_facet;
    DOC_EACH (field, doc_child(arena, stage, name)) {
        if (BSON_ITER_HOLDS_ARRAY(&field) && (is_facet || iter_is(&field, "pipeline"))) {
            const bson_t *inner;
            TRY(rewrite_pipeline(&within, iter_doc(arena, &field), &inner));
            BSON_APPEND_ARRAY(argument, bson_iter_key(&field), inner);
        } else {
            doc_append_iter(argument, &field);
        }
    }
    return STATUS_OK;
}

static status_t rewrite_stage(const rewriter_t *rewriter, const bson_t *original,
                              const bson_t *following, list_t *stages)
{
    arena_t *arena = &rewriter->call->arena;
    const target_t *target = &rewriter->call->target;
    const char *reserved =
        stage_reserved_output(&target->router->config, target->database, original);
    if (reserved) {
        return target_refuse_reserved(rewriter->call, reserved);
    }
    const char *name = doc_first_key(original);
    bson_t *argument = arena_doc(arena);
    TRY(rewrite_inner_pipelines(rewriter, original, argument));
    const stage_reference_t reference = stage_reference(target->database, original);
    if (stage_reference_is_logical(&target->router->config, reference)) {
        const stage_t stage = {.name = name,
                               .argument = argument,
                               .op = {.kind = OP_AGGREGATE,
                                      .body = doc_child(arena, argument, "pipeline"),
                                      .opts = rewriter->opts},
                               .in_facet = rewriter->in_facet,
                               .is_unwound = doc_has(following, "$unwind")};
        argument = arena_doc(arena);
        TRY(rewrite_reference(rewriter, &stage, reference, argument));
    }
    bson_t *rewritten = DOC(arena, BCON_UTF8(name), BCON_DOCUMENT(argument));
    doc_append_except(rewritten, original, NAMES(name));
    list_add(stages, rewritten);
    return STATUS_OK;
}

static status_t rewrite_pipeline(const rewriter_t *rewriter, const bson_t *pipeline,
                                 const bson_t **rewritten)
{
    arena_t *arena = &rewriter->call->arena;
    const target_t *target = &rewriter->call->target;
    list_t stages = list_new(arena);
    DOC_EACH (element, pipeline) {
        const bson_t *stage = iter_doc(arena, &element);
        if (stage_names_logical(arena, &target->router->config, target->database, stage)) {
            const bson_t *following = pipeline_stage_at(arena, pipeline, stages.count + 1);
            TRY(rewrite_stage(rewriter, stage, following, &stages));
        } else {
            list_add_iter(&stages, &element);
        }
    }
    *rewritten = stages.doc;
    return STATUS_OK;
}

/* Gives the `create` options of the collection that the call is on; NULL for a database. */
static status_t read_outer_options(call_t *call, const bson_t **options)
{
    *options = call->catalog ? catalog_record(call)->schema.options : NULL;
    if (call->target.state || call->target.name[0] == '\0') {
        return STATUS_OK;
    }
    const bson_t *entry;
    TRY(server_collection_entry(call, call->target.name, &entry));
    *options = doc_child(&call->arena, entry, "options");
    return STATUS_OK;
}

/* The server compares the inner collections' text under the outer pipeline's collation, whatever
 * their own default is. So they must be routed under that collation too. */
static status_t append_outer_collation(call_t *call, const operation_t *op, bson_t *opts)
{
    if (doc_has(op->opts, "collation.locale")) {
        doc_append_only(opts, op->opts, NAMES("collation"));
        return STATUS_OK;
    }
    const bson_t *options;
    TRY(read_outer_options(call, &options));
    const bson_t *collation = doc_child(&call->arena, options, "collation");
    if (!collation) {
        collation = DOC(&call->arena, "locale", "simple");
    }
    BSON_APPEND_DOCUMENT(opts, "collation", collation);
    return STATUS_OK;
}

status_t subpipeline_rewrite(call_t *call, const operation_t *op, joins_t *joins,
                             const bson_t **pipeline)
{
    *pipeline = op->body;
    if (!pipeline_names_logical(&call->target.router->config, call->target.database, op->body)) {
        return STATUS_OK;
    }
    bson_t *opts = doc_only(&call->arena, op->opts, NAMES("readConcern", "maxTimeMS"));
    TRY(append_outer_collation(call, op, opts));
    const rewriter_t rewriter = {.call = call, .joins = joins, .opts = opts};
    return rewrite_pipeline(&rewriter, op->body, pipeline);
}
