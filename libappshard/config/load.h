/* Loads shard.ini from the disk. */
#ifndef APPSHARD_CONFIG_LOAD_H
#define APPSHARD_CONFIG_LOAD_H

#include "config/config.h"

/* Reads the file and gives it to config_parse(), whose contract applies. */
bool config_load(config_t *config, const char *path, bson_error_t *error);

#endif
