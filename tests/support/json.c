/* Builds, reads and compares the tests' documents, and frees them all at once. */
#include "support/json.h"

#include <stdalign.h>

typedef struct held {
    struct held *previous;
    bson_t *doc;
    void *memory;
} held_t;

static _Thread_local held_t *held;

static void hold(bson_t *doc, void *memory)
{
    held_t *entry = bson_malloc(sizeof *entry);
    *entry = (held_t){held, doc, memory};
    held = entry;
}

void json_release(void)
{
    while (held) {
        held_t *entry = held;
        held = entry->previous;
        bson_destroy(entry->doc);
        free(entry->memory);
        bson_free(entry);
    }
}

static char *hold_text(char *text)
{
    hold(NULL, text);
    return text;
}

char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = hold_text(bson_strdupv_printf(format, arguments));
    va_end(arguments);
    return text;
}

bson_t *keep(bson_t *doc)
{
    hold(doc, NULL);
    return doc;
}

bson_t *blank(void)
{
    bson_t *doc = aligned_alloc(alignof(bson_t), sizeof *doc);
    bson_init(doc);
    hold(doc, doc);
    return doc;
}

bson_t *json_verbatim(const char *text)
{
    bson_error_t error;
    bson_t *doc = bson_new_from_json((const uint8_t *)text, -1, &error);
    if (!doc) {
        fprintf(stderr, "bad JSON in a test: %s: %s\n", error.message, text);
        abort();
    }
    return keep(doc);
}

bson_t *json(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = hold_text(bson_strdupv_printf(format, arguments));
    va_end(arguments);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    return json_verbatim(text);
}

const char *json_text(const bson_t *doc)
{
    return doc ? hold_text(bson_as_relaxed_extended_json(doc, NULL)) : "nothing";
}

static bool find(const bson_t *doc, const char *path, bson_iter_t *found)
{
    bson_iter_t iter;
    return doc && bson_iter_init(&iter, doc) && bson_iter_find_descendant(&iter, path, found);
}

bool has(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return find(doc, path, &iter);
}

const bson_t *part(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    if (!find(doc, path, &iter) ||
        !(BSON_ITER_HOLDS_DOCUMENT(&iter) || BSON_ITER_HOLDS_ARRAY(&iter))) {
        return NULL;
    }
    const bson_value_t *value = bson_iter_value(&iter);
    return keep(bson_new_from_data(value->value.v_doc.data, value->value.v_doc.data_len));
}

const char *string_at(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return find(doc, path, &iter) && BSON_ITER_HOLDS_UTF8(&iter) ? bson_iter_utf8(&iter, NULL)
                                                                 : NULL;
}

int64_t number_at(const bson_t *doc, const char *path)
{
    bson_iter_t iter;
    return find(doc, path, &iter) ? bson_iter_as_int64(&iter) : 0;
}

const bson_t *item(const bson_t *array, size_t index)
{
    return part(array, text_of("%zu", index));
}

void push(bson_t *array, const bson_t *doc)
{
    char key[16];
    bson_snprintf(key, sizeof key, "%" PRIu32, bson_count_keys(array));
    BSON_APPEND_DOCUMENT(array, key, doc);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *fields_text(bson_iter_t *iter, bool with_keys, unsigned leniency);

static const char *value_text(bson_iter_t *iter, unsigned leniency)
{
    bson_iter_t child;
    if (bson_iter_recurse(iter, &child)) {
        const bool is_array = BSON_ITER_HOLDS_ARRAY(iter);
        return text_of(is_array ? "[%s]" : "{%s}",
                       fields_text(&child, !is_array, leniency & ~(unsigned)ANY_ORDER));
    }
    if (BSON_ITER_HOLDS_OID(iter)) {
        return "ObjectId";
    }
    if ((leniency & ANY_NUMBER_TYPE) &&
        (BSON_ITER_HOLDS_NUMBER(iter) || BSON_ITER_HOLDS_DECIMAL128(iter))) {
        char digits[BSON_DECIMAL128_STRING] = "";
        if (BSON_ITER_HOLDS_DECIMAL128(iter)) {
            bson_decimal128_to_string(&bson_iter_value(iter)->value.v_decimal128, digits);
        }
        const double number = digits[0] ? strtod(digits, NULL) : bson_iter_as_double(iter);
        return text_of("%.12g", number + 0.0); /* Adding zero turns -0.0 into 0.0. */
    }
    if (BSON_ITER_HOLDS_UTF8(iter)) {
        return text_of("\"%s\"", bson_iter_utf8(iter, NULL));
    }
    if (BSON_ITER_HOLDS_DOUBLE(iter)) {
        return text_of("%.15g (double)", bson_iter_double(iter));
    }
    if (BSON_ITER_HOLDS_INT32(iter)) {
        return text_of("%" PRId32, bson_iter_int32(iter));
    }
    return hold_text(bson_as_canonical_extended_json(keep(BCON_NEW("", BCON_ITER(iter))), NULL));
}

static const char *fields_text(bson_iter_t *iter, bool with_keys, unsigned leniency)
{
    const char **texts = NULL;
    size_t count = 0;
    size_t length = 1;
    while (bson_iter_next(iter)) {
        texts = bson_realloc((void *)texts, (count + 1) * sizeof *texts);
        texts[count] = text_of("%s%s%s, ", with_keys ? bson_iter_key(iter) : "",
                               with_keys ? ": " : "", value_text(iter, leniency));
        length += strlen(texts[count++]);
    }
    if (((leniency & ANY_ORDER) || (with_keys && (leniency & ANY_FIELD_ORDER))) && count > 0) {
        qsort((void *)texts, count, sizeof *texts, compare_texts);
    }
    char *joined = hold_text(calloc(length, 1));
    char *end = joined;
    for (size_t i = 0; i < count; i++) {
        end = stpcpy(end, texts[i]);
    }
    bson_free((void *)texts);
    return joined;
}

const char *comparable(const bson_t *doc, unsigned leniency)
{
    bson_iter_t iter;
    return doc && bson_iter_init(&iter, doc)
               ? fields_text(&iter, !bson_has_field(doc, "0"), leniency)
               : "nothing";
}

char *read_whole_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return NULL;
    }
    char *text = NULL;
    size_t capacity = 0;
    const bool read = getdelim(&text, &capacity, '\0', file) >= 0;
    fclose(file);
    hold_text(text);
    return read ? text : NULL;
}
