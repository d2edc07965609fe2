/* CSV and TSV with a header. Each column has one type, which its first rows settle. */
#include "input/reader.h"

#include "input/csv_cells.h"
#include "input/csv_rows.h"
#include <strings.h>

enum { SETTLING_ROWS = 1000, SETTLING_BYTES = 4 << 20, MAX_NAME_BYTES = 200 };

typedef struct {
    char separator;
    row_t header;
    cell_kind_t *kinds;
    size_t *order; /* of the columns, with those of one dotted parent together */
    row_t early[SETTLING_ROWS];
    size_t early_count;
    size_t early_taken;
    row_t current;
} table_t;

static bool is_within(const char *path, const char *outer)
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
        if (is_within(name, header->cells[earlier]) || is_within(header->cells[earlier], name)) {
            return source_fail(source,
                               "the columns \"%s\" and \"%s\" name the same field; rename one",
                               header->cells[earlier], name);
        }
    }
    return cell_kind(name) != KIND_NUMBER || column > 0 ||
           source_fail(source,
                       "the first line must be a header, and \"%s\" looks like data; add a line "
                       "that names the columns",
                       name);
}

static bool check_columns_exist(source_t *source, const row_t *header, const char *option,
                                const char *list)
{
    while (list && *(list += strspn(list, ", "))) {
        char *item = bson_strndup(list, strcspn(list, ","));
        bool found = false;
        for (size_t column = 0; column < header->count; column++) {
            found = found || list_has(item, header->cells[column], strlen(header->cells[column]));
        }
        list += strlen(item);
        if (!found) {
            source->line = header->line;
            (void)source_fail(source, "%s names \"%.60s\", and the header has no such column",
                              option, item);
        }
        bson_free(item);
        if (!found) {
            return false;
        }
    }
    return true;
}

static bool is_wider_than_one(const row_t *header, const row_t *row)
{
    return row->count > 1 || (header->width == 1 && row->cells && strpbrk(row->cells[0], ";\t{"));
}

/* A title, or a file that is not CSV at all, would pass as a table of one column. */
static bool check_header(source_t *source, const table_t *table)
{
    const row_t *header = &table->header;
    const row_t *first = &table->early[0];
    const uint64_t line = source->line;
    source->line = header->line;
    if (header->problem) {
        return source_fail(source, "%s", header->problem);
    }
    const row_t *last = &table->early[table->early_count > 0 ? table->early_count - 1 : 0];
    while (first < last && !is_wider_than_one(header, first) && is_wider_than_one(header, last)) {
        first++; /* a title of several lines */
    }
    if (header->count == 1 && table->early_count > 0 && is_wider_than_one(header, first)) {
        return source_fail(source,
                           "this line is neither JSON nor a header of the rows below it; if it is "
                           "a title, pass it with --skip-lines %" PRIu64,
                           first->line - 1);
    }
    for (size_t column = 0; column < header->count; column++) {
        if (!check_name(source, header, column)) {
            return false;
        }
    }
    source->line = line;
    return true;
}

static void settle_column(reader_t *reader, table_t *table, size_t column)
{
    const char *name = table->header.cells[column];
    const bool is_date = list_has(reader->options.date_fields, name, strlen(name));
    const char *spelled = NULL;
    size_t numbers = 0;
    size_t filled = 0;
    cell_kind_t *kind = &table->kinds[column];
    if (is_date || list_has(reader->options.text_fields, name, strlen(name))) {
        *kind = KIND_TEXT;
        return;
    }
    for (const row_t *row = table->early; row < table->early + table->early_count; row++) {
        const char *text = column < row->count && !row->problem && row->count <= table->header.count
                               ? row->cells[column]
                               : "";
        const cell_kind_t own = cell_kind(text);
        if (text[0] != '\0') {
            const bool is_spelled = own == KIND_TEXT && cell_is_spelled_number(text);
            *kind = *kind == KIND_UNKNOWN || *kind == own ? own : KIND_TEXT;
            spelled = !spelled && own == KIND_TEXT && text[strspn(text, "0123456789")] != '\0'
                          ? text
                          : spelled;
            numbers += own == KIND_NUMBER || is_spelled ? 1 : 0;
            filled++;
        }
    }
    if (spelled && numbers * 2 > filled) {
        char *warning =
            bson_strdup_printf("%s%s\"%s\" has %.40s",
                               reader->warning ? reader->warning
                                               : "columns that look like numbers are stored as "
                                                 "text, since only a plain 1234.5 is read as one: ",
                               reader->warning ? ", " : "", name, spelled);
        bson_free(reader->warning);
        reader->warning = warning;
    }
}

static size_t shared_parents(const char *left, const char *right)
{
    size_t parents = 0;
    for (; *left && *left == *right; left++, right++) {
        parents += *left == '.' ? 1 : 0;
    }
    return parents;
}

/* Each column goes after the last of those that share most of its path. */
static void order_columns(table_t *table)
{
    char *const *names = table->header.cells;
    for (size_t column = 0; column < table->header.count; column++) {
        size_t place = column;
        size_t most = 1;
        for (size_t i = 0; strchr(names[column], '.') && i < column; i++) {
            const size_t shared = shared_parents(names[column], names[table->order[i]]);
            place = shared >= most ? i + 1 : place;
            most = BSON_MAX(most, shared);
        }
        memmove(table->order + place + 1, table->order + place, (column - place) * sizeof(size_t));
        table->order[place] = column;
    }
}

/* Appends the columns from `first` up to `end` of the order, whose names start alike up to
 * `offset`. */
static void append_columns(const table_t *table, size_t first, size_t end, size_t offset,
                           bson_t *doc)
{
    const row_t *row = &table->current;
    while (first < end) {
        const size_t column = table->order[first];
        const char *name = table->header.cells[column] + offset;
        const size_t length = strcspn(name, ".");
        size_t next = first + 1;
        if (name[length] == '.') {
            while (next < end && strncmp(table->header.cells[table->order[next]] + offset, name,
                                         length + 1) == 0) {
                next++;
            }
            bson_t child = BSON_INITIALIZER;
            append_columns(table, first, next, offset + length + 1, &child);
            (void)(bson_empty(&child) || bson_append_document(doc, name, (int)length, &child));
            bson_destroy(&child);
        } else if (column < row->count && row->cells[column][0] != '\0') {
            cell_append(doc, name, length, row->cells[column], table->kinds[column]);
        }
        first = next;
    }
}

/* A spreadsheet's last row may be its sums, or a real row; only the user can tell. */
static void warn_of_sums(reader_t *reader, const row_t *last)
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

static bool next_row(reader_t *reader, record_t *record)
{
    table_t *table = reader->state;
    row_t *row = &table->current;
    row_t last = *row;
    const bool is_early = table->early_taken < table->early_count;
    const bool found = is_early || row_read(&reader->source, table->separator, row);
    if (is_early) {
        *row = table->early[table->early_taken++];
    } else if (!found) {
        warn_of_sums(reader, &last);
    }
    row_free(&last);
    if (!found) {
        return false;
    }
    *record = (record_t){
        .number = row->line, .text = row->text, .length = row->length, .problem = row->problem};
    return true;
}

static bool parse_row(reader_t *reader, record_t *record)
{
    table_t *table = reader->state;
    const row_t *row = &table->current;
    if (row->count > table->header.count || row->width < table->header.count) {
        return record_spoil(
            reader, record,
            "the row has %zu cells and the header %zu; a cell with a separator in it needs quotes",
            row->count > table->header.count ? row->count : row->width, table->header.count);
    }
    for (size_t column = 0; column < row->count; column++) {
        const char *text = row->cells[column];
        cell_kind_t *kind = &table->kinds[column];
        *kind = *kind == KIND_UNKNOWN && text[0] != '\0' ? cell_kind(text) : *kind;
        if (text[0] != '\0' && *kind != KIND_TEXT && cell_kind(text) != *kind) {
            return record_spoil(reader, record,
                                "\"%s\" is %.60s here, unlike in the rows above; to keep the "
                                "column as text, give --text %s",
                                table->header.cells[column], text, table->header.cells[column]);
        }
    }
    append_columns(table, 0, table->header.count, 0, reader->doc);
    return true;
}

static void close_table(reader_t *reader)
{
    table_t *table = reader->state;
    while (table->early_taken < table->early_count) {
        row_free(&table->early[table->early_taken++]);
    }
    row_free(&table->current);
    row_free(&table->header);
    bson_free(table->kinds);
    bson_free(table->order);
    bson_free(table);
}

void csv_reader_open(reader_t *reader, char separator)
{
    source_t *source = &reader->source;
    table_t *table = bson_malloc0(sizeof *table);
    reader->state = table;
    reader->close = close_table;
    const char found = separator_find(source);
    table->separator = (char)(separator ? separator : found ? found : ',');
    if (!row_read(source, table->separator, &table->header)) {
        return;
    }
    for (size_t bytes = 0; table->early_count < SETTLING_ROWS && bytes < SETTLING_BYTES &&
                           row_read(source, table->separator, &table->early[table->early_count]);) {
        bytes += table->early[table->early_count].length +
                 table->early[table->early_count].width * sizeof(bson_t *) * 4;
        table->early_count++;
    }
    if (!check_header(source, table) ||
        !check_columns_exist(source, &table->header, "--dates", reader->options.date_fields) ||
        !check_columns_exist(source, &table->header, "--text", reader->options.text_fields)) {
        return;
    }
    table->kinds = bson_malloc0(table->header.count * sizeof *table->kinds);
    table->order = bson_malloc0(table->header.count * sizeof *table->order);
    order_columns(table);
    for (size_t column = 0; column < table->header.count; column++) {
        settle_column(reader, table, column);
    }
    reader->guesses_types = true;
    reader->next = next_row;
    reader->parse = parse_row;
}
