/* Splits a CSV or TSV file into rows of cells. */
#ifndef APPSHARD_INPUT_CSV_ROWS_H
#define APPSHARD_INPUT_CSV_ROWS_H

#include "input/reader.h"

enum { MAX_COLUMNS = 10000 };

typedef struct {
    char separator;
    quotes_t quotes;
    size_t width; /* of the header, or 0 until that is read */
} dialect_t;

typedef struct {
    uint64_t line; /* on which it starts */
    char *text;    /* as it stood in the file, without a final NUL */
    size_t length;
    char **cells;
    size_t count;        /* of the cells up to the last that is not empty */
    size_t width;        /* of all cells, with the empty ones at the end */
    const char *problem; /* why the row is bad, or NULL; a static string */
} row_t;

/* Reads the next row that is not blank, for row_free(). At the end, and where the source fails, it
 * returns false and leaves the row zeroed. */
bool row_read(source_t *source, const dialect_t *dialect, row_t *row);
/* Leaves the row zeroed. A zeroed row may be freed again. */
void row_free(row_t *row);

/* Returns the separator that a first line such as "sep=;" names, and takes that line. Otherwise it
 * returns the separator that the first line has most of, or 0 if it has none. */
char separator_detect(source_t *source);

#endif
