/* Parses a configuration's text into sections of keys and values, each with its line number. */
#ifndef APPSHARD_CONFIG_INI_ENTRIES_H
#define APPSHARD_CONFIG_INI_ENTRIES_H

#include "base/arena.h"

typedef struct {
    int line;
    const char *key;   /* It keeps the letter case in which it was typed. */
    const char *value; /* It has lost its comment, but keeps its quotes. */
} ini_entry_t;

typedef struct {
    int line;
    const char *header; /* The text between the brackets. */
    VEC(ini_entry_t) entries;
} ini_section_t;

/* The caller sets the first three fields. `error` may be NULL. */
typedef struct {
    arena_t *arena;
    const char *path;
    bson_error_t *error;
    VEC(ini_section_t) sections;
} ini_file_t;

/* Fills `sections`, or sets the file's error. The text is cut up in place, and the sections point
 * into it. */
bool ini_entries_parse(ini_file_t *file, char *text);

/* Sets the file's error to "PATH:LINE: MESSAGE". */
void ini_error(const ini_file_t *file, int line, const char *format, ...) BSON_GNUC_PRINTF(3, 4);

/* Calls ini_error() and evaluates to false. */
#define INI_FAIL(file, line, ...) (ini_error((file), (line), __VA_ARGS__), false)

/* Cuts the trailing blanks off in place, and returns the first character that is not blank. */
char *ini_trim(char *text);
/* Returns the first of the characters that stands outside quotes, or the end of the text. A quote
 * counts only at the start of a word. After a quote that is never closed, no quote counts. */
char *ini_find_unquoted(char *text, const char *characters);

#endif
