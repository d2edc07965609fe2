/* What init, status and balance print of a cluster; nothing off one. */
#ifndef APPSHARD_TOOL_SHARDS_H
#define APPSHARD_TOOL_SHARDS_H

#include <bson/bson.h>

void print_shards(const bson_t *reply);

#endif
