/* Each form has one function, which returns false if the object's values do not fit. The forms are
 * those of the canonical, relaxed and legacy modes. */
#include "input/extended_json.h"

#include "input/dates.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <resolv.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* The field that is to be appended, and the object that stands for its value. */
typedef struct {
    bson_t *doc;
    const char *key;
    const bson_t *object;
} field_t;

/* Returns NULL unless the field is a string without a NUL. */
static const char *text_in(const bson_t *object, const char *key)
{
    bson_iter_t field;
    if (!bson_iter_init_find(&field, object, key) || !BSON_ITER_HOLDS_UTF8(&field)) {
        return NULL;
    }
    uint32_t length;
    const char *text = bson_iter_utf8(&field, &length);
    return strlen(text) == length ? text : NULL;
}

static bool integer_in(const bson_t *object, const char *key, int64_t *value)
{
    bson_iter_t field;
    if (!bson_iter_init_find(&field, object, key) || !BSON_ITER_HOLDS_INT(&field)) {
        return false;
    }
    *value = bson_iter_as_int64(&field);
    return true;
}

static bool object_in(const bson_t *object, const char *key, bson_t *inner)
{
    bson_iter_t field;
    if (!bson_iter_init_find(&field, object, key) || !BSON_ITER_HOLDS_DOCUMENT(&field)) {
        return false;
    }
    uint32_t length;
    const uint8_t *data;
    bson_iter_document(&field, &length, &data);
    return bson_init_static(inner, data, length);
}

static bool pair_in(const bson_t *object, const char *key, bson_t *pair)
{
    return object_in(object, key, pair) && bson_count_keys(pair) == 2;
}

/* strtoll() and strtod() would accept an empty text, and leading spaces. */
static bool starts_as_number(const char *text)
{
    return text && text[0] != '\0' && !isspace((unsigned char)text[0]);
}

static bool parse_integer(const char *text, int64_t *value)
{
    if (!starts_as_number(text)) {
        return false;
    }
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno == 0 && *end == '\0';
}

static bool append_int32(const field_t *field)
{
    int64_t value;
    if (!parse_integer(text_in(field->object, "$numberInt"), &value)) {
        return false;
    }
    if (value < INT32_MIN || value > INT32_MAX) {
        return false;
    }
    return BSON_APPEND_INT32(field->doc, field->key, (int32_t)value);
}

static bool append_int64(const field_t *field)
{
    int64_t value;
    if (!parse_integer(text_in(field->object, "$numberLong"), &value)) {
        return false;
    }
    return BSON_APPEND_INT64(field->doc, field->key, value);
}

static bool append_double(const field_t *field)
{
    const char *text = text_in(field->object, "$numberDouble");
    if (!starts_as_number(text)) {
        return false;
    }
    char *end;
    errno = 0;
    const double value = strtod(text, &end);
    const bool overflows = errno == ERANGE && isinf(value);
    if (*end != '\0' || overflows) {
        return false;
    }
    return BSON_APPEND_DOUBLE(field->doc, field->key, value);
}

static bool append_decimal(const field_t *field)
{
    const char *text = text_in(field->object, "$numberDecimal");
    bson_decimal128_t value;
    if (!text || !bson_decimal128_from_string(text, &value)) {
        return false;
    }
    return BSON_APPEND_DECIMAL128(field->doc, field->key, &value);
}

static bool append_object_id(const field_t *field)
{
    const char *text = text_in(field->object, "$oid");
    if (!text || strlen(text) != 2 * sizeof(bson_oid_t) || text[strspn(text, HEX_DIGITS)]) {
        return false;
    }
    bson_oid_t id;
    bson_oid_init_from_string(&id, text);
    return BSON_APPEND_OID(field->doc, field->key, &id);
}

static bool append_date(const field_t *field)
{
    const char *text = text_in(field->object, "$date");
    int64_t time;
    const bool is_date =
        text ? date_from_zoned_iso(text, &time) : integer_in(field->object, "$date", &time);
    if (!is_date) {
        return false;
    }
    return BSON_APPEND_DATE_TIME(field->doc, field->key, time);
}

static bool append_base64(const field_t *field, const char *base64, const char *subtype)
{
    if (!base64 || !subtype || !subtype[0] || strlen(subtype) > 2 ||
        subtype[strspn(subtype, HEX_DIGITS)]) {
        return false;
    }
    const size_t room = strlen(base64) + 1;
    uint8_t *bytes = bson_malloc(room);
    const int length = b64_pton(base64, bytes, room);
    const bson_subtype_t type = (bson_subtype_t)strtol(subtype, NULL, 16);
    const bool appended =
        length >= 0 && BSON_APPEND_BINARY(field->doc, field->key, type, bytes, (uint32_t)length);
    bson_free(bytes);
    return appended;
}

static bool append_binary(const field_t *field)
{
    bson_t parts;
    if (!pair_in(field->object, "$binary", &parts)) {
        return false;
    }
    return append_base64(field, text_in(&parts, "base64"), text_in(&parts, "subType"));
}

static bool append_legacy_binary(const field_t *field)
{
    return append_base64(field, text_in(field->object, "$binary"), text_in(field->object, "$type"));
}

static bool append_uuid(const field_t *field)
{
    static const char SHAPE[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    const char *text = text_in(field->object, "$uuid");
    if (!text || strlen(text) != strlen(SHAPE)) {
        return false;
    }
    uint8_t bytes[16];
    size_t at = 0;
    for (size_t i = 0; i < sizeof bytes; i++) {
        if (SHAPE[at] == '-' && text[at++] != '-') {
            return false;
        }
        const char digits[] = {text[at], text[at + 1], '\0'};
        if (strspn(digits, HEX_DIGITS) != 2) {
            return false;
        }
        bytes[i] = (uint8_t)strtol(digits, NULL, 16);
        at += 2;
    }
    return BSON_APPEND_BINARY(field->doc, field->key, BSON_SUBTYPE_UUID, bytes, sizeof bytes);
}

/* An unknown option is refused, because libbson would silently leave it out. */
static bool append_pattern(const field_t *field, const char *pattern, const char *options)
{
    if (!pattern || !options || options[strspn(options, "ilmsux")]) {
        return false;
    }
    return BSON_APPEND_REGEX(field->doc, field->key, pattern, options);
}

static bool append_regex(const field_t *field)
{
    bson_t parts;
    if (!pair_in(field->object, "$regularExpression", &parts)) {
        return false;
    }
    return append_pattern(field, text_in(&parts, "pattern"), text_in(&parts, "options"));
}

static bool append_legacy_regex(const field_t *field)
{
    const bson_t *object = field->object;
    return append_pattern(field, text_in(object, "$regex"), text_in(object, "$options"));
}

static bool unsigned_in(const bson_t *object, const char *key, uint32_t *value)
{
    int64_t wide = -1;
    (void)integer_in(object, key, &wide);
    *value = (uint32_t)wide;
    return wide >= 0 && wide <= UINT32_MAX;
}

static bool append_timestamp(const field_t *field)
{
    bson_t parts;
    uint32_t seconds;
    uint32_t increment;
    if (!pair_in(field->object, "$timestamp", &parts)) {
        return false;
    }
    if (!unsigned_in(&parts, "t", &seconds) || !unsigned_in(&parts, "i", &increment)) {
        return false;
    }
    return BSON_APPEND_TIMESTAMP(field->doc, field->key, seconds, increment);
}

static bool append_code(const field_t *field)
{
    const char *code = text_in(field->object, "$code");
    if (!code) {
        return false;
    }
    return BSON_APPEND_CODE(field->doc, field->key, code);
}

static bool append_code_with_scope(const field_t *field)
{
    const char *code = text_in(field->object, "$code");
    bson_t scope;
    if (!code || !object_in(field->object, "$scope", &scope)) {
        return false;
    }
    return BSON_APPEND_CODE_WITH_SCOPE(field->doc, field->key, code, &scope);
}

static bool append_symbol(const field_t *field)
{
    const char *symbol = text_in(field->object, "$symbol");
    if (!symbol) {
        return false;
    }
    return BSON_APPEND_SYMBOL(field->doc, field->key, symbol);
}

static bool append_pointer(const field_t *field)
{
    bson_t parts;
    bson_iter_t id;
    if (!pair_in(field->object, "$dbPointer", &parts) || !bson_iter_init_find(&id, &parts, "$id")) {
        return false;
    }
    const char *collection = text_in(&parts, "$ref");
    if (!collection || !BSON_ITER_HOLDS_OID(&id)) {
        return false;
    }
    return BSON_APPEND_DBPOINTER(field->doc, field->key, collection, bson_iter_oid(&id));
}

static bool append_min_key(const field_t *field)
{
    int64_t value;
    if (!integer_in(field->object, "$minKey", &value) || value != 1) {
        return false;
    }
    return BSON_APPEND_MINKEY(field->doc, field->key);
}

static bool append_max_key(const field_t *field)
{
    int64_t value;
    if (!integer_in(field->object, "$maxKey", &value) || value != 1) {
        return false;
    }
    return BSON_APPEND_MAXKEY(field->doc, field->key);
}

static bool append_undefined(const field_t *field)
{
    bson_iter_t value;
    if (!bson_iter_init_find(&value, field->object, "$undefined")) {
        return false;
    }
    if (!BSON_ITER_HOLDS_BOOL(&value) || !bson_iter_bool(&value)) {
        return false;
    }
    return BSON_APPEND_UNDEFINED(field->doc, field->key);
}

typedef struct {
    const char *key;
    const char *second_key; /* NULL if the form has one key */
    bool (*append)(const field_t *field);
    const char *problem; /* NULL if an object with the key may also be data, as a query is */
} form_t;

#define MALFORMED(key, example) "a malformed " key "; write it as {\"" key "\": " example "}"
#define MALFORMED_BINARY MALFORMED("$binary", "{\"base64\": \"AP8=\", \"subType\": \"00\"}")

static const form_t FORMS[] = {
    {"$date", NULL, append_date,
     MALFORMED("$date", "\"2026-12-25T08:00:00Z\"") ", with a day that exists and a zone"},
    {"$oid", NULL, append_object_id, MALFORMED("$oid", "\"0123456789abcdef01234567\"")},
    {"$numberInt", NULL, append_int32, MALFORMED("$numberInt", "\"7\"") ", within 32 bits"},
    {"$numberLong", NULL, append_int64, MALFORMED("$numberLong", "\"7\"") ", within 64 bits"},
    {"$numberDouble", NULL, append_double, MALFORMED("$numberDouble", "\"1.5\"")},
    {"$numberDecimal", NULL, append_decimal,
     MALFORMED("$numberDecimal", "\"1.5\"") ", within 34 digits"},
    {"$binary", NULL, append_binary, MALFORMED_BINARY},
    {"$binary", "$type", append_legacy_binary, MALFORMED_BINARY},
    {"$uuid", NULL, append_uuid, MALFORMED("$uuid", "\"01234567-89ab-cdef-0123-456789abcdef\"")},
    {"$regularExpression", NULL, append_regex,
     MALFORMED("$regularExpression", "{\"pattern\": \"^a\", \"options\": \"i\"}")},
    {"$regex", "$options", append_legacy_regex, NULL},
    {"$timestamp", NULL, append_timestamp, MALFORMED("$timestamp", "{\"t\": 1, \"i\": 2}")},
    {"$code", NULL, append_code, MALFORMED("$code", "\"f()\"")},
    {"$code", "$scope", append_code_with_scope, MALFORMED("$code", "\"f()\"")},
    {"$symbol", NULL, append_symbol, MALFORMED("$symbol", "\"name\"")},
    {"$dbPointer", NULL, append_pointer,
     MALFORMED("$dbPointer", "{\"$ref\": \"name\", \"$id\": {\"$oid\": ...}}")},
    {"$minKey", NULL, append_min_key, MALFORMED("$minKey", "1")},
    {"$maxKey", NULL, append_max_key, MALFORMED("$maxKey", "1")},
    {"$undefined", NULL, append_undefined, MALFORMED("$undefined", "true")},
};

static bool has_only_keys_of(const bson_t *object, const form_t *form)
{
    if (!form->second_key) {
        return bson_count_keys(object) == 1;
    }
    return bson_count_keys(object) == 2 && bson_has_field(object, form->second_key);
}

const char *extended_json_append(bson_t *doc, const char *key, const bson_t *object)
{
    const field_t field = {doc, key, object};
    const char *problem = NULL;
    bson_iter_t member;
    for (bson_iter_init(&member, object); bson_iter_next(&member);) {
        const char *name = bson_iter_key(&member);
        for (size_t i = 0; name[0] == '$' && i < sizeof FORMS / sizeof FORMS[0]; i++) {
            if (strcmp(name, FORMS[i].key) != 0 || !has_only_keys_of(object, &FORMS[i])) {
                continue;
            }
            if (FORMS[i].append(&field)) {
                return NULL;
            }
            problem = problem ? problem : FORMS[i].problem;
        }
    }
    if (!problem) {
        BSON_APPEND_DOCUMENT(doc, key, object);
    }
    return problem;
}
