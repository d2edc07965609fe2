/* Reads CSV and TSV with a header. Each column has one type, which is inferred from a sample of the
 * first rows. Columns with plain dotted names, such as geo.lat and geo.lon, become nested
 * documents. */
#include "input/reader.h"

#include "input/comma_list.h"
#include "input/csv_cells.h"
#include "input/csv_header.h"

#include <strings.h>

enum {
    MAX_SAMPLE_BYTES = 4 << 20,
    CELL_OVERHEAD_BYTES = 4 * sizeof(char *), /* about what a cell takes beside its text */
};

typedef struct {
    dialect_t dialect;
    csv_sample_t sample; /* the header, and the first rows, which are read ahead */
    size_t first_column; /* 1 where the first only numbers the rows, and otherwise 0 */
    bool *nests;         /* whether each column's name is a path */
    cell_kind_t *kinds;  /* of each column */
    size_t *order;       /* the columns' numbers, with those of one dotted parent together */
    size_t sample_taken; /* how many rows of the sample have moved on to `current` */
    row_t current;
    bool has_repeated_header;
} csv_t;

/* The kind that all filled cells of the column share in the sample; text if they differ. */
static cell_kind_t sampled_kind(const csv_t *csv, size_t column)
{
    cell_kind_t shared = KIND_UNKNOWN;
    for (size_t i = 0; i < csv->sample.count; i++) {
        const char *text = sample_cell(&csv->sample, i, column);
        if (text[0] == '\0') {
            continue;
        }
        const cell_kind_t kind = cell_kind(text);
        if (shared != KIND_UNKNOWN && kind != shared) {
            return KIND_TEXT;
        }
        shared = kind;
    }
    return shared;
}

/* If most cells of a column look like numbers, returns the first cell that keeps it text, or else
 * NULL. Digits alone, as in 00123, are kept as text on purpose, and do not count as such a cell. */
static const char *find_unreadable_number(const csv_t *csv, size_t column)
{
    const char *example = NULL;
    size_t numbers = 0;
    size_t filled = 0;
    for (size_t i = 0; i < csv->sample.count; i++) {
        const char *text = sample_cell(&csv->sample, i, column);
        if (text[0] == '\0') {
            continue;
        }
        filled++;
        const cell_kind_t kind = cell_kind(text);
        if (kind == KIND_NUMBER || (kind == KIND_TEXT && cell_is_formatted_number(text))) {
            numbers++;
        }
        if (!example && kind == KIND_TEXT && text[strspn(text, "0123456789")] != '\0') {
            example = text;
        }
    }
    return numbers * 2 > filled ? example : NULL;
}

static int compare_numbers(const void *left, const void *right)
{
    const long double a = cell_number(*(const char *const *)left);
    const long double b = cell_number(*(const char *const *)right);
    return (a > b) - (a < b);
}

/* A column of versions, say, looks like one of numbers, and 1.1 and 1.10 would become the same. */
static void warn_of_equal_numbers(reader_t *reader, const csv_t *csv, size_t column)
{
    const char *cells[MAX_SAMPLE_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < csv->sample.count; i++) {
        cells[count] = sample_cell(&csv->sample, i, column);
        count += cells[count][0] != '\0';
    }
    qsort((void *)cells, count, sizeof *cells, compare_numbers);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(cells[i - 1], cells[i]) != 0 &&
            cell_number(cells[i - 1]) == cell_number(cells[i])) {
            const char *name = csv->sample.header.cells[column];
            reader_warn(reader,
                        "%.40s and %.40s in \"%s\" become the same number; to keep them apart, "
                        "give --text %s",
                        cells[i - 1], cells[i], name, name);
            return;
        }
    }
}

static void infer_column_kind(reader_t *reader, csv_t *csv, size_t column)
{
    const char *name = csv->sample.header.cells[column];
    /* A date column is text here, and reader_parse() converts it. */
    if (comma_list_has(reader->options.date_fields, name, strlen(name)) ||
        comma_list_has(reader->options.text_fields, name, strlen(name))) {
        csv->kinds[column] = KIND_TEXT;
        return;
    }
    csv->kinds[column] = sampled_kind(csv, column);
    const char *example = find_unreadable_number(csv, column);
    if (example) {
        reader_warn(reader,
                    "\"%s\" has %.40s, and is stored as text, since only a plain 1234.5 is read as "
                    "a number",
                    name, example);
    } else if (csv->kinds[column] == KIND_NUMBER) {
        warn_of_equal_numbers(reader, csv, column);
    }
}

/* How many parents two dotted paths have in common: 2 for a.b.c and a.b.d. */
static size_t shared_parents(const char *left, const char *right)
{
    size_t parents = 0;
    for (; *left && *left == *right; left++, right++) {
        if (*left == '.') {
            parents++;
        }
    }
    return parents;
}

/* A nested document is written in one piece, so its columns must be adjacent. Each column is placed
 * after the last of those that share the most parents with it, or at the end if none shares any. */
static void order_columns(csv_t *csv)
{
    char *const *names = csv->sample.header.cells;
    for (size_t column = 0; column < csv->sample.header.count; column++) {
        size_t place = column;
        size_t most_shared = 1;
        for (size_t i = 0; csv->nests[column] && i < column; i++) {
            const size_t shared = shared_parents(names[column], names[csv->order[i]]);
            if (csv->nests[csv->order[i]] && shared >= most_shared) {
                place = i + 1;
                most_shared = shared;
            }
        }
        memmove(csv->order + place + 1, csv->order + place, (column - place) * sizeof(size_t));
        csv->order[place] = column;
    }
}

/* Whether the column's path goes on, after `offset` bytes, with this parent and its dot. */
static bool is_nested_under(const csv_t *csv, size_t column, size_t offset, const char *parent,
                            size_t parent_length)
{
    return csv->nests[column] &&
           strncmp(csv->sample.header.cells[column] + offset, parent, parent_length + 1) == 0;
}

/* Appends the current row's cells for the columns from order[first] to before order[end]. The first
 * `offset` bytes of their names are the path of `doc`. Empty cells and empty documents are left
 * out. */
static void append_columns(const csv_t *csv, size_t first, size_t end, size_t offset, bson_t *doc)
{
    const row_t *row = &csv->current;
    while (first < end) {
        const size_t column = csv->order[first];
        const char *name = csv->sample.header.cells[column] + offset;
        const size_t length = strcspn(name, csv->nests[column] ? "." : "");
        size_t next = first + 1;
        if (name[length] == '.') {
            while (next < end && is_nested_under(csv, csv->order[next], offset, name, length)) {
                next++;
            }
            bson_t child = BSON_INITIALIZER;
            append_columns(csv, first, next, offset + length + 1, &child);
            if (!bson_empty(&child)) {
                bson_append_document(doc, name, (int)length, &child);
            }
            bson_destroy(&child);
        } else if (column < row->count && row->cells[column][0] != '\0') {
            cell_append(doc, name, length, row->cells[column], csv->kinds[column]);
        }
        first = next;
    }
}

/* A spreadsheet's last row may hold its totals. Only the user can tell that from a real row, so it
 * is read like any other, with a warning. */
static void warn_of_totals_row(reader_t *reader, const row_t *last)
{
    static const char *const LABELS[] = {"total", "totals", "total:", "grand total", "sum"};
    for (size_t i = 0; last->count > 0 && i < sizeof LABELS / sizeof LABELS[0]; i++) {
        if (strcasecmp(last->cells[0], LABELS[i]) == 0) {
            reader_warn(
                reader,
                "line %" PRIu64
                " starts with \"%s\" and may be a row of sums, but it was read like any other",
                last->line, last->cells[0]);
        }
    }
}

/* Joined files repeat their header, perhaps with a byte order mark. */
static bool repeats_header(const row_t *row, const row_t *header)
{
    static const char MARK[] = "\xEF\xBB\xBF";
    const bool has_mark = row->length >= strlen(MARK) && memcmp(row->text, MARK, strlen(MARK)) == 0;
    if (row->problem || row->count != header->count) {
        return false;
    }
    for (size_t column = 0; column < header->count; column++) {
        const char *cell = row->cells[column];
        const char *name = header->cells[column];
        /* After a mark the parser takes a quote as text. */
        const bool is_marked_name = column == 0 && has_mark && strstr(cell, name);
        if (!is_marked_name && strcmp(cell, name) != 0) {
            return false;
        }
    }
    return true;
}

/* Reads the next row that is not the header again. With one column, such a row may well be data. */
static bool read_data_row(reader_t *reader, csv_t *csv, row_t *row)
{
    while (row_read(&reader->source, &csv->dialect, row)) {
        if (reader->options.columns || !repeats_header(row, &csv->sample.header)) {
            return true;
        }
        if (row->count == 1) {
            row->problem = "the row repeats the header; remove it, or if it is data, give "
                           "--skip-lines 1 and --columns";
            return true;
        }
        if (!csv->has_repeated_header) {
            reader_warn(reader,
                        "line %" PRIu64 " repeats the header, so every such line is left out",
                        row->line);
        }
        csv->has_repeated_header = true;
        row_free(row);
    }
    return false;
}

/* Reads the next row into `current`, whose earlier contents the caller has taken over. */
static bool advance_row(reader_t *reader, csv_t *csv)
{
    if (csv->sample_taken < csv->sample.count) {
        csv->current = csv->sample.rows[csv->sample_taken++];
        return true;
    }
    return read_data_row(reader, csv, &csv->current);
}

static bool next_row(reader_t *reader, input_record_t *record)
{
    csv_t *csv = reader->state;
    row_t previous = csv->current;
    if (!advance_row(reader, csv)) {
        warn_of_totals_row(reader, &previous);
        row_free(&previous);
        return false;
    }
    row_free(&previous);
    const row_t *row = &csv->current;
    *record = (input_record_t){
        .number = row->line, .text = row->text, .length = row->length, .problem = row->problem};
    return true;
}

static bool parse_row(reader_t *reader, input_record_t *record)
{
    csv_t *csv = reader->state;
    const row_t *row = &csv->current;
    if (row->count > csv->sample.header.count || row->width < csv->sample.header.count) {
        return record_fail(reader, record,
                           "the row has another number of cells than the header, %zu and not %zu; "
                           "a cell with a separator in it needs quotes",
                           row->count > csv->sample.header.count ? row->count : row->width,
                           csv->sample.header.count);
    }
    for (size_t column = csv->first_column; column < row->count; column++) {
        const char *text = row->cells[column];
        if (text[0] == '\0') {
            continue;
        }
        /* A column that was empty throughout the sample takes the kind of its first value. */
        if (csv->kinds[column] == KIND_UNKNOWN) {
            csv->kinds[column] = cell_kind(text);
        }
        if (csv->kinds[column] != KIND_TEXT && cell_kind(text) != csv->kinds[column]) {
            return record_fail(reader, record,
                               "\"%s\" is %.60s here, unlike in the rows above; to keep the "
                               "column as text, give --text %s",
                               csv->sample.header.cells[column], text,
                               csv->sample.header.cells[column]);
        }
    }
    append_columns(csv, csv->first_column, csv->sample.header.count, 0, reader->doc);
    return true;
}

static void close_csv(reader_t *reader)
{
    csv_t *csv = reader->state;
    while (csv->sample_taken < csv->sample.count) {
        row_free(&csv->sample.rows[csv->sample_taken++]);
    }
    row_free(&csv->current);
    row_free(&csv->sample.header);
    bson_free(csv->nests);
    bson_free(csv->kinds);
    bson_free(csv->order);
    bson_free(csv);
}

/* Detection runs even where the separator is given, because it also takes a "sep=" line. */
static char choose_separator(source_t *source, char given)
{
    const char detected = separator_detect(source);
    if (given) {
        return given;
    }
    if (detected) {
        return detected;
    }
    return ',';
}

static void read_sample(reader_t *reader, csv_t *csv)
{
    size_t bytes = 0;
    while (csv->sample.count < MAX_SAMPLE_ROWS && bytes < MAX_SAMPLE_BYTES) {
        row_t *row = &csv->sample.rows[csv->sample.count];
        if (!read_data_row(reader, csv, row)) {
            return;
        }
        bytes += row->length + row->width * CELL_OVERHEAD_BYTES;
        csv->sample.count++;
    }
}

static bool read_header(reader_t *reader, csv_t *csv)
{
    row_t *header = &csv->sample.header;
    if (!reader->options.columns) {
        const bool found = row_read(&reader->source, &csv->dialect, header);
        csv->dialect.width = header->width;
        return found;
    }
    source_t names = source_of_text(reader->options.columns, strlen(reader->options.columns));
    if (!row_read(&names, &(dialect_t){.separator = ','}, header)) {
        return source_fail(&reader->source, "--columns names no column");
    }
    csv->dialect.width = header->width;
    return true;
}

static bool check_header(source_t *source, const reader_options_t *options,
                         const csv_sample_t *sample)
{
    const row_t *header = &sample->header;
    if (header->problem) {
        return source_fail(source, "%s", header->problem);
    }
    if (!options->columns && !header_check_is_header(source, sample)) {
        return false;
    }
    if (!header_check_names(source, sample)) {
        return false;
    }
    if (!header_check_has_columns(source, header, "--dates", options->date_fields)) {
        return false;
    }
    return header_check_has_columns(source, header, "--text", options->text_fields);
}

/* The source is past the sample, but a bad header is reported at its own line. */
static bool check_columns(reader_t *reader, const csv_sample_t *sample)
{
    source_t *source = &reader->source;
    const uint64_t line = source->line;
    source->line = sample->header.line;
    if (!check_header(source, &reader->options, sample)) {
        return false;
    }
    source->line = line;
    return true;
}

void csv_reader_open(reader_t *reader, char separator)
{
    source_t *source = &reader->source;
    csv_t *csv = bson_malloc0(sizeof *csv);
    reader->state = csv;
    reader->close = close_csv;
    csv->dialect = (dialect_t){.separator = choose_separator(source, separator),
                               .quotes = reader->options.quotes};
    if (!read_header(reader, csv)) {
        return;
    }
    read_sample(reader, csv);
    if (!check_columns(reader, &csv->sample)) {
        return;
    }
    const row_t *header = &csv->sample.header;
    csv->first_column = header_has_row_numbers(&csv->sample) ? 1 : 0;
    csv->nests = bson_malloc0(header->count * sizeof *csv->nests);
    csv->kinds = bson_malloc0(header->count * sizeof *csv->kinds);
    csv->order = bson_malloc0(header->count * sizeof *csv->order);
    for (size_t column = csv->first_column; column < header->count; column++) {
        csv->nests[column] = header_name_nests(header->cells[column]);
        infer_column_kind(reader, csv, column);
    }
    if (csv->first_column > 0) {
        reader_warn(reader, "the first column has no name, so it is left out as the rows' numbers; "
                            "to keep it, give --skip-lines 1 and --columns");
    }
    order_columns(csv);
    reader->guesses_types = true;
    reader->next = next_row;
    reader->parse = parse_row;
}
