#include "differential/values.h"

#include "differential/draw.h"
#include "support/json.h"

const char *key_value(void)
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

const char *small_number(void)
{
    return text_of("%u", random_below(5));
}

const char *value_for(const char *field)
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

const char *any_field(void)
{
    return PICK("uid", "uid", "uid", "uid", "kind", "ts", "v", "w", "w", "sub.k", "_id", "big");
}

const char *maybe_field(unsigned percent, const char *field)
{
    return chance(percent) ? text_of("'%s': %s, ", field, value_for(field)) : "";
}

const char *object(const char *parts)
{
    return text_of("{%.*s}", (int)(parts[0] ? strlen(parts) - 2 : 0), parts);
}

const char *fresh_id(void)
{
    return text_of("%u", next_id++);
}

const char *document_with(const char *id)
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

const char *new_document(void)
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
