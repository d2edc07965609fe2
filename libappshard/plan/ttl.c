#include "plan/ttl.h"

#include "base/error.h"
#include "plan/filter.h"
#include "plan/index_fields.h"

/* The time is the server's. A shard may be this far ahead of mongos, and a read takes a while. */
enum { MAX_CLOCK_SKEW_SECONDS = 60 };

bool index_has_ttl(const bson_t *index)
{
    return doc_has(index, "expireAfterSeconds");
}

const bson_t *ttl_indexes(arena_t *arena, const bson_t *indexes)
{
    list_t with_ttl = list_new(arena);
    DOC_EACH (element, indexes) {
        if (index_has_ttl(iter_doc(arena, &element))) {
            list_add_iter(&with_ttl, &element);
        }
    }
    return with_ttl.doc;
}

bool ttl_check(arena_t *arena, const layout_t *layout, const bson_t *index, bson_error_t *error)
{
    for (size_t t = 1; t < layout->tables.count; t++) {
        const table_t *table = &layout->tables.items[t];
        const char *field = index_field_not_copied(arena, table, index);
        if (field) {
            return FAIL(error, APPSHARD_ERROR_REFUSED,
                        "a TTL index needs \"%s\" in every query table, so that the rows expire "
                        "too; add it to the fields of [query %s.%s]",
                        field, layout->section, table->name);
        }
    }
    return true;
}

static const bson_t *expired_under(arena_t *arena, const bson_t *index, int64_t now)
{
    const char *path = doc_first_key(doc_child(arena, index, "key"));
    /* The server takes NaN, which reads as negative here, for the longest time. */
    const int64_t given = doc_int(index, "expireAfterSeconds");
    const int64_t seconds = given < 0 || given > INT32_MAX ? INT32_MAX : given;
    const int64_t cutoff = now + (MAX_CLOCK_SKEW_SECONDS - seconds) * 1000;
    return filter_and(arena, doc_child(arena, index, "partialFilterExpression"),
                      DOC(arena, BCON_UTF8(path), "{", "$lte", BCON_DATE_TIME(cutoff), "}"));
}

const bson_t *ttl_expired_filter(arena_t *arena, const bson_t *indexes, int64_t now)
{
    list_t alternatives = list_new(arena);
    DOC_EACH (element, ttl_indexes(arena, indexes)) {
        list_add(&alternatives, expired_under(arena, iter_doc(arena, &element), now));
    }
    if (alternatives.count == 0) {
        return NULL;
    }
    return DOC(arena, "$or", BCON_ARRAY(alternatives.doc));
}
