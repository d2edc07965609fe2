/* Warns of documents that an import stores, but that a later find or purge would miss. */
#ifndef APPSHARD_TOOLS_IMPORT_WARNINGS_H
#define APPSHARD_TOOLS_IMPORT_WARNINGS_H

#include "appshard/input_file.h"

typedef struct {
    cli_t *cli;
    const input_file_t *input;
    const char *time_field;   /* NULL if the layout has none, and once it has been warned about */
    const char **unseen_keys; /* the key fields that no document has had so far */
    size_t unseen_count;
} import_warnings_t;

/* Borrows `cli`, whose collection must be open, and `input`. */
void import_warnings_init(import_warnings_t *warnings, cli_t *cli, const input_file_t *input);
void import_warnings_destroy(import_warnings_t *warnings);

/* Notes which keys a parsed record has, and warns once if its time field is not a date. */
void import_warnings_note_record(import_warnings_t *warnings, const input_record_t *record);

/* Warns of each key field that none of the noted records had. */
void import_warn_of_unseen_keys(const import_warnings_t *warnings);

/* A column's type is guessed from its values, so it can differ between files: it is text in one
 * that has 00123, and a number in one that has only 10123. A find for text would then miss the
 * numbers. So this reads one stored document, and compares its types with those of `doc`. */
void import_warn_of_other_types(const import_warnings_t *warnings, const bson_t *doc);

#endif
