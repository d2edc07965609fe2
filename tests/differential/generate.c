/* Makes the differential test's steps as JSON text, in the form that support/steps.h describes.
 * Every random draw moves the generator on, so reordering two draws changes each seed's history. */
#include "differential/generate.h"

#include "support/json.h"

static uint64_t random_state;
static unsigned next_id;
/* Set within a bulk or a transaction. The comparison cannot repeat a single step of those, so no
 * step may depend on which document the server picks, or fail halfway through its matches. */
static bool must_be_deterministic;

static unsigned random_below(unsigned bound)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((random_state >> 33U) % bound);
}

static bool chance(unsigned percent)
{
    return random_below(100) < percent;
}

#define PICK(...)                                                                                  \
    ((const char *const[]){__VA_ARGS__}[random_below(sizeof((const char *const[]){__VA_ARGS__}) /  \
                                                     sizeof(const char *))])

/* ---- Values and documents ---- */

static const char *key_value(void)
{
    if (chance(60)) {
        return PICK("'a'", "'b'", "'ab'", "'ba'", "'A'", "7", "1");
    }
    return PICK("'é'", "''", "'7'", "7.0", "{'$numberLong': '7'}", "{'$numberDecimal': '7.00'}",
                "-1", "0", "-0.0", "2.5", "null", "true", "{'x': 1}",
                "{'$oid': '000000000000000000000001'}", "{'$date': {'$numberLong': '1000'}}",
                "{'$binary': {'base64': 'YQ==', 'subType': '00'}}");
}

static const char *time_value(void)
{
    if (chance(12)) {
        return PICK("null", "'today'", "5");
    }
    return text_of("{'$date': {'$numberLong': '%s'}}",
                   PICK("-1", "0", "3600000", "86399999", "86400000", "90000000"));
}

static const char *small_number(void)
{
    return text_of("%u", random_below(5));
}

static const char *value_for(const char *field)
{
    if (strcmp(field, "uid") == 0 || strcmp(field, "sub.k") == 0) {
        return key_value();
    }
    if (strcmp(field, "kind") == 0) {
        return PICK("'web'", "'app'", "'WEB'", "'mail'", "1", "1.0", "'1'", "null");
    }
    if (strcmp(field, "_id") == 0) {
        return chance(10) ? PICK("'x'", "'X'") : text_of("%u", random_below(next_id + 1));
    }
    if (strcmp(field, "v") == 0 && chance(25)) {
        return PICK("'x'", "null", "[1, 9]", "[]", "2.5", "[5, {'b': 9}]", "{'b': 3}",
                    "[{'b': 1}, {'b': 4}]");
    }
    return strcmp(field, "ts") == 0 ? time_value() : small_number();
}

static const char *any_field(void)
{
    return PICK("uid", "uid", "uid", "uid", "kind", "ts", "v", "w", "w", "sub.k", "_id", "big");
}

static const char *maybe_field(unsigned percent, const char *field)
{
    return chance(percent) ? text_of("'%s': %s, ", field, value_for(field)) : "";
}

/* Makes an object of fields that each end in a comma and a space. */
static const char *object(const char *parts)
{
    return text_of("{%.*s}", (int)(parts[0] ? strlen(parts) - 2 : 0), parts);
}

static const char *fresh_id(void)
{
    return text_of("%u", next_id++);
}

static const char *document_with(const char *id)
{
    const char *parts = id ? text_of("'_id': %s, ", id) : "";
    static const char *const FIELDS[] = {"big", "v", "uid", "kind", "ts", "w"};
    for (size_t i = 0; i < sizeof FIELDS / sizeof FIELDS[0]; i++) {
        parts = text_of("%s%s", parts, maybe_field(88, FIELDS[i]));
    }
    if (chance(70)) {
        parts = text_of("%s'sub': {'k': %s}, ", parts, key_value());
    }
    if (chance(50)) {
        parts = text_of("%s'tags': [%s, 3, {'b': 2}], ", parts, small_number());
    }
    return object(parts);
}

static const char *new_document(void)
{
    if (!must_be_deterministic && chance(2)) {
        return text_of("{'_id': %s, %s}", fresh_id(),
                       PICK("'uid': ['a']", "'sub': [{'k': 1}]", "'': 1",
                            "'v': {'$timestamp': {'t': 1, 'i': 1}}"));
    }
    if (!must_be_deterministic && chance(12)) {
        return document_with(chance(50) ? NULL : PICK("'x'", "'X'"));
    }
    return document_with(fresh_id());
}

/* ---- Filters ---- */

static const char *filter(unsigned depth);

static const char *condition(const char *field)
{
    const char *first = value_for(field);
    const char *second = value_for(field);
    switch (random_below(14)) {
    case 0:
    case 1:
        return text_of("{'$in': [%s, %s]}", first, second);
    case 2:
    case 3:
        return text_of("{'%s': %s}", PICK("$gt", "$gte", "$lt", "$lte"), first);
    case 4:
        return text_of("{'$gte': %s, '$lt': %s}", first, second);
    case 5:
        return text_of("{'%s': %s}", PICK("$ne", "$eq"), first);
    case 6:
        return text_of("{'%s': [%s]}", PICK("$nin", "$in", "$all"), first);
    case 7:
        return PICK("{'$exists': false}", "{'$in': []}",
                    "{'$regularExpression': {'pattern': '^a', 'options': 'i'}}",
                    "{'$not': {'$gt': 1}}",
                    "{'$in': [{'$regularExpression': {'pattern': 'b', 'options': ''}}, 7]}",
                    "{'$gt': {'$minKey': 1}}");
    default:
        return first;
    }
}

static const char *clause(unsigned depth)
{
    if (depth < 2 && chance(18)) {
        const char *left = filter(depth + 1);
        const char *right = filter(depth + 1);
        return text_of("'%s': [%s, %s], ", PICK("$or", "$or", "$and", "$nor"), left, right);
    }
    if (chance(6)) {
        return PICK("'$expr': {'$eq': ['$uid', 'a']}, ", "'$expr': {'$gt': ['$v', '$w']}, ",
                    "'tags': 3, ", "'tags': {'$elemMatch': {'b': 2}}, ", "'sub': {'k': 'a'}, ",
                    "'v.b': 9, ");
    }
    const char *field = any_field();
    return text_of("'%s': %s, ", field, condition(field));
}

static const char *filter(unsigned depth)
{
    const char *first = chance(92) ? clause(depth) : "";
    const char *second = chance(35) ? clause(depth) : "";
    /* A second clause on the same field is left out. */
    const size_t name_length = strcspn(first, ":");
    return object(text_of("%s%s", first, strncmp(first, second, name_length) == 0 ? "" : second));
}

/* One filter in a hundred is invalid. */
static const char *top_filter(void)
{
    return chance(1)
               ? PICK("{'uid': {'$bad': 1}}", "{'uid': 'a', 'big': {'$in': 5}}", "{'$or': []}")
               : filter(0);
}

/* ---- Reads ---- */

static const char *collation(void)
{
    return chance(10) ? "'collation': {'locale': 'en', 'strength': 2}, " : "";
}

/* Every sort ends in `_id`, which breaks ties. No sorted call gets a collation, since that could
 * make two ids equal. */
static const char *sort(void)
{
    return text_of("{%s'_id': %s}",
                   PICK("", "'v': 1, ", "'v': -1, ", "'uid': 1, ", "'ts': -1, 'w': 1, ",
                        "'v.b': 1, ", "'big': 1, "),
                   PICK("1", "-1"));
}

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

static const char *pipeline(void)
{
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

static const char *command_route(void)
{
    return PICK("collection", "client", "database");
}

static const char *raw_step(const char *command)
{
    return text_of("{'op': 'command', 'via': '%s', 'doc': %s}", command_route(), object(command));
}

static const char *read_step(void)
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

/* ---- Writes ---- */

/* Sets `opts` to any options that the update needs, such as its array filters. */
static const char *update(bool may_fail, const char **opts)
{
    const char *field = may_fail ? PICK("uid", "uid", "kind", "ts", "v", "v", "w", "sub.k", "big")
                                 : PICK("v", "big");
    if (!may_fail || chance(55)) {
        return chance(85) ? text_of("{'$set': {'%s': %s}}", field, value_for(field))
                          : text_of("{'$unset': {'%s': 1}}", field);
    }
    if (chance(8)) {
        *opts = "'arrayFilters': [{'t': 3}], ";
        return "{'$set': {'tags.$[t]': 4}}";
    }
    if (chance(8)) {
        *opts = text_of("'let': {'k': {'$literal': %s}}, ", key_value());
        return "[{'$set': {'uid': '$$k'}}]";
    }
    if (chance(45)) {
        const char *operation = PICK("$inc", "$mul", "$min", "$max", "$setOnInsert");
        return text_of("{'%s': {'%s': %s}}", operation, field, small_number());
    }
    return PICK("{'$push': {'tags': 1}}", "{'$push': {'uid': 1}}", "{'$rename': {'w': 'uid'}}",
                "{'$rename': {'uid': 'big'}}", "{'$bit': {'w': {'xor': 1}}}",
                "{'$set': {'uid': [1]}}", "{'$set': {'sub': {'k': 'b'}}}", "{'$set': {'uid.x': 2}}",
                "{'$bad': {'v': 1}}", "{'$pull': {'tags': 3}}", "[{'$set': {'uid': '$kind'}}]",
                "[{'$set': {'big': '$v'}}]", "[{'$unset': 'ts'}]",
                "[{'$project': {'uid': 1, 'w': 1}}]", "[{'$set': {'w': '$v'}}]");
}

/* The filter for a write of one document. */
static const char *single_filter(bool upserts)
{
    if (!must_be_deterministic) {
        return top_filter();
    }
    const char *id = upserts ? fresh_id() : text_of("%u", random_below(next_id + 1));
    return text_of("{%s'_id': %s}", maybe_field(30, "uid"), id);
}

static const char *change_step(void)
{
    const bool upserts = chance(22);
    const char *upsert = upserts ? "'upsert': true, " : "";
    const char *opts = "";
    const char *where = single_filter(upserts);
    const char *common = text_of("%s%s", upsert, collation());
    const char *doc = update(true, &opts);
    switch (random_below(8)) {
    case 0:
        return text_of("{'op': 'delete_one', 'filter': %s, 'opts': %s}", where,
                       object(collation()));
    case 1:
        return text_of("{'op': 'delete_many', 'filter': %s}",
                       chance(70)
                           ? text_of("{'$and': [%s, {'w': %s}]}", top_filter(), small_number())
                           : where);
    case 2:
        return text_of("{'op': 'replace_one', 'filter': %s, 'doc': %s, 'opts': %s}", where,
                       document_with(NULL), object(common));
    case 3:
    case 4:
        if (must_be_deterministic) {
            doc = update(false, &opts);
            return text_of("{'op': 'update_many', 'filter': %s, 'doc': %s}", top_filter(), doc);
        }
        return text_of("{'op': 'update_many', 'filter': %s, 'doc': %s, 'opts': %s}", where, doc,
                       object(text_of("%s%s", common, opts)));
    default:
        return text_of("{'op': 'update_one', 'filter': %s, 'doc': %s, 'opts': %s}", where, doc,
                       object(text_of("%s%s", common, opts)));
    }
}

/* The filter asks for an element of the array, which the projection then keeps. */
static const char *positional_step(void)
{
    const char *where = text_of("{%s'tags.b': {'$gte': 0}}", maybe_field(60, "uid"));
    const char *order = sort();
    if (chance(50)) {
        return text_of(
            "{'op': 'find', 'filter': %s, 'opts': {'projection': {'tags.$': 1}, 'sort': %s}}",
            where, order);
    }
    return text_of(
        "{'op': 'find_and_modify', 'filter': %s, 'doc': {'$set': {'tags.$.c': 1, 'v': %s}}, "
        "'opts': {'fields': {'tags.$': 1}, 'sort': %s}}",
        where, small_number(), order);
}

/* The id may be taken by a document that the rest of the filter does not match. */
static const char *upsert_by_id_step(void)
{
    /* The id is one that has been given out, since a later insert would repeat any other. */
    const unsigned id = next_id > 0 ? random_below(next_id) : next_id++;
    const char *also = maybe_field(50, "w");
    return text_of("{'op': 'update_one', 'filter': {%s'_id': %u}, 'doc': {'$inc': {'big': 1}, "
                   "'$setOnInsert': {'uid': %s}}, 'opts': {'upsert': true}}",
                   also, id, key_value());
}

static const char *find_and_modify_step(void)
{
    if (chance(15)) {
        return positional_step();
    }
    const bool upserts = !must_be_deterministic && chance(20);
    const char *opts = "";
    const char *doc = chance(20) ? document_with(NULL) : update(true, &opts);
    const char *order = must_be_deterministic || chance(70) ? text_of("'sort': %s, ", sort()) : "";
    const char *shared = text_of("%s%s", order, chance(30) ? "'fields': {'v': 1, '_id': 0}, " : "");
    if (chance(20)) {
        return text_of("{'op': 'find_and_modify', 'filter': %s, 'opts': %s}", top_filter(),
                       object(shared));
    }
    const char *all = object(text_of("%s%s%s%s", shared, opts, upserts ? "'upsert': true, " : "",
                                     chance(50) ? "'new': true, " : ""));
    return text_of("{'op': 'find_and_modify', 'filter': %s, 'doc': %s, 'opts': %s}", top_filter(),
                   doc, all);
}

static const char *documents(void)
{
    const char *last = new_document();
    const char *all = last;
    for (unsigned count = random_below(12); count > 0; count--) {
        const bool repeats = chance(6);
        if (!repeats) {
            last = new_document();
        }
        all = text_of("%s, %s", all, last);
    }
    return text_of("[%s]", all);
}

static const char *maybe_unordered(void)
{
    return chance(50) ? "'ordered': false, " : "";
}

static const char *insert_step(void)
{
    const char *ordered = maybe_unordered();
    switch (random_below(must_be_deterministic ? 4 : 7)) {
    case 0:
        return text_of("{'op': 'insert_one', 'doc': %s}", new_document());
    case 1:
        return raw_step(text_of("'insert': 'things', 'documents': %s, %s", documents(), ordered));
    case 4: {
        const char *op = PICK("insert", "save");
        return text_of("{'op': '%s', 'doc': %s}", op, new_document());
    }
    case 5:
        return text_of("{'op': 'insert_bulk', 'docs': %s, 'opts': %s}", documents(),
                       object(ordered));
    default:
        return text_of("{'op': 'insert_many', 'docs': %s, 'opts': %s}", documents(),
                       object(ordered));
    }
}

static const char *old_change_step(void)
{
    const char *multi = PICK("true", "false");
    const char *where = top_filter();
    const char *ignored;
    if (chance(30)) {
        return text_of(
            "{'op': 'remove', 'filter': {'$and': [%s, {'w': %s}]}, 'opts': {'multi': %s}}", where,
            small_number(), multi);
    }
    const char *doc = chance(25) ? document_with(NULL) : update(true, &ignored);
    return text_of("{'op': 'update', 'filter': %s, 'doc': %s, 'opts': {'multi': %s, 'upsert': %s}}",
                   where, doc, multi, PICK("true", "false", "false"));
}

/* Makes a run of updates or of deletes for a bulk, since the library sends such a run together. The
 * steps often name the same document. */
static const char *steps_of_one_kind(void)
{
    const bool deletes = chance(25);
    const char *steps = NULL;
    const char *where = single_filter(false);
    for (unsigned count = 2 + random_below(8); count > 0; count--) {
        if (chance(70)) {
            where = text_of("{%s%s'_id': %u}", maybe_field(30, "uid"), maybe_field(15, "v"),
                            random_below(next_id + 1));
        }
        const char *step = text_of("{'op': 'delete_one', 'filter': %s}", where);
        if (!deletes) {
            const char *opts = "";
            const char *doc = update(chance(40), &opts);
            step = text_of("{'op': 'update_one', 'filter': %s, 'doc': %s, 'opts': %s}", where, doc,
                           object(opts));
        }
        steps = steps ? text_of("%s, %s", steps, step) : step;
    }
    return steps;
}

static const char *bulk_step(void)
{
    const bool was_deterministic = must_be_deterministic;
    must_be_deterministic = true;
    const char *steps = chance(50) ? steps_of_one_kind() : change_step();
    for (unsigned count = random_below(6); count > 0; count--) {
        const char *step =
            chance(40) ? text_of("{'op': 'insert_one', 'doc': %s}", new_document()) : change_step();
        steps = text_of("%s, %s", steps, step);
        if (chance(10) && strstr(step, "insert_one")) {
            steps = text_of("%s, %s", steps, step); /* The second insert is a duplicate. */
        }
    }
    must_be_deterministic = was_deterministic;
    return text_of("{'op': 'bulk', 'steps': [%s], 'opts': %s}", steps, object(maybe_unordered()));
}

static const char *raw_change_step(void)
{
    const bool was_deterministic = must_be_deterministic;
    must_be_deterministic = true;
    const char *ignored;
    const char *one = single_filter(false);
    const char *fresh = single_filter(true);
    const char *may_fail = update(true, &ignored);
    const char *cannot_fail = update(false, &ignored);
    const char *many = top_filter();
    must_be_deterministic = was_deterministic;
    if (chance(30)) {
        return raw_step(text_of("'delete': 'things', 'deletes': [{'q': %s, 'limit': 1}, "
                                "{'q': {'$and': [%s, {'w': 0}]}, 'limit': 0}], ",
                                one, many));
    }
    return raw_step(text_of("'update': 'things', 'updates': [{'q': %s, 'u': %s}, {'q': %s, "
                            "'u': %s, 'multi': true}, {'q': %s, 'u': %s, 'upsert': true}], %s%s",
                            one, may_fail, many, cannot_fail, fresh, cannot_fail,
                            was_deterministic ? "" : "'maxTimeMS': 60000, ", maybe_unordered()));
}

/* ---- Indexes, transactions and whole histories ---- */

static const char *schema_step(void)
{
    if (chance(50)) {
        return raw_step(text_of(
            "'createIndexes': 'things', 'indexes': [%s], ",
            PICK("{'key': {'v': 1}, 'name': 'v_1'}", "{'key': {'uid': 1}, 'name': 'uid_1'}",
                 "{'key': {'ts': 1}, 'name': 'ts_1'}", "{'key': {'w': 1}, 'name': 'v_1'}",
                 "{'key': {'uid': 1, 'kind': 1, 'ts': 1, 'w': 1}, 'name': 'u', 'unique': true}",
                 "{'key': {'v': 'bad'}, 'name': 'bad'}")));
    }
    return chance(6)
               ? "{'op': 'drop'}"
               : PICK("{'op': 'list_indexes'}", "{'op': 'drop_index', 'name': 'v_1'}",
                      "{'op': 'drop_index', 'name': 'uid_1'}", "{'op': 'drop_index', 'name': '*'}");
}

/* Adds steps that hint at a sparse index of the program's by its key pattern. The layout's own
 * index has the same pattern and is not sparse, so using it could match other documents. */
static void add_hint_by_key_pattern(bson_t *history)
{
    push(history, json("{'op': 'drop_index', 'name': 'uid_1'}"));
    push(history, json("%s", raw_step("'createIndexes': 'things', 'indexes': [{'key': {'uid': 1}, "
                                      "'name': 'some', 'sparse': true}], ")));
    const char *op = PICK("'op': 'find'", "'op': 'update_many', 'doc': {'$inc': {'big': 1}}");
    push(history, json("{%s, 'filter': {'uid': %s}, 'opts': {'hint': {'uid': 1}}}", op,
                       PICK("'a'", "'b'", "7")));
    push(history, json("{'op': 'drop_index', 'name': 'some'}"));
}

static const char *any_step(void)
{
    const unsigned roll = random_below(100);
    if (roll < 44) {
        return read_step();
    }
    if (roll < 58) {
        return insert_step();
    }
    if (roll < 60) {
        return upsert_by_id_step();
    }
    if (roll < 79) {
        return change_step();
    }
    if (roll < 86) {
        return find_and_modify_step();
    }
    if (roll < 91) {
        return bulk_step();
    }
    if (roll < 94) {
        return raw_change_step();
    }
    if (must_be_deterministic) {
        return read_step();
    }
    return roll < 98 ? old_change_step() : schema_step();
}

static const char *transaction_step(void)
{
    must_be_deterministic = true;
    const char *steps = any_step();
    for (unsigned count = random_below(4); count > 0; count--) {
        steps = text_of("%s, %s", steps, any_step());
    }
    must_be_deterministic = false;
    return text_of("{'op': 'transaction', 'steps': [%s], 'commit': %s}", steps,
                   PICK("true", "true", "false"));
}

bson_t *generate_history(uint64_t seed, size_t length, bool with_transactions)
{
    random_state = seed * UINT64_C(0x9E3779B97F4A7C15) + 1;
    next_id = 0;
    bson_t *history = bson_new();
    for (size_t i = 0; i < length; i++) {
        const bool in_transaction = with_transactions && chance(6);
        if (i < 2) { /* Later steps need documents to match. */
            push(history, json("%s", insert_step()));
        } else if (in_transaction) {
            push(history, json("%s", transaction_step()));
        } else if (chance(1)) {
            add_hint_by_key_pattern(history);
        } else {
            push(history, json("%s", any_step()));
        }
        json_release();
    }
    return history;
}
