#include "input/source.h"

#include <errno.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 16, MAX_GROWTH = 4 };

source_t source_new(FILE *file)
{
    char *buffer = bson_malloc(CHUNK_BYTES);
    return (source_t){
        .file = file, .buffer = buffer, .capacity = CHUNK_BYTES, .next = buffer, .line = 1};
}

void source_free(source_t *source)
{
    if (source->converts) {
        iconv_close(source->converter);
    }
    bson_free(source->raw);
    bson_free(source->buffer);
}

bool source_fail(source_t *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    if (source->error.domain == 0) {
        bson_set_error(&source->error, BSON_ERROR_READER, 0, "%s", message);
    }
    bson_free(message);
    source->ended = true;
    return false;
}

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

/* From a pipe it takes what is there, so that a slow stream's documents do not wait for a chunk. */
static size_t read_chunk(source_t *source, char *to)
{
    const ssize_t count = fileno(source->file) >= 0
                              ? read(fileno(source->file), to, CHUNK_BYTES)
                              : (ssize_t)fread(to, 1, CHUNK_BYTES, source->file);
    if (count < 0) {
        return source_fail(source, "cannot be read: %s", strerror(errno));
    }
    source->ended = count == 0;
    source->bytes_read += count;
    return (size_t)count;
}

static void convert_raw(source_t *source)
{
    size_t room = source->raw_length * MAX_GROWTH;
    char *const start = make_room(source, room);
    char *to = start;
    char *from = source->raw;
    const bool failed =
        source->raw_length > 0 &&
        iconv(source->converter, &from, &source->raw_length, &to, &room) == (size_t)-1;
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
            source->available += read_chunk(source, make_room(source, CHUNK_BYTES));
        }
    }
    return source->available >= count;
}

static const char *find_line_end(const char *text, size_t length)
{
    const char *feed = memchr(text, '\n', length);
    const char *carriage_return = memchr(text, '\r', feed ? (size_t)(feed - text) : length);
    return carriage_return ? carriage_return : feed;
}

void source_take(source_t *source, size_t count)
{
    const char *const end = source->next + count;
    for (const char *at = source->next; (at = find_line_end(at, (size_t)(end - at))); at++) {
        const bool after_return = at == source->next ? source->after_return : at[-1] == '\r';
        source->line += *at == '\n' && after_return ? 0 : 1;
    }
    source->after_return = count > 0 ? end[-1] == '\r' : source->after_return;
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
    source->raw = memcpy(bson_malloc(source->available + 1), source->next, source->available);
    source->raw_length = source->available;
    source->available = 0;
    convert_raw(source);
    return true;
}

size_t source_line_length(source_t *source)
{
    for (size_t searched = 0; source_has(source, searched + 1); searched = source->available) {
        const char *end = find_line_end(source->next + searched, source->available - searched);
        if (end) {
            const size_t length = (size_t)(end - source->next) + 1;
            return length +
                   (*end == '\r' && source_has(source, length + 1) && source->next[length] == '\n'
                        ? 1
                        : 0);
        }
        if (source->available > MAX_RECORD_BYTES) {
            return source_fail(
                source, "the line is longer than 32 MB; MongoDB takes documents of up to 16 MB");
        }
    }
    return source->error.domain == 0 ? source->available : 0;
}
