#include "read/stats_stage.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "plan/schema.h"
#include "plan/union.h"
#include "server/commands.h"

/* These describe a collection or an index, and are the same in each. */
#define NOT_SUMMED NAMES("key", "spec", "scaleFactor", "nindexes", "avgObjSize", "max", "maxSize")
/* These describe one collection's files. */
#define LEFT_OUT NAMES("wiredTiger", "indexDetails", "histogram")

bool stats_stage_leads(const bson_t *pipeline)
{
    return doc_has(pipeline, "0.$collStats") || doc_has(pipeline, "0.$indexStats");
}

/* Returns the fields of `sum` and `next`, with their numbers added. `sum` may be NULL. */
static bson_t *add_up(arena_t *arena, const bson_t *sum, const bson_t *next)
{
    bson_t *result = arena_doc(arena);
    DOC_EACH (field, next) {
        const char *name = bson_iter_key(&field);
        bson_iter_t earlier = doc_iter(sum);
        const bool has_earlier = bson_iter_find(&earlier, name);
        if (name_in(name, LEFT_OUT) || index_name_is_own(name)) {
            continue;
        }
        if (BSON_ITER_HOLDS_DOCUMENT(&field) && !name_in(name, NOT_SUMMED)) {
            BSON_APPEND_DOCUMENT(result, name,
                                 add_up(arena, has_earlier ? iter_doc(arena, &earlier) : NULL,
                                        iter_doc(arena, &field)));
        } else if (has_earlier && BSON_ITER_HOLDS_NUMBER(&field) && !name_in(name, NOT_SUMMED)) {
            doc_append_count(result, name,
                             bson_iter_as_int64(&earlier) + bson_iter_as_int64(&field));
        } else {
            doc_append_iter(result, &field);
        }
    }
    return result;
}

/* A cluster gives a document for each shard, and `$indexStats` one for each index. */
static void add_document(call_t *call, docs_t *sums, const bson_t *doc)
{
    arena_t *arena = &call->arena;
    size_t at = 0;
    while (at < sums->count && !bson_equal(doc_only(arena, sums->items[at], NAMES("name", "shard")),
                                           doc_only(arena, doc, NAMES("name", "shard")))) {
        at++;
    }
    if (at == sums->count) {
        VEC_PUSH(&call->call_arena, *sums, NULL);
    }
    sums->items[at] = arena_copy(&call->call_arena, add_up(arena, sums->items[at], doc));
}

/* The server would round each small collection down to 0, so only the sums are scaled. */
static const bson_t *finish_storage(arena_t *arena, const bson_t *storage, int64_t scale)
{
    bson_t *finished = arena_doc(arena);
    const int64_t count = doc_int(storage, "count");
    DOC_EACH (field, storage) {
        const char *name = bson_iter_key(&field);
        if (iter_is(&field, "indexSizes")) {
            bson_t *sizes = arena_doc(arena);
            ITER_EACH (size, &field) {
                doc_append_count(sizes, bson_iter_key(&size), bson_iter_as_int64(&size) / scale);
            }
            BSON_APPEND_DOCUMENT(finished, name, sizes);
            doc_append_count(finished, "nindexes", bson_count_keys(sizes));
        } else if (name_in(name, NAMES("size", "storageSize", "freeStorageSize", "totalIndexSize",
                                       "totalSize"))) {
            doc_append_count(finished, name, bson_iter_as_int64(&field) / scale);
        } else if (!name_in(name, NAMES("nindexes", "avgObjSize", "scaleFactor"))) {
            doc_append_iter(finished, &field);
        }
    }
    if (count > 0) {
        doc_append_count(finished, "avgObjSize", doc_int(storage, "size") / count);
    }
    doc_append_count(finished, "scaleFactor", scale);
    return finished;
}

static const bson_t *finish(call_t *call, const bson_t *sum, int64_t scale)
{
    arena_t *arena = &call->arena;
    bson_t *finished = arena_doc(arena);
    DOC_EACH (field, sum) {
        if (iter_is(&field, "ns")) {
            BSON_APPEND_UTF8(finished, "ns", call_namespace(call, call->target.name));
        } else if (iter_is(&field, "storageStats")) {
            BSON_APPEND_DOCUMENT(finished, "storageStats",
                                 finish_storage(arena, iter_doc(arena, &field), scale));
        } else {
            doc_append_iter(finished, &field);
        }
    }
    return finished;
}

static const bson_t *without_scale(arena_t *arena, const bson_t *stage)
{
    bson_t *options =
        doc_except(arena, doc_child(arena, stage, "$collStats"), NAMES("storageStats"));
    BSON_APPEND_DOCUMENT(
        options, "storageStats",
        doc_except(arena, doc_child(arena, stage, "$collStats.storageStats"), NAMES("scale")));
    return DOC(arena, "$collStats", BCON_DOCUMENT(options));
}

status_t stats_stage_replace(call_t *call, const table_t *table, const bson_t *stage,
                             list_t *stages, const char **collection)
{
    arena_t *arena = &call->arena;
    const int64_t scale = doc_int(stage, "$collStats.storageStats.scale");
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    /* Where no collection exists, the answer is the server's own for an absent one. */
    if (existing.names.count == 0) {
        VEC_PUSH(arena, existing.names,
                 catalog_partition_name(call, table, first_partition(table)));
    }
    docs_t sums = {0};
    VEC_EACH (i, existing.names) {
        const arena_t mark = *arena;
        const bson_t *command =
            DOC(arena, "aggregate", BCON_UTF8(existing.names.items[i]), "pipeline", "[",
                BCON_DOCUMENT(scale > 0 ? without_scale(arena, stage) : stage), "]", "cursor", "{",
                "batchSize", BCON_INT32(INT32_MAX), "}");
        const bson_t *reply;
        TRY(run_read_command(call, command, &reply));
        DOC_EACH (element, doc_child(arena, reply, "cursor.firstBatch")) {
            const bson_t *doc = iter_doc(arena, &element);
            if (!index_is_own(doc)) {
                add_document(call, &sums, doc);
            }
        }
        arena_rewind(arena, &mark);
    }
    list_t results = list_new(arena);
    VEC_EACH (i, sums) {
        list_add(&results, finish(call, sums.items[i], BSON_MAX(scale, 1)));
    }
    append_dummy_document(arena, stages);
    list_add(stages, DOC(arena, "$replaceWith", "{", "results", "{", "$literal",
                         BCON_ARRAY(results.doc), "}", "}"));
    list_add(stages, DOC(arena, "$unwind", "$results"));
    list_add(stages, DOC(arena, "$replaceWith", "$results"));
    *collection = existing.names.items[0];
    return STATUS_OK;
}
