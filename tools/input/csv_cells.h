/* Tells which type the text of a CSV cell stands for, and converts it. */
#ifndef APPSHARD_INPUT_CSV_CELLS_H
#define APPSHARD_INPUT_CSV_CELLS_H

#include <bson/bson.h>

/* KIND_UNKNOWN is for a column in which every cell so far was empty. */
typedef enum { KIND_UNKNOWN, KIND_NUMBER, KIND_BOOLEAN, KIND_OBJECT_ID, KIND_TEXT } cell_kind_t;

/* A cell counts as a number only if nothing is lost by storing it as one. So 00123, +49 and 1E5
 * stay text. */
cell_kind_t cell_kind(const char *text);

/* The value that a cell of KIND_NUMBER is stored with. */
long double cell_number(const char *text);

/* Appends the cell as a value of `kind`, which must be its cell_kind() or else KIND_TEXT. */
void cell_append(bson_t *doc, const char *key, size_t key_length, const char *text,
                 cell_kind_t kind);

/* Whether a cell that counts as text was probably meant as a number, such as 1,234.50 or 1.234,5 or
 * 12% or (7). */
bool cell_is_formatted_number(const char *text);

#endif
