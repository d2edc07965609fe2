#include "input/csv_header.h"

#include "input/comma_list.h"
#include "input/csv_cells.h"

#include <ctype.h>

#define DIGITS "0123456789"

enum { MAX_NAME_BYTES = 200, FIRST_YEAR = 1900, LAST_YEAR = 2100 };

const char *sample_cell(const csv_sample_t *sample, size_t row, size_t column)
{
    const row_t *sampled = &sample->rows[row];
    if (sampled->problem || sampled->count > sample->header.count || column >= sampled->count) {
        return "";
    }
    return sampled->cells[column];
}

/* ---- Whether the row is a header ---- */

/* Whether a row looks like more than a single column. A header without any separator makes the file
 * be split at commas, so a row with other separators, or with JSON, arrives as one cell. */
static bool has_several_columns(const row_t *header, const row_t *row)
{
    return row->count > 1 || (header->width == 1 && row->cells && strpbrk(row->cells[0], ";\t{"));
}

/* A title above the true header, or a file that is not CSV at all, would pass as a header of one
 * column. It shows in the wider rows below it. Returns the first of those, or NULL if the header is
 * plausible. */
static const row_t *find_row_below_title(const csv_sample_t *sample)
{
    const row_t *header = &sample->header;
    if (header->count != 1 || sample->count == 0) {
        return NULL;
    }
    const row_t *row = &sample->rows[0];
    /* If the sample ends with a wide row, the narrow ones at its start belong to the title. */
    if (has_several_columns(header, &sample->rows[sample->count - 1])) {
        while (!has_several_columns(header, row)) {
            row++;
        }
    }
    return has_several_columns(header, row) ? row : NULL;
}

/* Whether two texts are alike but for their digits, up to the end of the first word that has any.
 * So "u17" is like "u8", and "Jun 14 15:16" like "Jun 9 06:06". A text without a digit is like
 * none. */
static bool starts_alike(const char *text, const char *other)
{
    bool has_digits = false;
    for (;;) {
        const size_t digits = strspn(text, DIGITS);
        const size_t other_digits = strspn(other, DIGITS);
        text += digits;
        other += other_digits;
        has_digits = has_digits || digits > 0;
        if ((digits > 0) != (other_digits > 0) || *text != *other) {
            return false;
        }
        if (*text == '\0' || (has_digits && *text == ' ')) {
            return has_digits;
        }
        text++;
        other++;
    }
}

/* A table may have a column of numbers for each year, so a year is a plausible name. */
static bool is_year(const char *name)
{
    char *end;
    const long number = strtol(name, &end, 10);
    return *end == '\0' && number >= FIRST_YEAR && number <= LAST_YEAR;
}

static bool is_like_cell(const char *name, const char *cell)
{
    const cell_kind_t kind = cell_kind(name);
    return kind == KIND_TEXT ? starts_alike(name, cell) : kind == cell_kind(cell);
}

/* Whether a name looks like most of the cells below it. A text that is no table has rows of any
 * width, so this does not use sample_cell(), which would leave the wide ones out. */
static bool is_like_its_column(const csv_sample_t *sample, size_t column)
{
    const char *name = sample->header.cells[column];
    size_t filled = 0;
    size_t alike = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const row_t *row = &sample->rows[i];
        if (column < row->count && row->cells[column][0] != '\0') {
            filled++;
            alike += is_like_cell(name, row->cells[column]) ? 1 : 0;
        }
    }
    return alike * 2 > filled && !is_year(name);
}

static bool check_is_no_data(source_t *source, const csv_sample_t *sample)
{
    for (size_t column = 0; column < sample->header.count; column++) {
        const char *name = sample->header.cells[column];
        if ((column == 0 && cell_kind(name) == KIND_NUMBER) || is_like_its_column(sample, column)) {
            return source_fail(source,
                               "the first line must be a header, and \"%.40s\" looks like data; "
                               "name the columns with --columns a,b,c, or if this text is no "
                               "table, convert it to JSON Lines",
                               name);
        }
    }
    return true;
}

/* A column's name may start with "#" too. So the line counts as a comment only if the row below it
 * has nothing but text, as a header has and a row of data seldom does. */
static bool is_comment(const csv_sample_t *sample)
{
    if (sample->count == 0 || sample->header.cells[0][0] != '#') {
        return false;
    }
    const row_t *below = &sample->rows[0];
    for (size_t column = 0; column < below->count; column++) {
        if (cell_kind(below->cells[column]) != KIND_TEXT) {
            return false;
        }
    }
    return true;
}

/* Whether the name ends as mongoimport's --columnsHaveTypes wants it, as in n.int32(). */
static bool has_type(const char *name)
{
    static const char *const TYPES[] = {".auto(",    ".binary(",  ".boolean(",     ".date(",
                                        ".date_go(", ".date_ms(", ".date_oracle(", ".decimal(",
                                        ".double(",  ".int32(",   ".int64(",       ".string("};
    for (size_t i = 0; i < sizeof TYPES / sizeof TYPES[0]; i++) {
        if (strstr(name, TYPES[i])) {
            return name[strlen(name) - 1] == ')';
        }
    }
    return false;
}

bool header_check_is_header(source_t *source, const csv_sample_t *sample)
{
    const row_t *header = &sample->header;
    if (!check_is_no_data(source, sample)) {
        return false;
    }
    const row_t *below_title = find_row_below_title(sample);
    if (below_title) {
        return source_fail(source,
                           "this line is neither JSON nor a header of the rows below it; if it is "
                           "a title, skip it with --skip-lines %" PRIu64,
                           below_title->line - 1);
    }
    if (is_comment(sample)) {
        return source_fail(source,
                           "this line looks like a comment; skip it with --skip-lines %" PRIu64
                           ", and if no header follows, name the columns with --columns a,b,c",
                           header->line);
    }
    if (has_type(header->cells[0])) {
        return source_fail(source,
                           "\"%.60s\" has a type of mongoimport's; give --skip-lines %" PRIu64
                           " and --columns a,b,c, and name the types with --text and --dates",
                           header->cells[0], header->line);
    }
    return true;
}

/* ---- Its names ---- */

bool header_name_nests(const char *name)
{
    for (const char *at = name; *at; at++) {
        const unsigned char character = (unsigned char)*at;
        const bool separates = character == '.' && at > name && at[1] != '.' && at[1] != '\0';
        if (!separates && isascii(character) && !isalnum(character) && !strchr("_-@", character)) {
            return false;
        }
    }
    return strchr(name, '.') != NULL;
}

bool header_has_row_numbers(const csv_sample_t *sample)
{
    if (sample->header.cells[0][0] != '\0') {
        return false;
    }
    for (size_t i = 0; i < sample->count; i++) {
        const char *text = sample_cell(sample, i, 0);
        if (text[strspn(text, DIGITS)] != '\0') {
            return false;
        }
    }
    return true;
}

static bool path_is_within(const char *path, const char *outer)
{
    const size_t length = strlen(outer);
    return strncmp(path, outer, length) == 0 &&
           (path[length] == '\0' || (path[length] == '.' && header_name_nests(path)));
}

static bool check_name(source_t *source, const row_t *header, size_t column)
{
    const char *name = header->cells[column];
    if (name[0] == '\0') {
        return source_fail(source,
                           "column %zu has no name; if this line is a title, skip it with "
                           "--skip-lines %" PRIu64 ", and if it is the header, add --columns a,b,c",
                           column + 1, header->line);
    }
    if (strlen(name) > MAX_NAME_BYTES || name[0] == '$') {
        return source_fail(source, "\"%.60s\" cannot name a field; rename the column", name);
    }
    for (size_t earlier = 0; earlier < column; earlier++) {
        if (path_is_within(name, header->cells[earlier]) ||
            path_is_within(header->cells[earlier], name)) {
            return source_fail(source,
                               "the columns \"%s\" and \"%s\" name the same field; rename one",
                               header->cells[earlier], name);
        }
    }
    return true;
}

bool header_check_names(source_t *source, const csv_sample_t *sample)
{
    const size_t first = header_has_row_numbers(sample) ? 1 : 0;
    for (size_t column = first; column < sample->header.count; column++) {
        if (!check_name(source, &sample->header, column)) {
            return false;
        }
    }
    return true;
}

/* Whether a list with commas names any column of the header. */
static bool names_a_column(const char *list, const row_t *header)
{
    for (size_t column = 0; column < header->count; column++) {
        if (comma_list_has(list, header->cells[column], strlen(header->cells[column]))) {
            return true;
        }
    }
    return false;
}

bool header_check_has_columns(source_t *source, const row_t *header, const char *option,
                              const char *list)
{
    if (!list) {
        return true;
    }
    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        char *item = bson_strndup(list, strcspn(list, ","));
        if (!names_a_column(item, header)) {
            (void)source_fail(source, "%s names \"%.60s\", and the header has no such column",
                              option, item);
            bson_free(item);
            return false;
        }
        list += strlen(item);
        bson_free(item);
    }
    return true;
}
