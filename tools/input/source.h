/* A file's bytes, read ahead as far as is asked for. Text comes out as UTF-8. */
#ifndef APPSHARD_INPUT_SOURCE_H
#define APPSHARD_INPUT_SOURCE_H

#include <bson/bson.h>
#include <iconv.h>

enum { MAX_RECORD_BYTES = 32 << 20 };

typedef struct {
    FILE *file;
    char *buffer;
    size_t capacity;
    const char *next; /* the bytes that are read and not yet taken */
    size_t available;
    bool ended;
    int64_t bytes_read;
    uint64_t line; /* of `next`, from 1 */
    bool after_return;
    bson_error_t error; /* where set, the source has ended early */
    /* For another encoding. */
    bool converts;
    iconv_t converter;
    char *raw;
    size_t raw_length;
} source_t;

source_t source_new(FILE *file);
void source_free(source_t *source);

/* Reads until this many bytes are available or the file ends, and says whether they are. `next` may
 * move. */
bool source_has(source_t *source, size_t count);
/* The bytes stay where they are until the next source_has(). */
void source_take(source_t *source, size_t count);

/* From here on the bytes are in this encoding. False if it is not known. */
bool source_convert_from(source_t *source, const char *encoding);

/* The length of the line at `next`, with its end: LF, CRLF or CR. 0 at the end of the source, and
 * past MAX_RECORD_BYTES, which is an error. */
size_t source_line_length(source_t *source);

/* Ends the source with an error. Returns false. */
bool source_fail(source_t *source, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

#endif
