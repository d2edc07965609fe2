#include "base/encoding.h"

#include <string.h>

const char *encoding_by_first_bytes(const char *bytes, size_t length)
{
    if (length >= 4 && memcmp(bytes, "\xFF\xFE\0\0", 4) == 0) {
        return "UTF-32";
    }
    if ((length >= 2 && memcmp(bytes, "\xFF\xFE", 2) == 0) ||
        (length >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3])) {
        return "UTF-16LE";
    }
    if ((length >= 2 && memcmp(bytes, "\xFE\xFF", 2) == 0) ||
        (length >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])) {
        return "UTF-16BE";
    }
    return NULL;
}
