#include "differential/writes.h"

#include "differential/draw.h"
#include "differential/filters.h"
#include "differential/step_parts.h"
#include "differential/values.h"
#include "support/json.h"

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

const char *change_step(void)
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

const char *upsert_by_id_step(void)
{
    /* The id is one that has been given out, since a later insert would repeat any other. */
    const unsigned id = next_id > 0 ? random_below(next_id) : next_id++;
    const char *also = maybe_field(50, "w");
    return text_of("{'op': 'update_one', 'filter': {%s'_id': %u}, 'doc': {'$inc': {'big': 1}, "
                   "'$setOnInsert': {'uid': %s}}, 'opts': {'upsert': true}}",
                   also, id, key_value());
}

const char *find_and_modify_step(void)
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

const char *insert_step(void)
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

const char *old_change_step(void)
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

const char *bulk_step(void)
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

const char *raw_change_step(void)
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
