/* Tells a text file's encoding. The library and the command share it. */
#ifndef APPSHARD_BASE_ENCODING_H
#define APPSHARD_BASE_ENCODING_H

#include <stddef.h>

/* Returns the encoding's name for iconv, by a byte order mark or by the NUL bytes of two ASCII
 * characters in UTF-16. Returns NULL for anything else, which is taken as UTF-8. */
const char *encoding_by_first_bytes(const char *bytes, size_t length);

#endif
