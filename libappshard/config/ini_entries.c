/* inih decides what each line is, and gives its key. It also cuts long lines and section names,
 * joins indented lines, ends a value at " ;" inside quotes and hides empty sections, all without
 * an error. So it is fed one clean line at a time, and the long parts are taken from the whole
 * line, which the reader keeps. */
#include "config/ini_entries.h"

#include "base/error.h"

#include <ini.h>

typedef struct {
    ini_file_t *file;
    char *unread;
    char *line;
    int line_number;
    bool header_pending; /* inih reports a section only with a key, so one is fed after each */
    bool failed;
    VEC(int) fed_lines; /* our line number for each of inih's */
} reader_t;

void ini_error(const ini_file_t *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    error_set(file->error, APPSHARD_ERROR_CONFIG, "%s:%d: %s", file->path, line, message);
    bson_free(message);
}

static bool is_blank(char character)
{
    return character != '\0' && strchr(" \t\f\v", character);
}

char *ini_trim(char *text)
{
    while (is_blank(*text)) {
        text++;
    }
    size_t length = strlen(text);
    while (length > 0 && is_blank(text[length - 1])) {
        text[--length] = '\0';
    }
    return text;
}

static char *closing_quote(char *opening)
{
    for (char *at = opening + 1; *at; at++) {
        if (*at == *opening) {
            return at;
        }
        at += *at == '\\' && at[1] ? 1 : 0;
    }
    return NULL;
}

char *ini_find_unquoted(char *text, const char *characters)
{
    bool quotes_close = true;
    char *at = text;
    for (; *at && !strchr(characters, *at); at++) {
        const bool starts_word = at == text || strchr(" \t=:,[{", at[-1]);
        if (quotes_close && starts_word && (*at == '"' || *at == '\'')) {
            char *closing = closing_quote(at);
            quotes_close = closing != NULL;
            at = closing ? closing : at;
        }
    }
    return at;
}

static char *without_comment(char *line)
{
    char *mark = ini_find_unquoted(line, ";#");
    while (*mark && mark > line && !is_blank(mark[-1]) && mark[-1] != ']') {
        mark = ini_find_unquoted(mark + 1, ";#");
    }
    *mark = '\0';
    return ini_trim(line);
}

static bool take_line(reader_t *reader)
{
    if (*reader->unread == '\0') {
        return false;
    }
    char *end = reader->unread + strcspn(reader->unread, "\n");
    char *line = reader->unread;
    reader->unread = *end ? end + 1 : end;
    *end = '\0';
    reader->line = without_comment(line);
    reader->line_number++;
    if (!bson_utf8_validate(reader->line, strlen(reader->line), false)) {
        ini_error(reader->file, reader->line_number,
                  "this line is not UTF-8; save the file as UTF-8");
        reader->failed = true;
    }
    return !reader->failed;
}

static char *feed(char *buffer, int size, void *stream)
{
    reader_t *reader = stream;
    const char *text = "section =";
    if (!reader->header_pending) {
        if (reader->failed || !take_line(reader)) {
            return NULL;
        }
        text = reader->line;
        if (text[0] == '[') {
            reader->header_pending = text[strlen(text) - 1] == ']';
            text = reader->header_pending ? "[section]" : "[";
        }
    }
    VEC_PUSH(reader->file->arena, reader->fed_lines, reader->line_number);
    bson_snprintf(buffer, (size_t)size, "%.*s\n", size - 3, text);
    return buffer;
}

static int collect(void *user, const char *section, const char *key, const char *cut_value)
{
    (void)section;
    reader_t *reader = user;
    ini_file_t *file = reader->file;
    if (reader->header_pending) {
        reader->header_pending = false;
        reader->line[strlen(reader->line) - 1] = '\0';
        const ini_section_t opened = {.line = reader->line_number,
                                      .header = ini_trim(reader->line + 1)};
        VEC_PUSH(file->arena, file->sections, opened);
        return 1;
    }
    char *separator = strpbrk(reader->line, "=:");
    if (!cut_value || !separator || key[0] == '\0') {
        return 0;
    }
    if (file->sections.count == 0) {
        ini_error(file, reader->line_number,
                  "\"%s\" stands before any section; put it under one such as [collection NAME]",
                  key);
        reader->failed = true;
        return 1;
    }
    const ini_entry_t entry = {reader->line_number, arena_strndup(file->arena, key, strlen(key)),
                               ini_trim(separator + 1)};
    VEC_PUSH(file->arena, file->sections.items[file->sections.count - 1].entries, entry);
    return 1;
}

bool ini_entries_parse(ini_file_t *file, char *text)
{
    reader_t reader = {.file = file};
    reader.unread = text;
    const int bad_line = ini_parse_stream(feed, &reader, collect, &reader);
    if (bad_line != 0) {
        const bool known = bad_line > 0 && (size_t)bad_line <= reader.fed_lines.count;
        return INI_FAIL(file, known ? reader.fed_lines.items[bad_line - 1] : reader.line_number,
                        "expected \"key = value\" or \"[section]\"; a value stays on one line, and "
                        "a comment starts with ; or #");
    }
    return !reader.failed;
}
