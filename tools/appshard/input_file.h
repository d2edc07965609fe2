/* A file of documents that a verb reads, with the options that say how. */
#ifndef APPSHARD_TOOLS_INPUT_FILE_H
#define APPSHARD_TOOLS_INPUT_FILE_H

#include "appshard/cli.h"
#include "input/reader.h"

#define INPUT_OPTIONS                                                                              \
    (TAKES(OPTION_FORMAT) | TAKES(OPTION_ENCODING) | TAKES(OPTION_DATES) | TAKES(OPTION_TEXT) |    \
     TAKES(OPTION_SKIP_LINES) | TAKES(OPTION_DATE_FORMAT) | TAKES(OPTION_COLUMNS) |                \
     TAKES(OPTION_QUOTES))

#define INPUT_HELP                                                                                 \
    "  --dates FIELDS   read these as dates, from ISO text, or seconds or milliseconds since "     \
    "1970\n"                                                                                       \
    "  --date-format F  read them by this format of strptime, such as %d/%m/%Y\n"                  \
    "  --columns NAMES  name the columns of a table without a header\n"                            \
    "  --quotes HOW     standard or literal, where a table's quotes leave a doubt\n"               \
    "  --text FIELDS    keep these CSV columns as text\n"                                          \
    "  --skip-lines N   ignore the first lines, such as a title\n"                                 \
    "  --encoding NAME  for text that is neither UTF-8 nor UTF-16\n"                               \
    "  --format NAME    json, bson, csv or tsv, where the first bytes do not tell\n"

typedef struct {
    const char *name; /* for messages */
    FILE *file;
    int64_t size; /* -1 unless it is a regular file */
    reader_t reader;
} input_file_t;

/* Opens the file, or standard input for NULL and "-". With `with_options` the INPUT_OPTIONS say how
 * it is read; without, it is JSON. A failure leaves nothing to close. What is wrong within the file
 * does not fail here, but shows as the error of the reader's source. */
exit_code_t input_open(cli_t *cli, const char *path, bool with_options, input_file_t *input);
/* Prints any warning that the reader still has, and closes the file. */
void input_close(cli_t *cli, input_file_t *input);

/* Gets a record that has not been parsed yet. A failure ends the reading. */
typedef exit_code_t (*record_fn)(cli_t *cli, input_file_t *input, input_record_t *record,
                                 void *context);

/* Opens the file as input_open() does, passes each record to `visit`, and closes it. */
exit_code_t input_read_each(cli_t *cli, const char *path, bool with_options, record_fn visit,
                            void *context);

/* Redraws the progress line now and then. `records` counts from 1. */
void input_show_progress(cli_t *cli, const input_file_t *input, const char *step, uint64_t records);

/* Prints the problem with the file's name and the record's number, and returns EXIT_INPUT. */
exit_code_t input_fail(cli_t *cli, const input_file_t *input, uint64_t number, const char *problem);

#endif
