/* Parses the values of settings, and recognises the usual mistakes in them. */
#include "config/values.h"

#include "base/doc.h"
#include "layout/names.h"
#include "layout/order.h"

#include <ctype.h>
#include <regex.h>
#include <strings.h>

enum {
    MAX_WORD_BYTES = 24,
    MAX_TYPING_MISTAKES = 2,
    MAX_LIST_ITEMS = 1024,
    MAX_DURATION_UNITS = 365000
};

void setting_error(const setting_t *setting, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    ini_error(setting->file, setting->entry->line, "%s: %s", setting->entry->key, message);
    bson_free(message);
}

/* Returns the Levenshtein distance, ignoring the letter case of `typed`. */
static size_t edit_distance(const char *word, const char *typed)
{
    size_t row[MAX_WORD_BYTES + 1];
    const size_t length = strnlen(word, MAX_WORD_BYTES);
    for (size_t i = 0; i <= length; i++) {
        row[i] = i;
    }
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            const size_t replaced =
                diagonal + (word[i - 1] == tolower((unsigned char)*typed) ? 0 : 1);
            diagonal = row[i];
            row[i] = BSON_MIN(replaced, BSON_MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *nearest_word(const char *const *words, const char *typed)
{
    const char *nearest = NULL;
    size_t least = MAX_TYPING_MISTAKES + 1;
    for (; *words; words++) {
        const size_t distance = edit_distance(*words, typed);
        if (distance < least) {
            least = distance;
            nearest = *words;
        }
    }
    return nearest;
}

static bool has_quotes(const char *text)
{
    return strpbrk(text, "\"'") || strstr(text, "“") || strstr(text, "”") || strstr(text, "‘") ||
           strstr(text, "’");
}

bool is_name_part(const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((uint8_t)*at < ' ' || strchr("$*;#\\", *at)) {
            return false;
        }
    }
    return text[0] != '\0' && !has_quotes(text);
}

static bool is_quoted(const char *text)
{
    return (text[0] == '"' || text[0] == '\'') &&
           strchr(text + 1, text[0]) == text + strlen(text) - 1;
}

/* Returns `text` itself where it has no quotes, so a caller can tell by comparing the pointers. */
static const char *unquote(arena_t *arena, const char *text)
{
    return is_quoted(text) ? arena_strndup(arena, text + 1, strlen(text) - 2) : text;
}

const char *read_text(const setting_t *setting)
{
    return unquote(setting->file->arena, setting->entry->value);
}

/* Splits a list at its commas, and allows one after the last item. The items keep their quotes. */
static bool read_items(const setting_t *setting, const char *text, strings_t *items)
{
    arena_t *arena = setting->file->arena;
    char *rest = arena_strndup(arena, text, strlen(text));
    for (bool more = true; more;) {
        char *end = ini_find_unquoted(rest, ",");
        more = *end != '\0';
        *end = '\0';
        const char *item = ini_trim(rest);
        rest = end + 1;
        if (item[0] == '\0' && (more || items->count == 0)) {
            return SETTING_FAIL(setting, "an item of the list is empty");
        }
        if (items->count == MAX_LIST_ITEMS) {
            return SETTING_FAIL(setting, "a list holds at most %d items", MAX_LIST_ITEMS);
        }
        if (item[0] != '\0') {
            VEC_PUSH(arena, *items, item);
        }
    }
    return true;
}

bool read_names(const setting_t *setting, strings_t *names)
{
    if (!read_items(setting, read_text(setting), names)) {
        return false;
    }
    VEC_EACH (i, *names) {
        names->items[i] = unquote(setting->file->arena, names->items[i]);
    }
    return true;
}

bool read_word(const setting_t *setting, const char *const *words, int *index)
{
    const char *text = read_text(setting);
    *index = word_index(words, text);
    if (*index >= 0) {
        return true;
    }
    const char *choices = words[0];
    for (size_t i = 1; words[i]; i++) {
        choices = arena_printf(setting->file->arena, "%s%s%s", choices,
                               words[i + 1] ? ", " : " or ", words[i]);
    }
    return SETTING_FAIL(setting, "\"%s\" is not known; write %s", text, choices);
}

/* Reads a number from 1 to `max`, and sets `rest` to what follows it and its spaces. */
static bool read_positive(const char *text, long long max, long long *number, const char **rest)
{
    char *end;
    *number = strtoll(text, &end, 10);
    *rest = end + strspn(end, " ");
    return isdigit((unsigned char)text[0]) && *number > 0 && *number <= max;
}

bool read_count(const setting_t *setting, uint32_t *count)
{
    const char *text = read_text(setting);
    const char *rest;
    long long number;
    if (!read_positive(text, INT32_MAX, &number, &rest) || *rest != '\0') {
        return SETTING_FAIL(setting, "\"%s\" is not a whole number above 0", text);
    }
    *count = (uint32_t)number;
    return true;
}

bool read_duration(const setting_t *setting, int64_t *seconds)
{
    const char *text = read_text(setting);
    const char *unit;
    long long number;
    if (read_positive(text, MAX_DURATION_UNITS, &number, &unit)) {
        if (word_index(NAMES("h", "hour", "hours"), unit) >= 0) {
            *seconds = number * 3600;
            return true;
        }
        if (word_index(NAMES("d", "day", "days"), unit) >= 0) {
            *seconds = number * 86400;
            return true;
        }
    }
    return SETTING_FAIL(
        setting, "\"%s\" is no length of time; write whole hours or days, such as 36h or 2d", text);
}

bool read_counts(const setting_t *setting, table_t *table)
{
    strings_t items = {0};
    if (!read_items(setting, read_text(setting), &items)) {
        return false;
    }
    VEC_EACH (i, items) {
        const char *text = unquote(setting->file->arena, items.items[i]);
        const char *rest;
        long long count;
        if (!read_positive(text, MAX_BUCKETS, &count, &rest) || *rest != '\0') {
            return SETTING_FAIL(setting, "\"%s\" is not a whole number from 1 to %d", text,
                                MAX_BUCKETS);
        }
        VEC_PUSH(setting->file->arena, table->counts, (uint32_t)count);
    }
    return true;
}

static bool check_path(const setting_t *setting, const char *path, bool quoted)
{
    const size_t length = strlen(path);
    if (length == 0 || path[0] == '.' || path[length - 1] == '.' || strstr(path, "..") ||
        path[0] == '$' || strstr(path, ".$") || has_quotes(path)) {
        return SETTING_FAIL(setting, "\"%s\" is no field's name; write one such as uid or user.id",
                            path);
    }
    if (!quoted && (strpbrk(path, " \t;#:={}[]()*") || strchr("+-", path[0]))) {
        return SETTING_FAIL(setting,
                            "\"%s\" does not look like one field; put commas between fields, a "
                            "space before a comment, or quotes around an unusual name",
                            path);
    }
    if (strncmp(path, "_appshard", strlen("_appshard")) == 0) {
        return SETTING_FAIL(setting, "names that start with _appshard are the library's own");
    }
    return true;
}

/* Reads a list of paths. If `directions` is given, a leading minus is taken off each path, and
 * `directions` receives the key pattern of an index. */
static bool read_fields(const setting_t *setting, strings_t *paths, bson_t *directions)
{
    arena_t *arena = setting->file->arena;
    strings_t items = {0};
    if (!read_items(setting, read_text(setting), &items)) {
        return false;
    }
    VEC_EACH (i, items) {
        const char *path = unquote(arena, items.items[i]);
        const bool quoted =
            path != items.items[i] || (items.count == 1 && is_quoted(setting->entry->value));
        const bool descending = directions && path[0] == '-';
        if (descending) {
            path++;
        }
        if (!check_path(setting, path, quoted)) {
            return false;
        }
        if (strings_contain(paths, path)) {
            return SETTING_FAIL(setting, "\"%s\" stands twice", path);
        }
        VEC_PUSH(arena, *paths, path);
        if (directions) {
            BSON_APPEND_INT32(directions, path, descending ? -1 : 1);
        }
    }
    return true;
}

bool read_paths(const setting_t *setting, strings_t *paths)
{
    return read_fields(setting, paths, NULL);
}

bool read_path(const setting_t *setting, const char **path)
{
    strings_t paths = {0};
    if (!read_paths(setting, &paths)) {
        return false;
    }
    if (paths.count != 1) {
        return SETTING_FAIL(setting, "takes one field");
    }
    *path = paths.items[0];
    return true;
}

bool read_index(const setting_t *setting, const bson_t **keys)
{
    strings_t paths = {0};
    bson_t *directions = arena_doc(setting->file->arena);
    *keys = directions;
    return read_fields(setting, &paths, directions);
}

/* libbson parses only whole documents, so the text is wrapped in one. The checks refuse text that
 * is several values, or that closes the wrapping and goes on. */
static bool parse_json_value(arena_t *arena, const char *text, bson_value_t *value)
{
    const char *wrapped = arena_printf(arena, "{\"v\": [%s]}", text);
    bson_t *parsed = arena_adopt(arena, bson_new_from_json((const uint8_t *)wrapped, -1, NULL));
    *value = doc_value(parsed, "v.0");
    return value->value_type != BSON_TYPE_EOD && bson_count_keys(parsed) == 1 &&
           !doc_has(parsed, "v.1");
}

static bool is_json_number(const char *text)
{
    regex_t number;
    if (regcomp(&number, "^-?(0|[1-9][0-9]*)(\\.[0-9]+)?$", REG_EXTENDED | REG_NOSUB) != 0) {
        return false;
    }
    const bool matches = regexec(&number, text, 0, NULL, 0) == 0;
    regfree(&number);
    return matches;
}

static bool read_split_value(const setting_t *setting, const char *item, split_value_t *split)
{
    arena_t *arena = setting->file->arena;
    split->label = unquote(arena, item);
    const bool quoted = split->label != item;
    if (!is_name_part(split->label) || (!quoted && strpbrk(item, " \t"))) {
        return SETTING_FAIL(setting,
                            "%s cannot be part of a collection's name; put commas between values, "
                            "and leave those with $ * ; # \\ or quotes in them to \"other\"",
                            item);
    }
    if (!quoted && strpbrk(item, "[]{}()")) {
        return SETTING_FAIL(
            setting,
            "%s has a bracket; list the values with commas alone, or put this one in quotes", item);
    }
    if (strcmp(item, "null") == 0) {
        return SETTING_FAIL(
            setting, "null goes to \"other\"; leave it out, or put it in quotes if it is text");
    }
    if (name_starts_as_generation(split->label)) {
        return SETTING_FAIL(
            setting, "%s would pass for a generation in a collection's name; leave it to \"other\"",
            item);
    }
    if (strcmp(split->label, "other") == 0) {
        return SETTING_FAIL(setting, "\"other\" is where the unlisted values go; leave it out");
    }
    const bool is_text = !is_json_number(item) && !name_in(item, NAMES("true", "false"));
    if (is_text) {
        split->value = doc_value(DOC(arena, "v", BCON_UTF8(split->label)), "v");
        return true;
    }
    if (!parse_json_value(arena, item, &split->value)) {
        return SETTING_FAIL(setting, "%s is too large for a number; put it in quotes if it is text",
                            item);
    }
    return true;
}

bool read_split_values(const setting_t *setting, table_t *table)
{
    strings_t items = {0};
    if (!read_items(setting, setting->entry->value, &items)) {
        return false;
    }
    if (items.count > MAX_SPLIT_VALUES) {
        return SETTING_FAIL(setting, "takes at most %d values", MAX_SPLIT_VALUES);
    }
    VEC_EACH (i, items) {
        split_value_t split;
        if (!read_split_value(setting, items.items[i], &split)) {
            return false;
        }
        VEC_EACH (j, table->split_values) {
            const split_value_t *earlier = &table->split_values.items[j];
            if (strcmp(earlier->label, split.label) == 0 ||
                value_compare(&earlier->value, &split.value) == 0) {
                return SETTING_FAIL(setting, "%s and %s would share a collection; keep one",
                                    items.items[j], items.items[i]);
            }
        }
        VEC_PUSH(setting->file->arena, table->split_values, split);
    }
    return true;
}

bool read_bound(const setting_t *setting, tuple_t *bound)
{
    arena_t *arena = setting->file->arena;
    bson_value_t value;
    if (!parse_json_value(arena, setting->entry->value, &value)) {
        return SETTING_FAIL(setting,
                            "%s is not one value in Extended JSON; write one such as 100, \"m\" or "
                            "[\"eu\", 100], and repeat the key for the next",
                            setting->entry->value);
    }
    *bound = (tuple_t){.values = {value}, .count = 1};
    if (value.value_type == BSON_TYPE_ARRAY) {
        bound->count = 0;
        DOC_EACH (element, arena_view(arena, value.value.v_doc.data, value.value.v_doc.data_len)) {
            if (bound->count == MAX_KEY_FIELDS) {
                return SETTING_FAIL(setting, "has more values than the key has fields");
            }
            bound->values[bound->count++] = iter_value(&element);
        }
    }
    bool orderable = bound->count > 0;
    for (size_t i = 0; i < bound->count; i++) {
        orderable = orderable && value_is_orderable(&bound->values[i]);
    }
    if (!orderable) {
        return SETTING_FAIL(setting, "a split point is a number, string, date, ObjectId, binary or "
                                     "boolean, or an array of these for a compound key");
    }
    return true;
}
