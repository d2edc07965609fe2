#include "appshard/import_warnings.h"

#include "terminal/report.h"

static void list_keys(import_warnings_t *warnings)
{
    const cli_t *cli = warnings->cli;
    const char *key;
    for (size_t i = 0; (key = appshard_get_key_field(cli->router, cli->database, cli->name, i));
         i++) {
        /* A document without an id is given one. */
        if (strcmp(key, "_id") != 0) {
            const size_t size = (warnings->unseen_count + 1) * sizeof key;
            warnings->unseen_keys = bson_realloc((void *)warnings->unseen_keys, size);
            warnings->unseen_keys[warnings->unseen_count++] = key;
        }
    }
}

void import_warnings_init(import_warnings_t *warnings, cli_t *cli, const input_file_t *input)
{
    *warnings = (import_warnings_t){
        .cli = cli,
        .input = input,
        .time_field = appshard_get_time_field(cli->router, cli->database, cli->name),
    };
    list_keys(warnings);
}

void import_warnings_destroy(import_warnings_t *warnings)
{
    bson_free((void *)warnings->unseen_keys);
}

/* Warns once if the time field holds text or a number, which --dates could have made a date. */
static void warn_of_undated(import_warnings_t *warnings, const input_record_t *record)
{
    bson_iter_t fields;
    bson_iter_t time;
    if (!warnings->time_field || !bson_iter_init(&fields, record->doc)) {
        return;
    }
    if (!bson_iter_find_descendant(&fields, warnings->time_field, &time)) {
        return;
    }
    if (!BSON_ITER_HOLDS_UTF8(&time) && !BSON_ITER_HOLDS_NUMBER(&time)) {
        return;
    }
    cli_notice(warnings->cli,
               "warning: %s: %s %" PRIu64
               ": the time field \"%s\" is %s, so a purge will never remove such documents; read "
               "it as a date with --dates %s",
               warnings->input->name, warnings->input->reader.unit, record->number,
               warnings->time_field, BSON_ITER_HOLDS_UTF8(&time) ? "text" : "a number",
               warnings->time_field);
    warnings->time_field = NULL;
}

static void note_keys_of(import_warnings_t *warnings, const bson_t *doc)
{
    size_t kept = 0;
    for (size_t i = 0; i < warnings->unseen_count; i++) {
        if (!report_has(doc, warnings->unseen_keys[i])) {
            warnings->unseen_keys[kept++] = warnings->unseen_keys[i];
        }
    }
    warnings->unseen_count = kept;
}

void import_warnings_note_record(import_warnings_t *warnings, const input_record_t *record)
{
    warn_of_undated(warnings, record);
    note_keys_of(warnings, record->doc);
}

void import_warn_of_unseen_keys(const import_warnings_t *warnings)
{
    for (size_t i = 0; i < warnings->unseen_count; i++) {
        cli_notice(warnings->cli,
                   "warning: %s: no document has the key \"%s\", so no find by that key gives "
                   "them; check how the file spells it",
                   warnings->input->name, warnings->unseen_keys[i]);
    }
}

static void warn_if_type_differs(const import_warnings_t *warnings, const bson_iter_t *field,
                                 const bson_t *stored)
{
    const char *name = bson_iter_key(field);
    bson_iter_t stored_field;
    if (!bson_iter_init_find(&stored_field, stored, name)) {
        return;
    }
    if (BSON_ITER_HOLDS_NUMBER(field) && BSON_ITER_HOLDS_UTF8(&stored_field)) {
        cli_notice(
            warnings->cli,
            "warning: %s: \"%s\" is read as a number, but the collection has it as text, so "
            "a find by text misses these documents; delete them, and import again with --text %s",
            warnings->input->name, name, name);
    } else if (BSON_ITER_HOLDS_UTF8(field) && BSON_ITER_HOLDS_NUMBER(&stored_field)) {
        cli_notice(warnings->cli,
                   "warning: %s: \"%s\" is read as text, but the collection has it as a number",
                   warnings->input->name, name);
    }
}

void import_warn_of_other_types(const import_warnings_t *warnings, const bson_t *doc)
{
    bson_t *opts = BCON_NEW("limit", BCON_INT32(1));
    const bson_t all = BSON_INITIALIZER;
    appshard_cursor_t *cursor =
        appshard_collection_find_with_opts(warnings->cli->collection, &all, opts, NULL);
    const bson_t *stored;
    if (appshard_cursor_next(cursor, &stored)) {
        bson_iter_t field;
        for (bson_iter_init(&field, doc); bson_iter_next(&field);) {
            warn_if_type_differs(warnings, &field, stored);
        }
    }
    appshard_cursor_destroy(cursor);
    bson_destroy(opts);
}
