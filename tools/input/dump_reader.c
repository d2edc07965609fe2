/* Reads a .bson file of mongodump's, which is one document after another. */
#include "input/reader.h"

enum {
    LENGTH_BYTES = 4,
    MIN_DOCUMENT_BYTES = 5,
    MAX_DOCUMENT_BYTES = (16 << 20) + (16 << 10), /* the server's internal limit */
    MAX_DEPTH = 200,
};

/* Returns the bytes that the field nests, which are a document, an array or the scope of JavaScript
 * code. For any other field it returns NULL. */
static const uint8_t *nested_bytes(const bson_iter_t *field, uint32_t *length)
{
    const uint8_t *bytes = NULL;
    if (BSON_ITER_HOLDS_DOCUMENT(field)) {
        bson_iter_document(field, length, &bytes);
    } else if (BSON_ITER_HOLDS_ARRAY(field)) {
        bson_iter_array(field, length, &bytes);
    } else if (BSON_ITER_HOLDS_CODEWSCOPE(field)) {
        (void)bson_iter_codewscope(field, NULL, length, &bytes);
    }
    return bytes;
}

/* bson_validate() passes over a nested document whose length or last byte is wrong. It also
 * recurses without a bound, so a deep document could overflow the stack. Both are checked here
 * before it. */
static bool is_well_nested(const bson_t *doc, int levels_left)
{
    bson_iter_t field;
    if (levels_left < 0 || !bson_iter_init(&field, doc)) {
        return false;
    }
    while (bson_iter_next(&field)) {
        uint32_t length = 0;
        const uint8_t *bytes = nested_bytes(&field, &length);
        if (!bytes) {
            continue;
        }
        bson_t inner;
        if (!bson_init_static(&inner, bytes, length) || !is_well_nested(&inner, levels_left - 1)) {
            return false;
        }
    }
    /* The iterator stops at a damaged field too, and then keeps its offset. */
    return field.err_off == 0;
}

static bool is_valid_document(const bson_t *doc)
{
    return is_well_nested(doc, MAX_DEPTH) && bson_validate(doc, BSON_VALIDATE_NONE, NULL);
}

static bool next_document(reader_t *reader, input_record_t *record)
{
    source_t *source = &reader->source;
    uint64_t *count = reader->state;
    uint32_t length = 0;
    /* An error is reported at the source's line, which here stands for the position. */
    source->line = *count + 1;
    if (!source_has(source, 1)) {
        return false;
    }
    if (source_has(source, LENGTH_BYTES)) {
        memcpy(&length, source->next, LENGTH_BYTES);
        length = BSON_UINT32_FROM_LE(length);
    }
    if (length < MIN_DOCUMENT_BYTES || length > MAX_DOCUMENT_BYTES || !source_has(source, length)) {
        return source_fail(source, "the file is cut short here, or is not BSON");
    }
    (*count)++;
    *record = (input_record_t){.number = *count, .text = source->next, .length = length};
    source_take(source, length);
    return true;
}

static bool parse_document(reader_t *reader, input_record_t *record)
{
    bson_t doc;
    if (!bson_init_static(&doc, (const uint8_t *)record->text, record->length) ||
        !is_valid_document(&doc)) {
        return record_fail(reader, record,
                           "the document is damaged, or nests deeper than %d levels", MAX_DEPTH);
    }
    return bson_concat(reader->doc, &doc);
}

static void close_dump(reader_t *reader)
{
    bson_free(reader->state);
}

void dump_reader_open(reader_t *reader)
{
    reader->unit = "document";
    reader->next = next_document;
    reader->parse = parse_document;
    reader->close = close_dump;
    reader->state = bson_malloc0(sizeof(uint64_t)); /* the count of documents so far */
}
