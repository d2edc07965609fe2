/* Reads the values of shard.ini. The results live in the file's arena. A reader that fails has set
 * the file's error, with the line and the key, and may have filled part of its result. */
#ifndef APPSHARD_CONFIG_VALUES_H
#define APPSHARD_CONFIG_VALUES_H

#include "config/ini_entries.h"
#include "layout/layout.h"

/* One "key = value" line. */
typedef struct {
    const ini_file_t *file;
    const ini_entry_t *entry;
} setting_t;

/* Sets the file's error to "PATH:LINE: KEY: MESSAGE". */
void setting_error(const setting_t *setting, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

/* Calls setting_error() and evaluates to false. */
#define SETTING_FAIL(setting, ...) (setting_error((setting), __VA_ARGS__), false)

/* Returns the value without the quotes around it, if it has any. */
const char *read_text(const setting_t *setting);
/* Reads a list with commas between its items. */
bool read_names(const setting_t *setting, strings_t *names);
/* Reads one of the words, and gives its position. */
bool read_word(const setting_t *setting, const char *const *words, int *index);
/* Reads a whole number above 0. */
bool read_count(const setting_t *setting, uint32_t *count);
/* Reads whole hours or days, such as "36h" or "2 days". */
bool read_duration(const setting_t *setting, int64_t *seconds);
/* Reads `buckets` into the table's counts. */
bool read_counts(const setting_t *setting, table_t *table);
/* These read a list of distinct dotted paths, or exactly one. */
bool read_paths(const setting_t *setting, strings_t *paths);
bool read_path(const setting_t *setting, const char **path);
/* Reads a list such as "uid, -ts" as the key pattern of an index. */
bool read_index(const setting_t *setting, const bson_t **keys);
/* Reads `split_values` into the table. An unquoted number or boolean keeps its type. */
bool read_split_values(const setting_t *setting, table_t *table);
/* Reads one value in Extended JSON, or an array of them for a compound key. */
bool read_bound(const setting_t *setting, tuple_t *bound);

/* Whether the text may stand in a collection's name. */
bool is_name_part(const char *text);
/* Returns the word that a mistyped one most likely stands for, or NULL if none is close. */
const char *nearest_word(const char *const *words, const char *typed);

#endif
