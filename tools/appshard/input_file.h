/* A file of documents that a verb reads, with the options that say how. */
#ifndef APPSHARD_TOOL_INPUT_FILE_H
#define APPSHARD_TOOL_INPUT_FILE_H

#include "appshard/cli.h"
#include "input/reader.h"

#define INPUT_OPTIONS                                                                              \
    (TAKES(OPTION_FORMAT) | TAKES(OPTION_ENCODING) | TAKES(OPTION_DATES) | TAKES(OPTION_TEXT) |    \
     TAKES(OPTION_SKIP_LINES))

#define INPUT_HELP                                                                                 \
    "  --dates FIELDS   read these as dates, from ISO text or seconds since 1970\n"                \
    "  --text FIELDS    keep these CSV columns as text\n"                                          \
    "  --skip-lines N   pass a title above the header\n"                                           \
    "  --encoding NAME  for text that is neither UTF-8 nor UTF-16\n"                               \
    "  --format NAME    json, bson, csv or tsv, where the first bytes do not tell\n"

typedef struct {
    const char *name; /* for messages */
    FILE *file;
    int64_t size; /* -1 for a pipe */
    reader_t reader;
} input_file_t;

/* NULL and "-" are standard input. Close it only if this succeeds. */
exit_code_t input_open(cli_t *cli, const char *path, bool with_options, input_file_t *input);
void input_close(cli_t *cli, input_file_t *input);

void input_show_progress(cli_t *cli, const input_file_t *input, const char *step, uint64_t records);

/* Prints the problem with the file's name and the record's number. */
exit_code_t input_fail(cli_t *cli, const input_file_t *input, uint64_t number, const char *problem);

#endif
