/* Formats an error message, and makes it safe to print and to put into a reply. */
#include "base/error.h"

/* libbson cuts a long message at a byte, which may be inside a UTF-8 character. Half a character
 * would make a reply invalid, so a full message loses the non-ASCII bytes at its end. */
static void drop_cut_character(char *message)
{
    size_t length = strlen(message);
    if (length < BSON_ERROR_BUFFER_SIZE - 2) {
        return;
    }
    while (length > 0 && (uint8_t)message[length - 1] >= 0x80) {
        length--;
    }
    message[length] = '\0';
}

/* Messages quote bad input, and a user may have put a URI where something else was due. A URI with
 * a colon after its scheme may hold a password, so only its scheme is kept. */
static void hide_uris(char *message)
{
    for (char *rest = strstr(message, "://"); rest; rest = strstr(rest, "://")) {
        rest += strlen("://");
        const size_t length = strcspn(rest, " \"");
        if (memchr(rest, ':', length)) {
            memmove(rest, rest + length, strlen(rest + length) + 1);
        }
    }
}

void error_set(bson_error_t *error, appshard_error_code_t code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    if (error) {
        hide_uris(message);
        bson_set_error(error, APPSHARD_ERROR_DOMAIN, (uint32_t)code, ERROR_PREFIX "%s", message);
        drop_cut_character(error->message);
    }
    bson_free(message);
}
