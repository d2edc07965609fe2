/* Buffers a file, decompresses it, converts its encoding and counts its lines. */
#include "input/source.h"

#include <errno.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 1 << 16,
    GZIP_WRAPPER_BITS = 16, /* what zlib adds to the window size to mean gzip */
    MAX_GROWTH = 4, /* the room in UTF-8 that is set aside for each byte of another encoding */
};

source_t source_new(FILE *file)
{
    char *buffer = bson_malloc(CHUNK_BYTES);
    return (source_t){
        .file = file, .buffer = buffer, .capacity = CHUNK_BYTES, .next = buffer, .line = 1};
}

source_t source_of_text(const char *text, size_t length)
{
    return (source_t){.next = text, .available = length, .ended = true, .line = 1};
}

void source_free(source_t *source)
{
    if (source->inflater) {
        inflateEnd(source->inflater);
    }
    bson_free(source->inflater);
    bson_free(source->packed);
    if (source->converts) {
        iconv_close(source->converter);
    }
    bson_free(source->raw);
    bson_free(source->buffer);
}

bool source_has_failed(const source_t *source)
{
    return source->error.domain != 0;
}

bool source_fail(source_t *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    if (!source_has_failed(source)) {
        bson_set_error(&source->error, BSON_ERROR_READER, 0, "%s", message);
    }
    bson_free(message);
    source->ended = true;
    return false;
}

/* Returns the end of the available bytes, with at least `room` free bytes after it. */
static char *make_room(source_t *source, size_t room)
{
    if ((size_t)(source->next - source->buffer) + source->available + room > source->capacity) {
        memmove(source->buffer, source->next, source->available);
        if (source->available + room > source->capacity) {
            source->capacity = source->available + source->available / 2 + room;
            source->buffer = bson_realloc(source->buffer, source->capacity);
        }
        source->next = source->buffer;
    }
    return source->buffer + (source->next - source->buffer) + source->available;
}

/* fread() would wait for a whole chunk, and so hold back the documents of a slow pipe. read()
 * returns what is there, so it is used for every stream that has a descriptor. */
static size_t read_file(source_t *source, char *to)
{
    const int descriptor = fileno(source->file);
    ssize_t count;
    if (descriptor >= 0) {
        count = read(descriptor, to, CHUNK_BYTES);
    } else {
        count = (ssize_t)fread(to, 1, CHUNK_BYTES, source->file);
    }
    if (count < 0) {
        (void)source_fail(source, "cannot be read: %s", strerror(errno));
        return 0;
    }
    source->ended = count == 0;
    source->bytes_read += count;
    return (size_t)count;
}

/* Returns how many bytes it has decompressed. That can be 0 before the end, where it has only
 * consumed or read input. */
static size_t read_inflated(source_t *source, char *to)
{
    z_stream *stream = source->inflater;
    stream->next_out = (Bytef *)to;
    stream->avail_out = CHUNK_BYTES;
    if (!source->is_in_member && stream->avail_in > 0) {
        inflateReset(stream);
    }
    const int result = inflate(stream, Z_NO_FLUSH);
    if (result == Z_OK || result == Z_STREAM_END) {
        source->is_in_member = result == Z_OK;
    } else if (result != Z_BUF_ERROR) {
        (void)source_fail(source, "the gzip file is damaged: %s", stream->msg ? stream->msg : "");
    }
    const size_t count = CHUNK_BYTES - stream->avail_out;
    if (count == 0 && stream->avail_in == 0 && !source->ended) {
        stream->next_in = (Bytef *)source->packed;
        stream->avail_in = (uInt)read_file(source, source->packed);
        if (source->ended && source->is_in_member) {
            (void)source_fail(source, "the gzip file is cut short");
        }
    }
    return count;
}

static size_t read_chunk(source_t *source, char *to)
{
    return source->inflater ? read_inflated(source, to) : read_file(source, to);
}

void source_inflate(source_t *source)
{
    source->packed = bson_malloc(BSON_MAX(source->available, (size_t)CHUNK_BYTES));
    memcpy(source->packed, source->next, source->available);
    source->inflater = bson_malloc0(sizeof *source->inflater);
    source->inflater->next_in = (Bytef *)source->packed;
    source->inflater->avail_in = (uInt)source->available;
    source->available = 0;
    source->ended = source_has_failed(source);
    if (inflateInit2(source->inflater, MAX_WBITS + GZIP_WRAPPER_BITS) != Z_OK) {
        (void)source_fail(source, "there is no memory to decompress the file");
    }
}

/* Converts as much of `raw` as it can. A chunk may end within a character, which iconv() reports
 * as EINVAL. Those bytes wait for the next chunk, and are an error only at the end of the file. */
static void convert_raw(source_t *source)
{
    size_t room = source->raw_length * MAX_GROWTH;
    char *const start = make_room(source, room);
    char *to = start;
    char *from = source->raw;
    bool failed = false;
    if (source->raw_length > 0) {
        failed = iconv(source->converter, &from, &source->raw_length, &to, &room) == (size_t)-1;
    }
    source->available += (size_t)(to - start);
    if (failed && (errno != EINVAL || source->ended)) {
        (void)source_fail(
            source,
            "the text breaks off, or is not in its encoding; name the right one with --encoding");
    }
    memmove(source->raw, from, source->raw_length);
}

bool source_has(source_t *source, size_t count)
{
    while (source->available < count && !source->ended) {
        if (source->converts) {
            source->raw = bson_realloc(source->raw, source->raw_length + CHUNK_BYTES);
            source->raw_length += read_chunk(source, source->raw + source->raw_length);
            convert_raw(source);
        } else {
            char *to = make_room(source, CHUNK_BYTES);
            source->available += read_chunk(source, to);
        }
    }
    return source->available >= count;
}

/* The first CR or LF, or NULL. */
static const char *find_line_end(const char *text, size_t length)
{
    const char *feed = memchr(text, '\n', length);
    const char *carriage_return = memchr(text, '\r', feed ? (size_t)(feed - text) : length);
    return carriage_return ? carriage_return : feed;
}

void source_take(source_t *source, size_t count)
{
    const char *const end = source->next + count;
    const char *at = find_line_end(source->next, count);
    while (at) {
        const bool after_return = at == source->next ? source->after_return : at[-1] == '\r';
        const bool completes_crlf = *at == '\n' && after_return;
        if (!completes_crlf) {
            source->line++;
        }
        at = find_line_end(at + 1, (size_t)(end - at - 1));
    }
    if (count > 0) {
        source->after_return = end[-1] == '\r';
    }
    source->next = end;
    source->available -= count;
}

bool source_convert_from(source_t *source, const char *encoding)
{
    source->converter = iconv_open("UTF-8", encoding);
    source->converts = (intptr_t)source->converter != -1;
    if (!source->converts) {
        return source_fail(source, "the encoding \"%s\" is not known; \"iconv -l\" lists them",
                           encoding);
    }
    source->raw = bson_malloc(source->available + 1);
    memcpy(source->raw, source->next, source->available);
    source->raw_length = source->available;
    source->available = 0;
    convert_raw(source);
    return true;
}

/* The length of the line end at this offset from `next`. A CRLF may be only half read. */
static size_t line_end_length(source_t *source, size_t offset)
{
    if (source->next[offset] != '\r' || !source_has(source, offset + 2)) {
        return 1;
    }
    return source->next[offset + 1] == '\n' ? 2 : 1;
}

size_t source_line_length(source_t *source)
{
    for (size_t searched = 0; source_has(source, searched + 1); searched = source->available) {
        const char *end = find_line_end(source->next + searched, source->available - searched);
        if (end) {
            const size_t offset = (size_t)(end - source->next);
            return offset + line_end_length(source, offset);
        }
        if (source->available > MAX_RECORD_BYTES) {
            (void)source_fail(
                source, "the line is longer than 32 MB; MongoDB takes documents of up to 16 MB");
            return 0;
        }
    }
    /* The last line may lack a line end. After a failure, though, it may be cut short. */
    return source_has_failed(source) ? 0 : source->available;
}
