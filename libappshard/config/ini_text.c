/* Undoes what editors and web pages do to a text file. */
#include "config/ini_text.h"

#include "base/error.h"

#include <iconv.h>

/* A configuration starts with a byte-order mark or with an ASCII character, and in UTF-16 either
 * one shows the byte order. Returns the encoding's name for iconv, or NULL if it is not UTF-16. */
static const char *detect_utf16(const uint8_t *bytes, size_t length)
{
    if (length < 2) {
        return NULL;
    }
    if ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] != 0 && bytes[1] == 0)) {
        return "UTF-16LE";
    }
    if ((bytes[0] == 0xFE && bytes[1] == 0xFF) || (bytes[0] == 0 && bytes[1] != 0)) {
        return "UTF-16BE";
    }
    return NULL;
}

/* Changes `length` from that of the input to that of the result. Returns NULL for bad input. */
static char *from_utf16(arena_t *arena, const char *encoding, const uint8_t *bytes, size_t *length)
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
    const char *encoding = detect_utf16(bytes, length);
    char *text;
    if (encoding) {
        text = from_utf16(arena, encoding, bytes, &length);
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
