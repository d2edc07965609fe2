/* The rows of a CSV or TSV file, through libcsv. */
#ifndef APPSHARD_INPUT_CSV_ROWS_H
#define APPSHARD_INPUT_CSV_ROWS_H

#include "input/source.h"

enum { MAX_COLUMNS = 10000 };

typedef struct {
    uint64_t line;
    char *text; /* as it stood */
    size_t length;
    char **cells;
    size_t count; /* up to the last that is not empty */
    size_t width; /* with the empty ones after that */
    const char *problem;
} row_t;

/* The next row that is not blank. False at the end, and where the source fails. */
bool row_read(source_t *source, char separator, row_t *row);
void row_free(row_t *row);

/* The separator that a "sep=" line names, or else the one that the first line has most of; or 0. */
char separator_find(source_t *source);

#endif
