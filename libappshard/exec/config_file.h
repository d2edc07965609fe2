/* shard.ini, from the disk. */
#ifndef APPSHARD_EXEC_CONFIG_FILE_H
#define APPSHARD_EXEC_CONFIG_FILE_H

#include "layout/config.h"

/* As config_parse(). */
bool config_load(config_t *config, const char *path, bson_error_t *error);

#endif
