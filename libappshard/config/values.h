/* The spellings of values in shard.ini. Each reader explains a bad value at its line. */
#ifndef APPSHARD_CONFIG_VALUES_H
#define APPSHARD_CONFIG_VALUES_H

#include "config/ini_entries.h"
#include "layout/layout.h"

typedef struct {
    const ini_file_t *file;
    const ini_entry_t *entry;
} setting_t;

void setting_error(const setting_t *setting, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

#define SETTING_FAIL(setting, ...) (setting_error((setting), __VA_ARGS__), false)

/* The value without the quotes around it, if it has any. */
const char *read_text(const setting_t *setting);
bool read_names(const setting_t *setting, strings_t *names);
bool read_word(const setting_t *setting, const char *const *words, int *index);
bool read_duration(const setting_t *setting, int64_t *seconds);
bool read_counts(const setting_t *setting, table_t *table);
bool read_paths(const setting_t *setting, strings_t *paths);
bool read_path(const setting_t *setting, const char **path);
bool read_index(const setting_t *setting, const bson_t **keys);
bool read_split_values(const setting_t *setting, table_t *table);
bool read_bound(const setting_t *setting, tuple_t *bound);

/* Whether the text may stand in a collection's name. */
bool is_name_part(const char *text);
/* The word that a mistyped one most likely stands for, or NULL. */
const char *nearest_word(const char *const *words, const char *typed);

#endif
