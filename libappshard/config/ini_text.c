/* Undoes what editors and web pages do to a text file. */
#include "config/ini_text.h"

#include "base/encoding.h"
#include "base/error.h"

#include <iconv.h>

/* Changes `length` from that of the input to that of the result. Returns NULL for bad input. */
static char *to_utf8(arena_t *arena, const char *encoding, const uint8_t *bytes, size_t *length)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return NULL;
    }
    size_t room = *length * 2;
    char *text = arena_alloc(arena, room + 1);
    char *from = (char *)bytes;
    char *to = text;
    const bool whole = iconv(converter, &from, length, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *length = (size_t)(to - text);
    return whole ? text : NULL;
}

static void unify_white_space(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (*from == '\r') {
            *to++ = '\n';
            if (from[1] == '\n') {
                from++;
            }
        } else if (strncmp(from, "\xC2\xA0", 2) == 0) {
            *to++ = ' '; /* A no-break space comes with text from a web page. */
            from++;
        } else if (strncmp(from, "\xEF\xBB\xBF", 3) == 0) {
            from += 2; /* Joined files can have a byte-order mark in the middle. */
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
}

char *ini_text_decode(arena_t *arena, const char *path, const uint8_t *bytes, size_t length,
                      bson_error_t *error)
{
    const char *encoding = encoding_by_first_bytes((const char *)bytes, length);
    char *text;
    if (encoding) {
        text = to_utf8(arena, encoding, bytes, &length);
    } else {
        text = arena_strndup(arena, (const char *)bytes, length);
    }
    if (!text || strlen(text) != length) {
        error_set(error, APPSHARD_ERROR_CONFIG,
                  "%s is not text in UTF-8 or UTF-16; save it as UTF-8", path);
        return NULL;
    }
    unify_white_space(text);
    return text;
}
