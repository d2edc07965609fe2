/* The routers that the program has made and has not destroyed. */
#ifndef APPSHARD_API_INSTANCE_H
#define APPSHARD_API_INSTANCE_H

#include "catalog/router.h"

/* Returns the program's only router, which the caller releases; NULL if it has none or several. */
appshard_t *router_retain_sole(void);
void add_to_live_routers(appshard_t *router);
/* Returns NULL for a variable that is unset or empty. */
const char *environment_value(const char *name);

#endif
