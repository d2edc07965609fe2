/* A change stream on a logical collection is one on its database, narrowed to the table's physical
 * collections. A stream on a database or a deployment hides all of a layout but its log. Either
 * shows logical names. */
#ifndef APPSHARD_READ_CHANGE_STREAM_H
#define APPSHARD_READ_CHANGE_STREAM_H

#include "config/config.h"
#include "server/status.h"

typedef struct {
    /* The collection to open the stream on, or "" for the call's database or the deployment. */
    const char *collection;
    const bson_t *stages; /* All that follows `$changeStream`: the library's, then the caller's. */
} change_stream_t;

bool pipeline_is_change_stream(const bson_t *pipeline);
/* Whether a stream on this whole database would show physical names. A stream on "admin" is one on
 * the deployment. */
bool change_stream_has_layouts(const config_t *config, const char *database);

/* The call is on a logical collection, or on a database that change_stream_has_layouts(). */
MUST_CHECK status_t change_stream_plan(call_t *call, const bson_t *callers_stages,
                                       change_stream_t *stream);

#endif
