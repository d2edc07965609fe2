#include "base/error.h"

/* A long message is cut at a byte, and half a character would make a reply invalid. */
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

/* A URI may have been given where something else was due, and be quoted back with its password. */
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
