/* The shards that a program has made. */
#ifndef APPSHARD_API_INSTANCE_H
#define APPSHARD_API_INSTANCE_H

#include "catalog/router.h"

/* The program's one shard, retained; NULL when it has none or several. */
appshard_t *router_sole(void);

#endif
