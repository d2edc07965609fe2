/* A change stream on a logical collection is one on its database, narrowed to the log. A stream on
 * a database or a deployment hides all of a layout but its log. Either shows logical names.
 *
 * The guarantee: a stream shows each change once, across any number of switches.
 *
 * It keeps no state, and judges each event by itself. A migration copies into staged names, and a
 * fence stops writes to the names that it retires. So whatever is written under a log's name, of
 * any generation, is a program's change. The exception is a job's move within the log, which is
 * known by its session. The renames and drops of physical collections say nothing, so the end of a
 * logical collection is announced by a document of its own. */
#ifndef APPSHARD_READ_CHANGE_STREAM_H
#define APPSHARD_READ_CHANGE_STREAM_H

#include "config/config.h"
#include "server/status.h"

typedef struct {
    const bson_t
        *options; /* Those of `$changeStream`, or of a watch function, which include them. */
    const bson_t *stages; /* All that follows `$changeStream`. */
} change_stream_t;

bool pipeline_is_change_stream(const bson_t *pipeline);
/* Whether a stream on this whole database would show physical names. A stream on "admin" is one on
 * the deployment. */
bool change_stream_has_layouts(const config_t *config, const char *database);

/* Turns the caller's stream into the one to open on the call's database, or on the deployment. The
 * call is on a logical collection, or on a database that change_stream_has_layouts(). */
MUST_CHECK status_t change_stream_plan(call_t *call, change_stream_t *stream);

/* Tells every stream that the call's collection has been dropped, or renamed if `to` is not NULL.
 * It does no harm to repeat this. */
MUST_CHECK status_t change_stream_announce_end(call_t *call, const target_t *to);

#endif
