/* Feeds the source to libcsv line by line, and gathers the cells of each row. */
#include "input/csv_rows.h"

#include <csv.h>
#include <strings.h>

#define LITERAL_HINT "; if the file's quotes are plain text, give --quotes literal"

enum { NEVER_IN_UTF8 = 0xFF };

/* What libcsv's callbacks are given. */
typedef struct {
    row_t *row;
    bool complete; /* the row's end has been seen */
} parsing_t;

static void add_cell(void *text, size_t length, void *context)
{
    row_t *row = ((parsing_t *)context)->row;
    if (row->width == MAX_COLUMNS) {
        if (length > 0) {
            row->problem = "the row has more than 10,000 columns";
        }
        return;
    }
    if (length > 0 && !bson_utf8_validate(text, length, false)) {
        row->problem = memchr(text, '\0', length)
                           ? "a cell has a NUL byte; remove it, or if the file is UTF-16 or "
                             "UTF-32, say so with --encoding"
                           : NOT_UTF8;
    }
    /* The array doubles whenever the width is 0 or a power of two. */
    if ((row->width & (row->width - 1)) == 0) {
        row->cells = bson_realloc((void *)row->cells, (2 * row->width + 1) * sizeof(char *));
    }
    row->cells[row->width++] = bson_strndup(length > 0 ? text : "", length);
    if (length > 0) {
        row->count = row->width;
    }
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((parsing_t *)context)->complete = true;
}

/* Tells libcsv what to trim from a cell. By default it would trim tabs too, which separate TSV. */
static int is_plain_space(unsigned char character)
{
    return character == ' ';
}

/* Gives libcsv one line at a time, so that each row's number and text are known. A row goes on over
 * several lines where a quoted cell does. Returns false if there is no row. */
static bool parse_row(source_t *source, struct csv_parser *parser, row_t *row)
{
    parsing_t parsing = {row, false};
    size_t capacity = 0;
    while (!parsing.complete) {
        const size_t length = source_line_length(source);
        if (length == 0) {
            break;
        }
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
        /* libcsv grows its buffer by a fixed step, which would be slow for a long cell. */
        csv_set_blk_size(parser, capacity);
        const size_t parsed = csv_parse(parser, source->next, length, add_cell, end_row, &parsing);
        source_take(source, length);
        if (parsed < length) {
            return source_fail(source, "%s", csv_strerror(csv_error(parser)));
        }
    }
    if (parsing.complete) {
        return true;
    }
    if (source_has_failed(source)) {
        return false;
    }
    /* The file ends without a line end. Adding one completes the row, unless a quote is open. */
    (void)csv_parse(parser, "\n", 1, add_cell, end_row, &parsing);
    if (!parsing.complete) {
        row->problem = "a quote is not closed" LITERAL_HINT;
    }
    return row->length > 0;
}

static void ignore_cell(void *text, size_t length, void *context)
{
    (void)text;
    (void)length;
    (void)context;
}

static bool spans_lines(const row_t *row)
{
    for (size_t i = 0; i < row->width; i++) {
        if (strpbrk(row->cells[i], "\r\n")) {
            return true;
        }
    }
    return false;
}

/* Rows are parsed leniently, because a stray quote in an unquoted cell, as in 5" disk, is harmless.
 * But a stray quote in a quoted cell makes that cell swallow the rows after it. So a row with a
 * cell of several lines is parsed again, strictly. */
static bool swallows_rows(const row_t *row, char separator)
{
    if (!spans_lines(row)) {
        return false;
    }
    struct csv_parser strict;
    if (csv_init(&strict, CSV_STRICT) != 0) {
        return false;
    }
    csv_set_delim(&strict, (unsigned char)separator);
    csv_set_space_func(&strict, is_plain_space);
    csv_set_blk_size(&strict, row->length + 1);
    const bool is_well_formed =
        csv_parse(&strict, row->text, row->length, ignore_cell, NULL, NULL) == row->length;
    csv_free(&strict);
    return !is_well_formed;
}

/* Two stray quotes can also make a well-formed cell of the rows between them. Each line of such a
 * row would be a whole row by itself. Two such lines of CSV may well be one text with commas. */
static bool may_be_several_rows(const row_t *row, const dialect_t *dialect)
{
    if (dialect->quotes != QUOTES_CHECKED || dialect->width < 2 || !spans_lines(row)) {
        return false;
    }
    source_t lines = source_of_text(row->text, row->length);
    size_t count = 0;
    for (size_t length; (length = source_line_length(&lines)) > 0; count++) {
        size_t width = 1;
        for (size_t i = 0; i < length; i++) {
            width += lines.next[i] == dialect->separator ? 1 : 0;
        }
        if (width != dialect->width) {
            return false;
        }
        source_take(&lines, length);
    }
    return dialect->separator == '\t' || count > 2;
}

/* Reads the next row, blank or not. The row must be freed also after false. */
static bool read_any_row(source_t *source, const dialect_t *dialect, row_t *row)
{
    struct csv_parser parser;
    *row = (row_t){.line = source->line};
    (void)csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)dialect->separator);
    csv_set_quote(&parser, dialect->quotes == QUOTES_LITERAL ? NEVER_IN_UTF8 : '"');
    csv_set_space_func(&parser, is_plain_space);
    const bool found = parse_row(source, &parser, row);
    csv_free(&parser);
    return found;
}

/* The Ctrl-Z with which DOS programs end a file counts as blank too. */
static bool is_blank(const row_t *row)
{
    return row->count == 0 || (row->count == 1 && strcmp(row->cells[0], "\x1A") == 0);
}

bool row_read(source_t *source, const dialect_t *dialect, row_t *row)
{
    while (read_any_row(source, dialect, row)) {
        if (row->problem) {
            return true;
        }
        if (is_blank(row)) {
            row_free(row);
            continue;
        }
        if (swallows_rows(row, dialect->separator)) {
            row->problem =
                "a quote is not closed, or is not doubled within a quoted cell" LITERAL_HINT;
        } else if (may_be_several_rows(row, dialect)) {
            row->problem = "a quote makes one cell of lines that look like rows; if that is meant, "
                           "give --quotes standard" LITERAL_HINT;
        }
        return true;
    }
    row_free(row);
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
        if (line[i] == '"') {
            quoted = !quoted;
        } else if (!quoted && line[i] == character) {
            count++;
        }
    }
    return count;
}

char separator_detect(source_t *source)
{
    size_t length = source_line_length(source);
    while (length > 0 && (source->next[0] == '\r' || source->next[0] == '\n')) {
        source_take(source, length);
        length = source_line_length(source);
    }
    /* Such a line has "sep=", one character, and a line end of up to two bytes. */
    if (length >= 5 && length <= 7 && strncasecmp(source->next, "sep=", 4) == 0) {
        const char named = source->next[4];
        source_take(source, length);
        return named;
    }
    char best = '\0';
    size_t best_count = 0;
    for (const char *separator = "\t;,|"; *separator; separator++) {
        const size_t count = count_unquoted(source->next, length, *separator);
        if (count > best_count) {
            best = *separator;
            best_count = count;
        }
    }
    return best;
}
