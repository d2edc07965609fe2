/* Reads the documents of a file, one at a time and in bounded memory, whatever its format.
 *
 * Finding a record and parsing it are separate steps, so that a caller can skip records. A
 * bad record has a `problem`, and reading can go on after it. A bad file fails the reader's source,
 * which ends the reading. */
#ifndef APPSHARD_INPUT_READER_H
#define APPSHARD_INPUT_READER_H

#include "input/source.h"

/* What a quote at the start of a table's cell means. */
typedef enum {
    QUOTES_CHECKED,  /* It opens a quoted cell, which is refused if it seems to swallow rows. */
    QUOTES_STANDARD, /* It opens a quoted cell. */
    QUOTES_LITERAL,  /* It is text. */
} quotes_t;

/* Each string may be NULL, and must last as long as the reader. */
typedef struct {
    const char *format;      /* json, bson, csv or tsv; otherwise told from the first bytes */
    const char *encoding;    /* as iconv names it; otherwise told from the first bytes */
    const char *text_fields; /* the CSV columns that stay text, with commas between them */
    const char *date_fields; /* the dotted paths to read as dates, with commas between them */
    const char *date_format; /* how those are written, for strptime() */
    const char *columns;     /* the names for a table without a header, with commas between them */
    quotes_t quotes;
    int64_t skipped_lines; /* how many lines to ignore at the start of a text file */
} reader_options_t;

/* One document of the file. The reader owns what it points to, until the next record is read. */
typedef struct {
    uint64_t number;     /* its line; in a BSON file, its position */
    const bson_t *doc;   /* NULL until it is parsed, and if it is bad */
    const char *problem; /* why it is bad, or NULL */
    const char *text;    /* its bytes as they stood in the file, without a final NUL */
    size_t length;
} input_record_t;

typedef struct reader reader_t;

struct reader {
    source_t source;
    reader_options_t options;
    bson_t *doc;   /* the current record's document */
    char *problem; /* the text of record_fail() */
    char *warning; /* about the file as a whole, or NULL */

    /* The format sets the rest as it opens. */
    const char *unit;   /* what a record's number counts: "line" or "document" */
    bool guesses_types; /* the file has no types of its own, as CSV has none */
    bool (*next)(reader_t *reader, input_record_t *record);  /* NULL if there are no more records */
    bool (*parse)(reader_t *reader, input_record_t *record); /* appends to `doc` */
    void (*close)(reader_t *reader);                         /* frees `state`; may be NULL */
    void *state;
};

/* Detects the format and reads any header. A failure shows as the source's error, after which there
 * are no records. The reader must be closed in either case. The file stays the caller's. */
void reader_open(reader_t *reader, FILE *file, const reader_options_t *options);
/* Finds the next record. Returns false at the end, and where the source has failed. */
bool reader_next(reader_t *reader, input_record_t *record);
/* Sets the record's `doc`; or sets its `problem` and returns false. */
bool reader_parse(reader_t *reader, input_record_t *record);
void reader_close(reader_t *reader);

/* ---- For the formats ---- */

/* Each sets the reader up for one format, from the source's present position. */
void json_reader_open(reader_t *reader);
void dump_reader_open(reader_t *reader);
/* A `separator` of 0 is detected from the first line. */
void csv_reader_open(reader_t *reader, char separator);

/* Gives the record a problem in place of a document. Returns false. */
bool record_fail(reader_t *reader, input_record_t *record, const char *format, ...)
    BSON_GNUC_PRINTF(3, 4);
/* Adds to the warning about the file. */
void reader_warn(reader_t *reader, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

#endif
