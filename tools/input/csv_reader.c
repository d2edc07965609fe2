/* Reads CSV and TSV with a header. Each column has one type, which is inferred from a sample of the
 * first rows. Columns with dotted names, such as geo.lat and geo.lon, become nested documents. */
#include "input/reader.h"

#include "input/csv_cells.h"
#include "input/csv_rows.h"
#include <strings.h>

enum {
    MAX_SAMPLE_ROWS = 1000,
    MAX_SAMPLE_BYTES = 4 << 20,
    MAX_NAME_BYTES = 200,
    CELL_OVERHEAD_BYTES = 4 * sizeof(char *), /* about what a cell takes beside its text */
};

typedef struct {
    char separator;
    row_t header;
    cell_kind_t *kinds; /* of each column */
    size_t *order;      /* the columns' numbers, with those of one dotted parent together */
    row_t sample[MAX_SAMPLE_ROWS]; /* the first rows, read ahead to infer the kinds */
    size_t sample_count;
    size_t sample_taken; /* how many of them have moved on to `current` */
    row_t current;
} csv_t;

static bool path_is_within(const char *path, const char *outer)
{
    const size_t length = strlen(outer);
    return strncmp(path, outer, length) == 0 && (path[length] == '\0' || path[length] == '.');
}

static bool check_name(source_t *source, const row_t *header, size_t column)
{
    const char *name = header->cells[column];
    const size_t length = strlen(name);
    if (length == 0) {
        return source_fail(source,
                           "column %zu has no name; name it, or if this line is a title, pass it "
                           "with --skip-lines %" PRIu64,
                           column + 1, header->line);
    }
    if (length > MAX_NAME_BYTES || name[0] == '$' || name[0] == '.' || name[length - 1] == '.' ||
        strstr(name, "..") || strstr(name, ".$")) {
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
    if (column == 0 && cell_kind(name) == KIND_NUMBER) {
        return source_fail(
            source,
            "the first line must be a header, and \"%s\" looks like data; add a line "
            "that names the columns",
            name);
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

/* Checks that each name in an option's list is a column. `list` may be NULL. */
static bool check_columns_exist(source_t *source, const row_t *header, const char *option,
                                const char *list)
{
    if (!list) {
        return true;
    }
    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        char *item = bson_strndup(list, strcspn(list, ","));
        if (!names_a_column(item, header)) {
            source->line = header->line;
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

/* Whether a row looks like more than a single column. A header without any separator makes the file
 * be split at commas, so a row with other separators, or with JSON, arrives as one cell. */
static bool has_several_columns(const row_t *header, const row_t *row)
{
    return row->count > 1 || (header->width == 1 && row->cells && strpbrk(row->cells[0], ";\t{"));
}

/* A title above the true header, or a file that is not CSV at all, would pass as a header of one
 * column. It shows in the wider rows below it. Returns the first of those, or NULL if the header is
 * plausible. */
static const row_t *find_row_below_title(const csv_t *csv)
{
    const row_t *header = &csv->header;
    if (header->count != 1 || csv->sample_count == 0) {
        return NULL;
    }
    const row_t *row = &csv->sample[0];
    /* If the sample ends with a wide row, the narrow ones at its start belong to the title. */
    if (has_several_columns(header, &csv->sample[csv->sample_count - 1])) {
        while (!has_several_columns(header, row)) {
            row++;
        }
    }
    return has_several_columns(header, row) ? row : NULL;
}

static bool check_header(source_t *source, const csv_t *csv)
{
    const row_t *header = &csv->header;
    /* The source is past the sample, but a failure here is reported at the header's line. */
    const uint64_t line = source->line;
    source->line = header->line;
    if (header->problem) {
        return source_fail(source, "%s", header->problem);
    }
    const row_t *below_title = find_row_below_title(csv);
    if (below_title) {
        return source_fail(source,
                           "this line is neither JSON nor a header of the rows below it; if it is "
                           "a title, pass it with --skip-lines %" PRIu64,
                           below_title->line - 1);
    }
    for (size_t column = 0; column < header->count; column++) {
        if (!check_name(source, header, column)) {
            return false;
        }
    }
    source->line = line;
    return true;
}

static bool check_columns(reader_t *reader, const csv_t *csv)
{
    source_t *source = &reader->source;
    if (!check_header(source, csv)) {
        return false;
    }
    if (!check_columns_exist(source, &csv->header, "--dates", reader->options.date_fields)) {
        return false;
    }
    return check_columns_exist(source, &csv->header, "--text", reader->options.text_fields);
}

/* A cell of the sample. Those of a row that is malformed or too long count as empty. */
static const char *sample_cell(const csv_t *csv, size_t index, size_t column)
{
    const row_t *row = &csv->sample[index];
    if (row->problem || row->count > csv->header.count || column >= row->count) {
        return "";
    }
    return row->cells[column];
}

/* The kind that all filled cells of the column share in the sample; text if they differ. */
static cell_kind_t sampled_kind(const csv_t *csv, size_t column)
{
    cell_kind_t shared = KIND_UNKNOWN;
    for (size_t i = 0; i < csv->sample_count; i++) {
        const char *text = sample_cell(csv, i, column);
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
    for (size_t i = 0; i < csv->sample_count; i++) {
        const char *text = sample_cell(csv, i, column);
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

/* One warning lists all such columns. */
static void warn_of_numbers_as_text(reader_t *reader, const char *name, const char *example)
{
    char *earlier = reader->warning;
    if (earlier) {
        reader->warning = bson_strdup_printf("%s, \"%s\" has %.40s", earlier, name, example);
    } else {
        reader->warning =
            bson_strdup_printf("columns that look like numbers are stored as text, since only a "
                               "plain 1234.5 is read as one: \"%s\" has %.40s",
                               name, example);
    }
    bson_free(earlier);
}

static void infer_column_kind(reader_t *reader, csv_t *csv, size_t column)
{
    const char *name = csv->header.cells[column];
    /* A date column is text here, and reader_parse() converts it. */
    if (comma_list_has(reader->options.date_fields, name, strlen(name)) ||
        comma_list_has(reader->options.text_fields, name, strlen(name))) {
        csv->kinds[column] = KIND_TEXT;
        return;
    }
    csv->kinds[column] = sampled_kind(csv, column);
    const char *example = find_unreadable_number(csv, column);
    if (example) {
        warn_of_numbers_as_text(reader, name, example);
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
    char *const *names = csv->header.cells;
    for (size_t column = 0; column < csv->header.count; column++) {
        size_t place = column;
        size_t most_shared = 1;
        for (size_t i = 0; strchr(names[column], '.') && i < column; i++) {
            const size_t shared = shared_parents(names[column], names[csv->order[i]]);
            if (shared >= most_shared) {
                place = i + 1;
                most_shared = shared;
            }
        }
        memmove(csv->order + place + 1, csv->order + place, (column - place) * sizeof(size_t));
        csv->order[place] = column;
    }
}

/* Appends the current row's cells for the columns from order[first] to before order[end]. The first
 * `offset` bytes of their names are the path of `doc`. Empty cells and empty documents are left
 * out. */
static void append_columns(const csv_t *csv, size_t first, size_t end, size_t offset, bson_t *doc)
{
    const row_t *row = &csv->current;
    while (first < end) {
        const size_t column = csv->order[first];
        const char *name = csv->header.cells[column] + offset;
        const size_t length = strcspn(name, ".");
        size_t next = first + 1;
        if (name[length] == '.') {
            while (next < end &&
                   strncmp(csv->header.cells[csv->order[next]] + offset, name, length + 1) == 0) {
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
            bson_free(reader->warning);
            reader->warning = bson_strdup_printf(
                "line %" PRIu64
                " starts with \"%s\" and may be a row of sums, but it was read like any other",
                last->line, last->cells[0]);
        }
    }
}

/* Reads the next row into `current`, whose earlier contents the caller has taken over. */
static bool advance_row(source_t *source, csv_t *csv)
{
    if (csv->sample_taken < csv->sample_count) {
        csv->current = csv->sample[csv->sample_taken++];
        return true;
    }
    return row_read(source, csv->separator, &csv->current);
}

static bool next_row(reader_t *reader, input_record_t *record)
{
    csv_t *csv = reader->state;
    row_t previous = csv->current;
    if (!advance_row(&reader->source, csv)) {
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
    if (row->count > csv->header.count || row->width < csv->header.count) {
        return record_fail(
            reader, record,
            "the row has %zu cells and the header %zu; a cell with a separator in it needs quotes",
            row->count > csv->header.count ? row->count : row->width, csv->header.count);
    }
    for (size_t column = 0; column < row->count; column++) {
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
                               csv->header.cells[column], text, csv->header.cells[column]);
        }
    }
    append_columns(csv, 0, csv->header.count, 0, reader->doc);
    return true;
}

static void close_csv(reader_t *reader)
{
    csv_t *csv = reader->state;
    while (csv->sample_taken < csv->sample_count) {
        row_free(&csv->sample[csv->sample_taken++]);
    }
    row_free(&csv->current);
    row_free(&csv->header);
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

static void read_sample(source_t *source, csv_t *csv)
{
    size_t bytes = 0;
    while (csv->sample_count < MAX_SAMPLE_ROWS && bytes < MAX_SAMPLE_BYTES) {
        row_t *row = &csv->sample[csv->sample_count];
        if (!row_read(source, csv->separator, row)) {
            return;
        }
        bytes += row->length + row->width * CELL_OVERHEAD_BYTES;
        csv->sample_count++;
    }
}

void csv_reader_open(reader_t *reader, char separator)
{
    source_t *source = &reader->source;
    csv_t *csv = bson_malloc0(sizeof *csv);
    reader->state = csv;
    reader->close = close_csv;
    csv->separator = choose_separator(source, separator);
    if (!row_read(source, csv->separator, &csv->header)) {
        return;
    }
    read_sample(source, csv);
    if (!check_columns(reader, csv)) {
        return;
    }
    csv->kinds = bson_malloc0(csv->header.count * sizeof *csv->kinds);
    csv->order = bson_malloc0(csv->header.count * sizeof *csv->order);
    order_columns(csv);
    for (size_t column = 0; column < csv->header.count; column++) {
        infer_column_kind(reader, csv, column);
    }
    reader->guesses_types = true;
    reader->next = next_row;
    reader->parse = parse_row;
}
