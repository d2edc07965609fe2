/* The file of --rejects, which gets one line of JSON for each record that an import leaves out. */
#ifndef APPSHARD_TOOLS_REJECTS_H
#define APPSHARD_TOOLS_REJECTS_H

#include "appshard/cli.h"
#include "input/reader.h"

/* Opens the file, which the caller closes. It refuses to overwrite one that has contents. `*file`
 * is NULL without --rejects, and after a failure. */
exit_code_t rejects_open(cli_t *cli, FILE **file);

/* Writes and flushes the record's number, the error and the record's text. After a failure it sets
 * `cause`, and the file may end with a part of the line. */
bool rejects_write(FILE *file, const reader_t *reader, const input_record_t *record,
                   const bson_error_t *error, bson_error_t *cause);

#endif
