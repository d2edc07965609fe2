/* Fuzzes the front's reader of messages. What it accepts must be safe to walk. */
#include "serve/wire.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    arena_t arena = {0};
    request_t request;
    if (!wire_parse(&arena, data, size, &request)) {
        if (doc_deeper_than(request.body, WIRE_MAX_DEPTH + 2) || doc_has(request.body, "$db") ||
            strcmp(request.name, doc_first_key(request.body)) != 0 ||
            strlen(request.database) > size) {
            abort();
        }
        (void)doc_mentions(request.body, NAMES("$out"));
    }
    uint8_t prefix[WIRE_MAX_REPLY_PREFIX_BYTES];
    (void)wire_reply_prefix(&request, arena_doc(&arena), prefix);
    arena_free(&arena);
    return 0;
}
