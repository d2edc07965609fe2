/* A driver's message may hold three times as much as a command that libmongoc sends. So a large
 * write on a collection that is not listed goes in parts. The library divides the others itself. */
#ifndef APPSHARD_SERVE_BATCHES_H
#define APPSHARD_SERVE_BATCHES_H

#include "base/doc.h"

typedef const bson_t *(*send_fn)(void *context, const bson_t *command);

/* Returns the reply that the whole command would have got. Any but a write is sent as it is. */
const bson_t *batches_send(arena_t *arena, const bson_t *command, bool stops_at_error, send_fn send,
                           void *context);

#endif
