/* Gathers the program's queries for "appshard analyze". */
#ifndef APPSHARD_TOOLS_QUERIES_H
#define APPSHARD_TOOLS_QUERIES_H

#include "appshard/cli.h"

/* Appends the options of an analysis that lead to a proposal: the queries from --queries or
 * --profile, --retain and --time-field. For --profile it opens the collection. */
exit_code_t queries_append_options(cli_t *cli, bson_t *opts);

#endif
