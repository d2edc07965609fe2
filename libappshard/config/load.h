/* shard.ini, from the disk. */
#ifndef APPSHARD_CONFIG_LOAD_H
#define APPSHARD_CONFIG_LOAD_H

#include "config/config.h"

/* As config_parse(). */
bool config_load(config_t *config, const char *path, bson_error_t *error);

#endif
