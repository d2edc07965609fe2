/* Tells whether a table's first row can be its header. Each check fails the source with the cause
 * and the way out. */
#ifndef APPSHARD_INPUT_CSV_HEADER_H
#define APPSHARD_INPUT_CSV_HEADER_H

#include "input/csv_rows.h"

enum { MAX_SAMPLE_ROWS = 1000 };

/* The start of a table, from which its columns are judged. */
typedef struct {
    row_t header;
    row_t rows[MAX_SAMPLE_ROWS];
    size_t count;
} csv_sample_t;

/* The cells of a row that is malformed or too long count as empty. */
const char *sample_cell(const csv_sample_t *sample, size_t row, size_t column);

/* Whether the name is a plain path such as geo.lat, and so stands for a nested field. */
bool header_name_nests(const char *name);
/* Whether the first column has no name and only numbers the rows, as pandas and R write it. */
bool header_has_row_numbers(const csv_sample_t *sample);

/* Refuses a first row that is a title, a comment or data. */
bool header_check_is_header(source_t *source, const csv_sample_t *sample);
/* Refuses names that cannot be fields. */
bool header_check_names(source_t *source, const csv_sample_t *sample);
/* Refuses a name in the option's list, which may be NULL, that is no column. */
bool header_check_has_columns(source_t *source, const row_t *header, const char *option,
                              const char *list);

#endif
