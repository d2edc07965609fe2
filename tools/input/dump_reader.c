/* mongodump's .bson: one document after another. */
#include "input/reader.h"

enum { LENGTH_BYTES = 4, LEAST_BYTES = 5, MAX_BYTES = (16 << 20) + (16 << 10), MAX_DEPTH = 200 };

/* libbson's own check has no bound on its recursion. */
static bool is_shallow(bson_iter_t *field, int levels_left)
{
    while (bson_iter_next(field)) {
        bson_iter_t inner;
        uint32_t length = 0;
        const uint8_t *scope = NULL;
        if (BSON_ITER_HOLDS_CODEWSCOPE(field)) {
            (void)bson_iter_codewscope(field, NULL, &length, &scope);
        }
        const bool nests = scope ? bson_iter_init_from_data(&inner, scope, length)
                                 : bson_iter_recurse(field, &inner);
        if (nests && (levels_left == 0 || !is_shallow(&inner, levels_left - 1))) {
            return false;
        }
    }
    return true;
}

static bool next_document(reader_t *reader, record_t *record)
{
    source_t *source = &reader->source;
    uint64_t *count = reader->state;
    uint32_t length = 0;
    source->line = *count + 1;
    if (!source_has(source, 1)) {
        return false;
    }
    if (source_has(source, LENGTH_BYTES)) {
        memcpy(&length, source->next, LENGTH_BYTES);
        length = BSON_UINT32_FROM_LE(length);
    }
    if (length < LEAST_BYTES || length > MAX_BYTES || !source_has(source, length)) {
        return source_fail(source, "the file is cut short here, or is not BSON");
    }
    *record = (record_t){.number = ++*count, .text = source->next, .length = length};
    source_take(source, length);
    return true;
}

static bool parse_document(reader_t *reader, record_t *record)
{
    bson_t doc;
    bson_iter_t fields;
    if (!bson_init_static(&doc, (const uint8_t *)record->text, record->length) ||
        !bson_iter_init(&fields, &doc) || !is_shallow(&fields, MAX_DEPTH) ||
        !bson_validate(&doc, BSON_VALIDATE_NONE, NULL)) {
        return record_spoil(reader, record,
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
    reader->state = bson_malloc0(sizeof(uint64_t));
}
