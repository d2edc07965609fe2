/* The front's counters and the library's, in Prometheus's text format. They are served over HTTP
 * where the front listens, since no message of MongoDB's can start as such a request does. */
#ifndef APPSHARD_SERVE_METRICS_H
#define APPSHARD_SERVE_METRICS_H

#include "base/doc.h"

bool metrics_is_request(const uint8_t *start);
/* Returns the whole HTTP response to the head of a request. */
const char *metrics_respond(arena_t *arena, const char *head);

#endif
