/* Reads a server's CPU time and its storage engine's byte counts. */
#include "usage.h"

#include "terminal/report.h"

bool usage_read(mongoc_client_t *client, usage_t *usage, bson_error_t *error)
{
    bson_t *command = BCON_NEW("serverStatus", BCON_INT32(1));
    bson_t status;
    const bool ok = mongoc_client_command_simple(client, "admin", command, NULL, &status, error);
    const int64_t microseconds = report_int(&status, "extra_info.user_time_us") +
                                 report_int(&status, "extra_info.system_time_us");
    const int64_t written = report_int(&status, "wiredTiger.block-manager.bytes written") +
                            report_int(&status, "wiredTiger.log.log bytes written");
    *usage = (usage_t){.cpu_seconds = (double)microseconds / 1e6, .bytes_written = (double)written};
    bson_destroy(&status);
    bson_destroy(command);
    return ok;
}

usage_t usage_between(usage_t before, usage_t after)
{
    return (usage_t){.cpu_seconds = after.cpu_seconds - before.cpu_seconds,
                     .bytes_written = after.bytes_written - before.bytes_written};
}

bool usage_checkpoint(mongoc_client_t *client, bson_error_t *error)
{
    bson_t *command = BCON_NEW("fsync", BCON_INT32(1));
    const bool ok = mongoc_client_command_simple(client, "admin", command, NULL, NULL, error);
    bson_destroy(command);
    return ok;
}

int64_t usage_cache_share(int64_t clicks)
{
    return BSON_MAX(clicks, MIN_CLICKS_FOR_SHARE) * FULL_CACHE_MEGABYTES / FULL_CLICKS;
}

bool usage_set_cache(mongoc_client_t *client, int64_t megabytes, bson_error_t *error)
{
    char setting[48];
    bson_snprintf(setting, sizeof setting, "cache_size=%" PRId64 "M", megabytes);
    bson_t *command = BCON_NEW("setParameter", BCON_INT32(1), "wiredTigerEngineRuntimeConfig",
                               BCON_UTF8(setting));
    const bool ok = mongoc_client_command_simple(client, "admin", command, NULL, NULL, error);
    bson_destroy(command);
    return ok;
}
