/* The routers that the program has made and has not destroyed. */
#ifndef APPSHARD_API_INSTANCE_H
#define APPSHARD_API_INSTANCE_H

#include "catalog/router.h"

/* Returns the program's only router, which the caller releases; NULL if it has none or several. */
appshard_t *router_retain_sole(void);

#endif
