/* Sends collStats or validate to each physical collection, and combines the replies. */
#include "ddl/stats.h"

#include "ddl/physical.h"
#include "plan/schema.h"
#include "server/commands.h"

typedef struct {
    docs_t replies;          /* One for each collection, and at least one. */
    const char *index_field; /* The field of a reply that has a number for each index. */
    int64_t scale;           /* Sizes are divided by this. */
} stats_t;

static status_t add_reply(call_t *call, const bson_t *command, const char *name, docs_t *replies)
{
    const arena_t mark = call->arena;
    const bson_t *reply;
    TRY(run_command_without_concerns(call, command_on(&call->arena, command, name), &reply));
    /* These fields describe one collection's files, and they are most of the reply. */
    const bson_t *kept =
        doc_except(&call->call_arena, reply, NAMES("wiredTiger", "indexDetails", "uuid", "shards"));
    VEC_PUSH(&call->call_arena, *replies, kept);
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

/* Where no collection exists, the one reply is the server's own for an absent collection. */
static status_t gather_replies(call_t *call, const bson_t *command, docs_t *replies)
{
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    TRY(add_reply(call, command, ddl_first(call, &existing), replies));
    for (size_t i = 1; i < existing.names.count; i++) {
        TRY(add_reply(call, command, existing.names.items[i], replies));
    }
    return STATUS_OK;
}

/* The name is not read as a path, because an index's name may have a dot. */
static int64_t number_named(bson_iter_t fields, const char *name)
{
    return bson_iter_find(&fields, name) ? bson_iter_as_int64(&fields) : 0;
}

static int64_t sum_of_field(const stats_t *stats, const char *field)
{
    int64_t sum = 0;
    VEC_EACH (i, stats->replies) {
        sum += number_named(doc_iter(stats->replies.items[i]), field);
    }
    return sum;
}

static int64_t sum_of_index(const stats_t *stats, const char *index)
{
    int64_t sum = 0;
    VEC_EACH (i, stats->replies) {
        sum += number_named(iter_children_at(stats->replies.items[i], stats->index_field), index);
    }
    return sum;
}

/* Returns the scaled sum for each index but the layout's own. */
static const bson_t *sums_by_index(arena_t *arena, const stats_t *stats)
{
    bson_t *sums = arena_doc(arena);
    DOC_EACH (index, doc_child(arena, stats->replies.items[0], stats->index_field)) {
        const char *name = bson_iter_key(&index);
        if (!index_name_is_own(name)) {
            doc_append_count(sums, name, sum_of_index(stats, name) / stats->scale);
        }
    }
    return sums;
}

/* The first collection may be empty, and its reply then has no average. So the average is added
 * here, after the count, where the server has it. */
static void append_count_and_average(bson_t *reply, const stats_t *stats)
{
    const int64_t count = sum_of_field(stats, "count");
    doc_append_count(reply, "count", count);
    if (count > 0) {
        doc_append_count(reply, "avgObjSize", sum_of_field(stats, "size") / count);
    }
}

/* Appends the combined value of one field of the first reply. An unknown field is copied. */
static void append_combined(call_t *call, bson_t *reply, const stats_t *stats,
                            const bson_iter_t *field)
{
    arena_t *arena = &call->arena;
    const char *name = bson_iter_key(field);
    if (iter_is(field, "ns")) {
        BSON_APPEND_UTF8(reply, name, call_namespace(call, call->target.name));
    } else if (name_in(name, NAMES("size", "storageSize", "freeStorageSize", "totalIndexSize",
                                   "totalSize"))) {
        doc_append_count(reply, name, sum_of_field(stats, name) / stats->scale);
    } else if (iter_is(field, "count")) {
        append_count_and_average(reply, stats);
    } else if (name_in(name, NAMES("numOrphanDocs", "nrecords", "nInvalidDocuments",
                                   "nNonCompliantDocuments"))) {
        doc_append_count(reply, name, sum_of_field(stats, name));
    } else if (name_in(name, NAMES("nindexes", "nIndexes"))) {
        doc_append_count(reply, name, bson_count_keys(sums_by_index(arena, stats)));
    } else if (iter_is(field, stats->index_field)) {
        BSON_APPEND_DOCUMENT(reply, name, sums_by_index(arena, stats));
    } else if (iter_is(field, "scaleFactor")) {
        doc_append_count(reply, name, stats->scale);
    } else if (iter_is(field, "valid")) {
        BSON_APPEND_BOOL(reply, name, sum_of_field(stats, name) == (int64_t)stats->replies.count);
    } else if (name_in(name, NAMES("warnings", "errors"))) {
        BSON_APPEND_ARRAY(reply, name, docs_concatenate(arena, &stats->replies, name));
    } else if (!iter_is(field, "avgObjSize")) {
        doc_append_iter(reply, field);
    }
}

static const bson_t *combine_replies(call_t *call, const stats_t *stats)
{
    bson_t *reply = arena_doc(&call->arena);
    DOC_EACH (field, stats->replies.items[0]) {
        append_combined(call, reply, stats, &field);
    }
    return reply;
}

status_t stats_collect(call_t *call, const bson_t *command, const bson_t **reply)
{
    stats_t stats = {.index_field = "indexSizes", .scale = 1};
    /* The server would round each small collection down to 0, so only the sums are scaled. A scale
     * that is not positive stays in the command, for the server to judge. */
    if (doc_int(command, "scale") > 0) {
        stats.scale = doc_int(command, "scale");
        command = doc_except(&call->arena, command, NAMES("scale"));
    }
    TRY(gather_replies(call, command, &stats.replies));
    *reply = combine_replies(call, &stats);
    return STATUS_OK;
}

status_t stats_validate(call_t *call, const bson_t *command, const bson_t **reply)
{
    stats_t stats = {.index_field = "keysPerIndex", .scale = 1};
    TRY(gather_replies(call, command, &stats.replies));
    *reply = combine_replies(call, &stats);
    return STATUS_OK;
}
