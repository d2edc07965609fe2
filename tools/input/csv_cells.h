/* What the text of a cell stands for. */
#ifndef APPSHARD_INPUT_CSV_CELLS_H
#define APPSHARD_INPUT_CSV_CELLS_H

#include <bson/bson.h>

typedef enum { KIND_UNKNOWN, KIND_NUMBER, KIND_BOOLEAN, KIND_OBJECT_ID, KIND_TEXT } cell_kind_t;

/* A number only if nothing is lost by that: 00123, +49 and 1E5 stay text. */
cell_kind_t cell_kind(const char *text);

/* The cell must be of that kind, unless the kind is text. */
void cell_append(bson_t *doc, const char *key, size_t key_length, const char *text,
                 cell_kind_t kind);

/* Such as 1,234.50 or 1.234,5 or 12% or (7): a number to its writer, and text here. */
bool cell_is_spelled_number(const char *text);

#endif
