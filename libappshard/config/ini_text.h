/* Turns the bytes of a configuration file into UTF-8 with "\n" line ends, however it was saved. */
#ifndef APPSHARD_CONFIG_INI_TEXT_H
#define APPSHARD_CONFIG_INI_TEXT_H

#include "base/arena.h"

/* Returns text that the arena owns, or NULL with an error. `path` is for messages. */
char *ini_text_decode(arena_t *arena, const char *path, const uint8_t *bytes, size_t length,
                      bson_error_t *error);

#endif
