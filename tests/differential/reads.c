#include "differential/reads.h"

#include "differential/draw.h"
#include "differential/filters.h"
#include "differential/step_parts.h"
#include "differential/values.h"
#include "support/json.h"

static const char *projection(void)
{
    return PICK("{'uid': 1, 'v': 1}", "{'uid': 1, 'v': 1}", "{'v': 1, '_id': 0}", "{'_id': 1}",
                "{'big': 0}", "{'_id': 0}", "{}", "{'kind': 1}", "{'sub.k': 1, 'w': 1}",
                "{'x': '$v', 'big': 1}", "{'tags': {'$slice': 1}}",
                "{'tags': {'$elemMatch': {'b': 2}}, '_id': 0}", "{'v': 1, 'big': 0}",
                "{'_id': 0, 'x': {'$type': '$v'}}", "{'_id': 0, 'x': [{'y': '$v'}], 'uid': 1}",
                "{'_id': 0, 'x': {'$eq': ['$uid', null]}}");
}

static const char *skip_and_limit(void)
{
    const char *skip = chance(25) ? text_of("'skip': %u, ", random_below(4)) : "";
    return chance(35) ? text_of("%s'limit': %u, ", skip, random_below(5) + 1) : skip;
}

static const char *find_options(bool sorted, bool windowed)
{
    const char *parts = sorted ? text_of("'sort': %s, ", sort()) : collation();
    if (chance(60)) {
        parts = text_of("%s'projection': %s, ", parts, projection());
    }
    if (chance(20)) {
        parts = text_of("%s'batchSize': 2, ", parts);
    }
    if (chance(6)) {
        parts = text_of("%s'hint': %s, ", parts,
                        PICK("'_id_'", "{'_id': 1}", "'v_1'", "{'w': 1}", "'absent'"));
    }
    if (windowed) {
        parts = text_of("%s%s", parts, skip_and_limit());
    }
    return parts;
}

/* A limit follows only a sort by `_id`, which has no ties. */
static const char *report(void)
{
    const char *id =
        PICK("'$uid'", "'$uid'", "'$v'", "'$ts'", "'$sub.k'", "'$sub'", "null",
             "{'u': '$uid', 'w': '$w'}", "{'u': '$uid', 't': '$ts'}", "{'$type': '$uid'}");
    const char *fields =
        PICK("", ", 'n': {'$sum': 1}", ", 'n': {'$sum': 2.0}, 'least': {'$min': '$w'}",
             ", 'n': {'$count': {}}, 'most': {'$max': '$ts'}", ", 'n': {'$sum': '$w'}", ", 'n': 1");
    const char *first = chance(20) ? text_of("{'$sortByCount': %s}", id)
                                   : text_of("{'$group': {'_id': %s%s}}", id, fields);
    return text_of("%s%s%s",
                   chance(15) ? PICK("{'$unwind': '$tags'}, ", "{'$set': {'uid': '$w'}}, ") : "",
                   first,
                   PICK("", ", {'$count': 'groups'}", ", {'$match': {'n': {'$gt': 1}}}",
                        ", {'$sort': {'n': -1, '_id': 1}}, {'$skip': 1}, {'$limit': 2}",
                        ", {'$sortByCount': '$n'}", ", {'$limit': 2}, {'$count': 'n'}"));
}

static const char *pipeline(void)
{
    if (chance(35)) {
        return text_of("[%s%s]", chance(40) ? text_of("{'$match': %s}, ", top_filter()) : "",
                       report());
    }
    const char *match = chance(75) ? text_of("{'$match': %s}, ", top_filter()) : "";
    if (chance(35)) {
        return text_of("[%s{'$sort': %s}, %s]", match, sort(),
                       PICK("{'$limit': 3}", "{'$skip': 1}, {'$limit': 2}, {'$project': {'v': 1}}",
                            "{'$project': {'uid': 1}}", "{'$unwind': '$tags'}", "{'$limit': 0}"));
    }
    return text_of(
        "[%s%s]", match,
        PICK("{'$group': {'_id': '$uid', 'n': {'$sum': 1}, 'mean': {'$avg': '$v'}}}",
             "{'$group': {'_id': null, 'most': {'$max': '$w'}}}", "{'$count': 'n'}",
             "{'$project': {'v': 1}}", "{'$match': {'w': {'$lt': 3}}}, {'$set': {'x': '$big'}}",
             "{'$facet': {'n': [{'$count': 'n'}], 'again': [{'$lookup': {'from': 'things', "
             "'pipeline': [{'$count': 'n'}], 'as': 'j'}}, {'$group': {'_id': '$j'}}]}}",
             "{'$unionWith': {'coll': 'things', "
             "'pipeline': [{'$match': {'uid': 'a'}}, {'$project': {'v': 1}}]}}",
             "{'$lookup': {'from': 'things', 'localField': 'v', 'foreignField': 'w', 'as': 'j'}}, "
             "{'$unwind': '$j'}",
             "{'$lookup': {'from': 'things', 'localField': 'uid', 'foreignField': 'sub.k', "
             "'pipeline': [{'$count': 'n'}], 'as': 'j'}}",
             "{'$lookup': {'from': 'things', 'let': {'u': '$uid'}, "
             "'pipeline': [{'$match': {'$expr': {'$eq': ['$uid', '$$u']}}}, {'$count': 'n'}], "
             "'as': 'j'}}",
             "{'$lookup': {'from': 'things', 'localField': 'uid', 'foreignField': 'uid', "
             "'pipeline': "
             "[{'$project': {'_id': 0, 'v': 1}}], 'as': 'j'}}, {'$unwind': '$j'}, {'$project': "
             "{'j': 1}}",
             "{'$lookup': {'from': 'things', 'localField': 'absent', 'foreignField': 'uid', 'as': "
             "'j'}}, "
             "{'$project': {'n': {'$size': '$j'}}}",
             "{'$bad': 1}"));
}

const char *read_step(void)
{
    const char *where = top_filter();
    const bool sorted = chance(50);
    switch (random_below(must_be_deterministic ? 9 : 12)) {
    case 0:
        return text_of("{'op': 'count_documents', 'filter': %s, 'opts': %s}", where,
                       object(chance(50) ? skip_and_limit() : collation()));
    case 1:
    case 2:
        return text_of("{'op': 'aggregate', 'pipeline': %s}", pipeline());
    case 3: {
        const char *field = PICK("uid", "v", "tags", "v.b", "big");
        return raw_step(text_of("'distinct': 'things', 'key': '%s', 'query': %s, %s", field, where,
                                collation()));
    }
    case 4:
        return raw_step(
            chance(50)
                ? text_of("'find': 'things', 'filter': %s, %s", where, find_options(sorted, sorted))
                : text_of("'aggregate': 'things', 'pipeline': %s, 'cursor': {'batchSize': 2}, ",
                          pipeline()));
    case 9:
        return chance(50) ? "{'op': 'estimated_count'}"
                          : raw_step(text_of("'count': 'things', 'query': %s, %s", where,
                                             skip_and_limit()));
    case 10:
        return text_of("{'op': 'old_count', 'filter': %s, 'opts': %s}", where,
                       object(skip_and_limit()));
    case 11:
        return chance(50)
                   ? text_of("{'op': 'old_find', 'filter': %s, 'opts': %s}", where,
                             object(find_options(sorted, true)))
                   : text_of("{'op': 'find', 'filter': {'tags': 3}, 'clone': 1, 'set_limit': %s, "
                             "'opts': {'sort': %s, 'projection': {'tags.$': 1}}}",
                             sorted ? "-2" : "3", sort());
    default:
        return text_of("{'op': 'find', 'filter': %s, 'opts': %s}", where,
                       object(find_options(sorted, true)));
    }
}
