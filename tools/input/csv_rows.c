#include "input/csv_rows.h"

#include "input/reader.h"

#include <csv.h>
#include <strings.h>

typedef struct {
    row_t *row;
    bool complete;
} parsing_t;

static void take_cell(void *text, size_t length, void *context)
{
    row_t *row = ((parsing_t *)context)->row;
    if (row->width == MAX_COLUMNS) {
        row->problem = length > 0 ? "the row has more than 10,000 columns" : row->problem;
        return;
    }
    if (length > 0 && !bson_utf8_validate(text, length, false)) {
        row->problem = memchr(text, '\0', length)
                           ? "a cell has a NUL byte; remove it, or if the file is UTF-16 or "
                             "UTF-32, say so with --encoding"
                           : NOT_UTF8;
    }
    if ((row->width & (row->width - 1)) == 0) {
        row->cells = bson_realloc((void *)row->cells, (2 * row->width + 1) * sizeof(char *));
    }
    row->cells[row->width++] = bson_strndup(length > 0 ? text : "", length);
    row->count = length > 0 ? row->width : row->count;
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((parsing_t *)context)->complete = true;
}

static int is_plain_space(unsigned char character)
{
    return character == ' ';
}

/* Line by line, so that a row's number and text are known. A quoted cell may span lines. */
static bool parse_row(source_t *source, struct csv_parser *parser, row_t *row)
{
    parsing_t parsing = {row, false};
    size_t capacity = 0;
    for (size_t length; !parsing.complete && (length = source_line_length(source)) > 0;) {
        if (row->length + length > MAX_RECORD_BYTES) {
            source->line = row->line;
            source->available = 0;
            return source_fail(source, "a quote in this row is not closed within 32 MB");
        }
        if (row->length + length > capacity) {
            capacity = 2 * row->length + length;
            row->text = bson_realloc(row->text, capacity);
        }
        memcpy(row->text + row->length, source->next, length);
        row->length += length;
        csv_set_blk_size(parser, capacity); /* libcsv would grow a long cell in equal steps */
        const size_t parsed = csv_parse(parser, source->next, length, take_cell, end_row, &parsing);
        source_take(source, length);
        if (parsed < length) {
            return source_fail(source, "%s", csv_strerror(csv_error(parser)));
        }
    }
    if (source->error.domain != 0 && !parsing.complete) {
        return false;
    }
    if (!parsing.complete) { /* the file ends without a line end, or within a quote */
        (void)csv_parse(parser, "\n", 1, take_cell, end_row, &parsing);
        row->problem = parsing.complete ? row->problem : "a quote is not closed";
    }
    return row->length > 0;
}

static void count_cell(void *text, size_t length, void *context)
{
    (void)text;
    (void)length;
    (void)context;
}

/* Read leniently, a stray quote in a quoted cell swallows the rows after it. In a cell without
 * quotes, as in 5" disk, it is harmless. */
static bool swallows_rows(const row_t *row, char separator)
{
    bool spans_lines = false;
    for (size_t i = 0; i < row->width; i++) {
        spans_lines = spans_lines || strpbrk(row->cells[i], "\r\n");
    }
    struct csv_parser strict;
    if (!spans_lines || csv_init(&strict, CSV_STRICT) != 0) {
        return false;
    }
    csv_set_delim(&strict, (unsigned char)separator);
    csv_set_space_func(&strict, is_plain_space);
    csv_set_blk_size(&strict, row->length + 1);
    const bool sound =
        csv_parse(&strict, row->text, row->length, count_cell, NULL, NULL) == row->length;
    csv_free(&strict);
    return !sound;
}

bool row_read(source_t *source, char separator, row_t *row)
{
    for (bool found = true; found;) {
        struct csv_parser parser;
        *row = (row_t){.line = source->line};
        (void)csv_init(&parser, CSV_REPALL_NL);
        csv_set_delim(&parser, (unsigned char)separator);
        csv_set_space_func(&parser, is_plain_space);
        found = parse_row(source, &parser, row);
        csv_free(&parser);
        if (found && (row->problem || (row->count > 0 && strcmp(row->cells[0], "\x1A") != 0))) {
            row->problem = !row->problem && swallows_rows(row, separator)
                               ? "a quote is not closed, or is not doubled within a quoted cell"
                               : row->problem;
            return true;
        }
        row_free(row);
    }
    return false;
}

void row_free(row_t *row)
{
    for (size_t i = 0; i < row->width; i++) {
        bson_free(row->cells[i]);
    }
    bson_free((void *)row->cells);
    bson_free(row->text);
    *row = (row_t){0};
}

static size_t count_unquoted(const char *line, size_t length, char character)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; i < length; i++) {
        quoted = quoted != (line[i] == '"');
        count += !quoted && line[i] == character ? 1 : 0;
    }
    return count;
}

char separator_find(source_t *source)
{
    size_t length;
    while ((length = source_line_length(source)) > 0 &&
           (source->next[0] == '\r' || source->next[0] == '\n')) {
        source_take(source, length);
    }
    if (length >= 5 && length <= 7 && strncasecmp(source->next, "sep=", 4) == 0) {
        const char named = source->next[4];
        source_take(source, length);
        return named;
    }
    char best = '\0';
    size_t most = 0;
    for (const char *separator = "\t;,|"; *separator; separator++) {
        const size_t count = count_unquoted(source->next, length, *separator);
        if (count > most) {
            best = *separator;
        }
        most = BSON_MAX(most, count);
    }
    return best;
}
