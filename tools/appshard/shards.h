/* The part of a report that tells where collections lie on a sharded cluster. */
#ifndef APPSHARD_TOOLS_SHARDS_H
#define APPSHARD_TOOLS_SHARDS_H

#include <bson/bson.h>

/* Prints that part of a reply of init, status or balance. Off a cluster it prints nothing. */
void print_shards(const bson_t *reply);

#endif
