/* The documents of a file, one at a time and in bounded memory, whatever its format. */
#ifndef APPSHARD_INPUT_READER_H
#define APPSHARD_INPUT_READER_H

#include "input/source.h"

/* Each may be NULL. */
typedef struct {
    const char *format; /* json, bson, csv or tsv; otherwise told from the first bytes */
    const char *encoding;
    const char *text_fields; /* columns that stay text; with commas between them */
    const char *date_fields;
    int64_t skipped_lines;
} reader_options_t;

/* It lasts until the next one is read. */
typedef struct {
    uint64_t number;     /* its line; in a BSON file, its position */
    const bson_t *doc;   /* once it is parsed */
    const char *problem; /* why it is bad */
    const char *text;    /* as it stood in the file */
    size_t length;
} record_t;

typedef struct reader reader_t;

struct reader {
    source_t source;
    reader_options_t options;
    const char *unit; /* "line" or "document" */
    bool (*next)(reader_t *reader, record_t *record);
    bool (*parse)(reader_t *reader, record_t *record); /* into `doc` */
    void (*close)(reader_t *reader);
    bool guesses_types;
    void *state;
    bson_t *doc;
    char *problem;
    char *warning; /* about the file as a whole, or NULL */
};

/* A failure shows as the source's error, after which there are no records. */
void reader_open(reader_t *reader, FILE *file, const reader_options_t *options);
/* Finds the next record. False at the end, and where the source has failed. */
bool reader_next(reader_t *reader, record_t *record);
/* Gives the record its document, or else its problem. */
bool reader_parse(reader_t *reader, record_t *record);
void reader_close(reader_t *reader);

/* ---- For the formats ---- */

void json_reader_open(reader_t *reader);
void dump_reader_open(reader_t *reader);
void csv_reader_open(reader_t *reader, char separator);

/* Marks the record bad. Returns false. */
bool record_spoil(reader_t *reader, record_t *record, const char *format, ...)
    BSON_GNUC_PRINTF(3, 4);

/* Whether a list with commas has this name. */
bool list_has(const char *list, const char *name, size_t length);

#define NOT_UTF8                                                                                   \
    "the text is not UTF-8; save it as that, or name its encoding, as in --encoding windows-1252"

#endif
