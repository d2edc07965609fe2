#include "concurrent/documents.h"

enum { REGIONS = 8 };

const char *name_of(const char *kind, int64_t number)
{
    return text_of("%s-%" PRId64, kind, number);
}

const char *any_region(caller_t *caller)
{
    return name_of("region", choose(caller, REGIONS));
}

bson_t *new_document(caller_t *caller, const char *name, const char *uid)
{
    return json("{'name': '%s', 'uid': '%s', 'region': '%s', 'v': 0}", name, uid,
                any_region(caller));
}

bson_t *new_document_with_id(caller_t *caller, const char *name, const char *uid)
{
    bson_t *doc = json("{'_id': '%s'}", name);
    bson_concat(doc, new_document(caller, name, uid));
    return doc;
}

const bson_t *insert_step(const bson_t *docs)
{
    if (bson_count_keys(docs) == 1) {
        return json("{'op': 'insert_one', 'doc': %s}", json_text(item(docs, 0)));
    }
    return keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)));
}

bool may_change(const caller_t *caller, const char *field)
{
    return strcmp(caller->history->target->fixed_field, field) != 0;
}

const char *moving_fields(caller_t *caller, const char *uid)
{
    const char *uid_field = text_of("'uid': '%s'", uid);
    const char *region_field = text_of("'region': '%s'", any_region(caller));
    if (!may_change(caller, "uid")) {
        return region_field;
    }
    if (!may_change(caller, "region")) {
        return uid_field;
    }
    return text_of("%s, %s", uid_field, region_field);
}

stored_t *read_stored(caller_t *caller, const char *kind, int64_t count)
{
    stored_t *stored = bson_malloc0((size_t)(count + 1) * sizeof *stored);
    const bson_t *docs = call_find(
        caller, json("{'name': {'$regex': '^%s-', '$options': ''}}", kind), WHOLE_DOCUMENTS);
    for (size_t i = 0; item(docs, i); i++) {
        const bson_t *doc = item(docs, i);
        const int64_t number = strtoll(string_at(doc, "name") + strlen(kind) + 1, NULL, 10);
        if (expect(caller, number < count, "nobody wrote %s", json_text(doc))) {
            stored[number].copies++;
            stored[number].v = number_at(doc, "v");
        }
    }
    return stored;
}
