/* Splits the text into sections and entries with inih.
 *
 * inih decides what each line is, and gives its key. But it also cuts long lines and section names,
 * joins indented lines, ends a value at " ;" inside quotes and hides empty sections, all without
 * an error. So it is fed one clean line at a time, and the long parts are taken from the whole
 * line, which the reader keeps. */
#include "config/ini_entries.h"

#include "base/error.h"

#include <ini.h>

typedef struct {
    ini_file_t *file;
    char *unread;
    char *line; /* The whole current line, without its comment and outer blanks. */
    int line_number;
    /* inih reports a section only together with a key, so a dummy key is fed after each header.
     * This is set from the header until inih reports that key. */
    bool header_pending;
    bool failed;        /* The file's error is set. */
    VEC(int) fed_lines; /* The file's line number for each line that inih was fed. */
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
        if (*at == '\\' && at[1] != '\0') {
            at++;
        }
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
            if (closing) {
                at = closing;
            } else {
                quotes_close = false;
            }
        }
    }
    return at;
}

/* A `;` or `#` starts a comment only at the start of the line, or after a blank or a `]`. */
static char *without_comment(char *line)
{
    char *start = ini_find_unquoted(line, ";#");
    while (*start && start > line && !is_blank(start[-1]) && start[-1] != ']') {
        start = ini_find_unquoted(start + 1, ";#");
    }
    *start = '\0';
    return ini_trim(line);
}

/* Moves to the next line. Returns false at the end of the text, and after a failure. */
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

/* Returns what inih is to see next, or NULL to end the parse. A header is replaced by a short one,
 * which is well formed only if the real one is. */
static const char *next_text_to_feed(reader_t *reader)
{
    if (reader->header_pending) {
        return "section =";
    }
    if (reader->failed || !take_line(reader)) {
        return NULL;
    }
    const char *line = reader->line;
    if (line[0] != '[') {
        return line;
    }
    reader->header_pending = line[strlen(line) - 1] == ']';
    return reader->header_pending ? "[section]" : "[";
}

/* inih calls this in place of fgets(). */
static char *feed_line(char *buffer, int size, void *stream)
{
    reader_t *reader = stream;
    const char *text = next_text_to_feed(reader);
    if (!text) {
        return NULL;
    }
    VEC_PUSH(reader->file->arena, reader->fed_lines, reader->line_number);
    bson_snprintf(buffer, (size_t)size, "%.*s\n", size - 3, text);
    return buffer;
}

/* inih calls this for each key. A result of 0 makes it report the line as malformed. */
static int collect_entry(void *user, const char *section, const char *key, const char *cut_value)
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
    const int bad_line = ini_parse_stream(feed_line, &reader, collect_entry, &reader);
    if (bad_line != 0) {
        const bool known = bad_line > 0 && (size_t)bad_line <= reader.fed_lines.count;
        return INI_FAIL(file, known ? reader.fed_lines.items[bad_line - 1] : reader.line_number,
                        "expected \"key = value\" or \"[section]\"; a value stays on one line, and "
                        "a comment starts with ; or #");
    }
    return !reader.failed;
}
