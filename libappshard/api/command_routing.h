/* Which raw commands the library must run itself. Nothing here does I/O. */
#ifndef APPSHARD_API_COMMAND_ROUTING_H
#define APPSHARD_API_COMMAND_ROUTING_H

#include "base/arena.h"

#include <appshard.h>

/* Whether the command concerns a logical collection, or would write to a reserved name. Any other
 * goes to the driver as it is. */
bool command_is_routed(const appshard_t *router, const char *database, const bson_t *command);

/* Returns the name of the collection that the command is on, or NULL if it is on none. */
const char *command_collection(const bson_t *command);

/* Returns a logical collection that the command names in another role, such as the source of a view
 * or an output; or NULL. It does not look into a pipeline. */
const char *command_other_reference(arena_t *arena, const appshard_t *router, const char *database,
                                    const bson_t *command);

/* Returns a name that the command would write to, and that config_reserves(); or NULL. It does not
 * look into a pipeline. */
const char *command_reserved_output(arena_t *arena, const appshard_t *router, const char *database,
                                    const bson_t *command);

#endif
