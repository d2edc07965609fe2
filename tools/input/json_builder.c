/* Each level is a document of its own, which is appended to its parent as it ends. Only then is it
 * known whether an object is data or a value of Extended JSON. */
#include "input/json_builder.h"

#include "input/extended_json.h"
#include "input/numbers.h"

#include <errno.h>
#include <math.h>

enum {
    GO_ON = 1, /* what a callback returns to yajl */
    CANCEL = 0,
    MAX_BUILT_BYTES = 24 << 20, /* a document of 16 MB, with its binary data still in base64 */
    ELEMENT_BYTES = 10,         /* about what BSON adds to a key and a value */
};

static void note_problem(json_builder_t *builder, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

static void note_problem(json_builder_t *builder, const char *format, ...)
{
    if (builder->problem.domain != 0) {
        return;
    }
    builder->problem.domain = BSON_ERROR_JSON;
    va_list arguments;
    va_start(arguments, format);
    bson_vsnprintf(builder->problem.message, sizeof builder->problem.message, format, arguments);
    va_end(arguments);
}

/* Counts bytes that are about to be stored, and returns whether they may be. Nothing is stored
 * after a problem, which bounds the memory. */
static bool has_room(json_builder_t *builder, size_t bytes)
{
    builder->bytes += bytes;
    if (builder->bytes > MAX_BUILT_BYTES) {
        note_problem(builder, "the document is over MongoDB's 16 MB");
    }
    return builder->problem.domain == 0;
}

static json_level_t *innermost(json_builder_t *builder)
{
    return &builder->levels[builder->depth - 1];
}

/* Returns the key under which to append the next value, or NULL if it is not to be stored. */
static const char *key_for_value(json_builder_t *builder, size_t length)
{
    json_level_t *level = innermost(builder);
    if (!has_room(builder, length + ELEMENT_BYTES)) {
        return NULL;
    }
    if (!level->is_array) {
        return level->keys[level->count - 1];
    }
    const char *key;
    (void)bson_uint32_to_string(level->count++, &key, level->index, sizeof level->index);
    return key;
}

static int on_null(void *builder)
{
    const char *key = key_for_value(builder, 0);
    if (key) {
        BSON_APPEND_NULL(innermost(builder)->doc, key);
    }
    return GO_ON;
}

static int on_boolean(void *builder, int value)
{
    const char *key = key_for_value(builder, 0);
    if (key) {
        BSON_APPEND_BOOL(innermost(builder)->doc, key, value != 0);
    }
    return GO_ON;
}

static bool append_decimal(bson_t *doc, const char *key, const char *text)
{
    bson_decimal128_t decimal;
    return bson_decimal128_from_string(text, &decimal) &&
           BSON_APPEND_DECIMAL128(doc, key, &decimal);
}

static bool append_integer(bson_t *doc, const char *key, const char *text)
{
    errno = 0;
    const int64_t value = strtoll(text, NULL, 10);
    if (errno == ERANGE) {
        return append_decimal(doc, key, text);
    }
    if (value >= INT32_MIN && value <= INT32_MAX) {
        return BSON_APPEND_INT32(doc, key, (int32_t)value);
    }
    return BSON_APPEND_INT64(doc, key, value);
}

static bool append_number(bson_t *doc, const char *key, const char *text)
{
    if (!strpbrk(text, ".eE")) {
        return append_integer(doc, key, text);
    }
    const double value = strtod(text, NULL);
    if (!double_can_hold(text)) {
        return isfinite(value) && append_decimal(doc, key, text);
    }
    return BSON_APPEND_DOUBLE(doc, key, value);
}

static int on_number(void *builder, const char *digits, size_t length)
{
    const char *key = key_for_value(builder, 0);
    if (!key) {
        return GO_ON;
    }
    char *text = bson_strndup(digits, length);
    if (!append_number(innermost(builder)->doc, key, text)) {
        note_problem(builder, "no number of MongoDB's can hold %.60s; write it as a string", text);
    }
    bson_free(text);
    return GO_ON;
}

static int on_string(void *builder, const unsigned char *text, size_t length)
{
    const char *key = key_for_value(builder, length);
    if (key) {
        bson_append_utf8(innermost(builder)->doc, key, -1, (const char *)text, (int)length);
    }
    return GO_ON;
}

static int on_key(void *builder, const unsigned char *key, size_t length)
{
    if (memchr(key, '\0', length)) {
        note_problem(builder, "a key has a NUL character, which MongoDB cannot store");
    }
    if (!has_room(builder, length)) {
        return GO_ON;
    }
    json_level_t *level = innermost(builder);
    /* The array doubles whenever the count is 0 or a power of two. */
    if ((level->count & (level->count - 1)) == 0) {
        const size_t room = 2 * (size_t)level->count + 1;
        level->keys = bson_realloc((void *)level->keys, room * sizeof(char *));
    }
    level->keys[level->count++] = bson_strndup((const char *)key, length);
    return GO_ON;
}

static int begin_level(json_builder_t *builder, bool is_array)
{
    if (builder->depth == MAX_JSON_DEPTH) {
        builder->is_too_deep = true;
        return CANCEL;
    }
    bson_t *doc = builder->depth == 0 ? builder->result : bson_new();
    builder->levels[builder->depth++] = (json_level_t){.doc = doc, .is_array = is_array};
    return GO_ON;
}

static int on_object(void *builder)
{
    return begin_level(builder, false);
}

static int on_array(void *builder)
{
    return begin_level(builder, true);
}

static void free_level(const json_builder_t *builder, json_level_t *level)
{
    for (uint32_t i = 0; level->keys && i < level->count; i++) {
        bson_free(level->keys[i]);
    }
    bson_free((void *)level->keys);
    if (level->doc != builder->result) {
        bson_destroy(level->doc);
    }
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The server would store both values of a repeated key, and clients differ in which they read. */
static void check_keys_differ(json_builder_t *builder, json_level_t *level)
{
    if (!level->keys) {
        return;
    }
    qsort((void *)level->keys, level->count, sizeof(char *), compare_keys);
    for (uint32_t i = 1; i < level->count; i++) {
        if (strcmp(level->keys[i - 1], level->keys[i]) == 0) {
            note_problem(builder, "the key \"%.60s\" stands twice in one object", level->keys[i]);
        }
    }
}

static void append_to_parent(json_builder_t *builder, const json_level_t *level)
{
    const char *key = key_for_value(builder, 0);
    if (!key) {
        return;
    }
    bson_t *parent = innermost(builder)->doc;
    if (level->is_array) {
        BSON_APPEND_ARRAY(parent, key, level->doc);
        return;
    }
    const char *problem = extended_json_append(parent, key, level->doc);
    if (problem) {
        note_problem(builder, "\"%.60s\" is %s", key, problem);
    }
}

static int on_end(void *context)
{
    json_builder_t *builder = context;
    json_level_t *level = innermost(builder);
    check_keys_differ(builder, level);
    builder->depth--;
    builder->is_complete = builder->depth == 0;
    if (!builder->is_complete) {
        append_to_parent(builder, level);
    }
    free_level(builder, level);
    return builder->is_complete ? CANCEL : GO_ON;
}

const yajl_callbacks JSON_BUILDER_CALLBACKS = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

/* The levels are not cleared, because each is set as it begins. */
void json_builder_start(json_builder_t *builder, bson_t *result)
{
    builder->result = result;
    builder->is_complete = false;
    builder->is_too_deep = false;
    builder->problem.domain = 0;
    builder->bytes = 0;
    builder->depth = 0;
}

void json_builder_finish(json_builder_t *builder)
{
    for (; builder->depth > 0; builder->depth--) {
        free_level(builder, innermost(builder));
    }
}
