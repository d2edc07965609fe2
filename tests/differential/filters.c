#include "differential/filters.h"

#include "differential/draw.h"
#include "differential/values.h"
#include "support/json.h"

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

const char *top_filter(void)
{
    return chance(1)
               ? PICK("{'uid': {'$bad': 1}}", "{'uid': 'a', 'big': {'$in': 5}}", "{'$or': []}")
               : filter(0);
}
