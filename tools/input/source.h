/* A file's bytes, in a buffer that reads ahead as far as is asked for. It counts lines, and can
 * decompress gzip and convert another encoding to UTF-8. */
#ifndef APPSHARD_INPUT_SOURCE_H
#define APPSHARD_INPUT_SOURCE_H

#include <bson/bson.h>
#include <iconv.h>
#include <zlib.h>

/* The limit on the text of one line, row or JSON object, which bounds the buffer. */
enum { MAX_RECORD_BYTES = 32 << 20 };

#define NOT_UTF8                                                                                   \
    "the text is not UTF-8; save it as that, or name its encoding, as in --encoding windows-1252"

typedef struct {
    FILE *file;
    char *buffer;
    size_t capacity;
    const char *next;   /* the first byte that is read and not yet taken */
    size_t available;   /* how many such bytes there are */
    bool ended;         /* nothing more will be read, though some bytes may still be available */
    int64_t bytes_read; /* from the file, before any decompression or conversion */
    uint64_t line;      /* the line of `next`, from 1; an error is reported at this number */
    bool after_return;  /* the last byte taken was a CR, so an LF after it starts no new line */
    bson_error_t error; /* the first failure, if there was one */

    z_stream *inflater; /* NULL unless the file is gzip; the next two are then in use */
    char *packed;       /* the buffer for the inflater's input */
    bool is_in_member;  /* a gzip file is one or more members, and must not end within one */

    bool converts; /* the fields below are in use */
    iconv_t converter;
    char *raw; /* the bytes that are read and not yet converted */
    size_t raw_length;
} source_t;

/* The file stays the caller's, who closes it after source_free(). */
source_t source_new(FILE *file);
void source_free(source_t *source);
/* Returns a source that borrows the text, and needs no source_free(). */
source_t source_of_text(const char *text, size_t length);

/* Reads until this many bytes are available or the file ends, and says whether they are. `next` may
 * move. */
bool source_has(source_t *source, size_t count);
/* Consumes available bytes. They stay where they are until the source next reads. */
void source_take(source_t *source, size_t count);

/* Decompresses the file from its start, of which nothing may have been taken. */
void source_inflate(source_t *source);
/* Converts all bytes that are not yet taken from this encoding. If the encoding is not known, the
 * source fails and this returns false. */
bool source_convert_from(source_t *source, const char *encoding);

/* The length of the line at `next`, with its end: LF, CRLF or CR. Returns 0 at the end of the
 * source, and for a line past MAX_RECORD_BYTES, at which the source fails. */
size_t source_line_length(source_t *source);

/* Ends the source with an error, unless it has one already. Returns false. */
bool source_fail(source_t *source, const char *format, ...) BSON_GNUC_PRINTF(2, 3);
bool source_has_failed(const source_t *source);

#endif
