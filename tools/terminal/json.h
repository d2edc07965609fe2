/* Prints documents as JSON. */
#ifndef APPSHARD_TOOLS_JSON_H
#define APPSHARD_TOOLS_JSON_H

#include <bson/bson.h>

/* Each prints one line to standard output. If the document is not valid UTF-8, it prints nothing
 * and returns false. */

/* Relaxed Extended JSON, in which a double has the fewest digits that read back as its value. */
bool json_print_relaxed(const bson_t *doc);
/* Canonical Extended JSON, which keeps every type. */
bool json_print_canonical(const bson_t *doc);

#endif
