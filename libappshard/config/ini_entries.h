/* A configuration's text as sections of keys and values, each with its line. */
#ifndef APPSHARD_CONFIG_INI_ENTRIES_H
#define APPSHARD_CONFIG_INI_ENTRIES_H

#include "base/arena.h"

typedef struct {
    int line;
    const char *key;   /* as typed */
    const char *value; /* without its comment, with its quotes */
} ini_entry_t;

typedef struct {
    int line;
    const char *header; /* between the brackets */
    VEC(ini_entry_t) entries;
} ini_section_t;

typedef struct {
    arena_t *arena;
    const char *path;
    bson_error_t *error;
    VEC(ini_section_t) sections;
} ini_file_t;

/* Fills `sections`. The text is cut up in place, and they point into it. */
bool ini_entries_parse(ini_file_t *file, char *text);

void ini_error(const ini_file_t *file, int line, const char *format, ...) BSON_GNUC_PRINTF(3, 4);

#define INI_FAIL(file, line, ...) (ini_error((file), (line), __VA_ARGS__), false)

char *ini_trim(char *text);
/* The first of the characters that stands outside quotes, or the end of the text. */
char *ini_find_unquoted(char *text, const char *characters);

#endif
