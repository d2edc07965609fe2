#include "ddl/stats.h"

#include "ddl/collection.h"
#include "plan/schema.h"
#include "server/commands.h"

static bool ask_each(call_t *call, const bson_t *command, docs_t *replies)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    if (!ddl_existing(call, &existing)) {
        return false;
    }
    for (size_t i = 0; i == 0 || i < existing.names.count; i++) {
        const arena_t mark = *arena;
        const bson_t *reply;
        if (!run_read_command(
                call,
                command_on(arena, command,
                           i == 0 ? ddl_first(call, &existing) : existing.names.items[i]),
                &reply)) {
            return false;
        }
        /* These describe one collection's files, and are most of the reply. */
        VEC_PUSH(&call->call_arena, *replies,
                 doc_except(&call->call_arena, reply,
                            NAMES("wiredTiger", "indexDetails", "uuid", "shards")));
        arena_rewind(arena, &mark);
    }
    return true;
}

static int64_t sum(const docs_t *replies, const char *field, const char *member)
{
    int64_t total = 0;
    VEC_EACH (i, *replies) {
        bson_iter_t value =
            member ? iter_children_at(replies->items[i], field) : doc_iter(replies->items[i]);
        total += bson_iter_find(&value, member ? member : field) ? bson_iter_as_int64(&value) : 0;
    }
    return total;
}

/* Sums a field that has a number for each index, leaving out the layout's own. */
static const bson_t *sum_by_index(arena_t *arena, const docs_t *replies, const char *field)
{
    bson_t *sums = arena_doc(arena);
    DOC_EACH (index, doc_child(arena, replies->items[0], field)) {
        if (strncmp(bson_iter_key(&index), OWN_INDEX_PREFIX, strlen(OWN_INDEX_PREFIX)) != 0) {
            doc_append_count(sums, bson_iter_key(&index),
                             sum(replies, field, bson_iter_key(&index)));
        }
    }
    return sums;
}

static const bson_t *combine(call_t *call, const docs_t *replies, const char *by_index,
                             int64_t scale)
{
    arena_t *arena = &call->arena;
    const int64_t count = sum(replies, "count", NULL);
    const bson_t *index_sums = sum_by_index(arena, replies, by_index);
    bson_t *reply = arena_doc(arena);
    DOC_EACH (field, replies->items[0]) {
        const char *name = bson_iter_key(&field);
        if (iter_is(&field, "ns")) {
            BSON_APPEND_UTF8(reply, name, call_namespace(call, call->target.name));
        } else if (name_in(name, NAMES("size", "storageSize", "freeStorageSize", "totalIndexSize",
                                       "totalSize"))) {
            doc_append_count(reply, name, sum(replies, name, NULL) / scale);
        } else if (name_in(name, NAMES("count", "numOrphanDocs", "nrecords", "nInvalidDocuments",
                                       "nNonCompliantDocuments"))) {
            doc_append_count(reply, name, sum(replies, name, NULL));
            if (iter_is(&field, "count") && count > 0) {
                doc_append_count(reply, "avgObjSize", sum(replies, "size", NULL) / count);
            }
        } else if (name_in(name, NAMES("nindexes", "nIndexes"))) {
            doc_append_count(reply, name, bson_count_keys(index_sums));
        } else if (iter_is(&field, by_index)) {
            bson_t *scaled = arena_doc(arena);
            DOC_EACH (index, index_sums) {
                doc_append_count(scaled, bson_iter_key(&index), bson_iter_as_int64(&index) / scale);
            }
            BSON_APPEND_DOCUMENT(reply, name, scaled);
        } else if (iter_is(&field, "scaleFactor")) {
            doc_append_count(reply, name, scale);
        } else if (iter_is(&field, "valid")) {
            BSON_APPEND_BOOL(reply, name, sum(replies, name, NULL) == (int64_t)replies->count);
        } else if (name_in(name, NAMES("warnings", "errors"))) {
            BSON_APPEND_ARRAY(reply, name, docs_concatenate(arena, replies, name));
        } else if (!iter_is(&field, "avgObjSize")) {
            doc_append_iter(reply, &field);
        }
    }
    return reply;
}

bool stats_collect(call_t *call, const bson_t *command, const bson_t **reply)
{
    /* Scaled once at the end, or each small collection would round to nothing. */
    const int64_t scale = doc_int(command, "scale");
    docs_t replies = {0};
    if (!ask_each(call, scale > 0 ? doc_except(&call->arena, command, NAMES("scale")) : command,
                  &replies)) {
        return false;
    }
    *reply = combine(call, &replies, "indexSizes", BSON_MAX(scale, 1));
    return true;
}

bool stats_validate(call_t *call, const bson_t *command, const bson_t **reply)
{
    docs_t replies = {0};
    if (!ask_each(call, command, &replies)) {
        return false;
    }
    *reply = combine(call, &replies, "keysPerIndex", 1);
    return true;
}
