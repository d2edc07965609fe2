#include "terminal/connect.h"

enum { SELECTION_MILLISECONDS = 5000, REPLY_MILLISECONDS = 86400000 };

static void print_log(mongoc_log_level_t level, const char *domain, const char *message,
                      void *context)
{
    (void)context;
    const bool ours = strcmp(domain, "appshard") == 0;
    /* The driver's warnings about a URI quote parts of it. */
    if (ours || (level <= MONGOC_LOG_LEVEL_CRITICAL && !strstr(message, "mongodb"))) {
        fprintf(stderr, "appshard: %s\n", message);
    }
}

void log_to_standard_error(void)
{
    mongoc_log_set_handler(print_log, NULL);
}

mongoc_client_pool_t *connect_pool(const char *uri, const char *program, bson_error_t *error)
{
    if (!uri) {
        bson_set_error(
            error, APPSHARD_ERROR_DOMAIN, APPSHARD_ERROR_CONFIG,
            "appshard: no server is given; set uri under [client], APPSHARD_URI or --uri");
        return NULL;
    }
    mongoc_uri_t *parsed = mongoc_uri_new_with_error(uri, NULL);
    mongoc_client_pool_t *pool = NULL;
    if (parsed) {
        if (mongoc_uri_get_option_as_int32(parsed, MONGOC_URI_SERVERSELECTIONTIMEOUTMS, 0) == 0) {
            mongoc_uri_set_option_as_int32(parsed, MONGOC_URI_SERVERSELECTIONTIMEOUTMS,
                                           SELECTION_MILLISECONDS);
        }
        /* An index build or a migration may take longer than the driver's five minutes. */
        if (mongoc_uri_get_option_as_int32(parsed, MONGOC_URI_SOCKETTIMEOUTMS, 0) == 0) {
            mongoc_uri_set_option_as_int32(parsed, MONGOC_URI_SOCKETTIMEOUTMS, REPLY_MILLISECONDS);
        }
        if (!mongoc_uri_get_appname(parsed)) {
            mongoc_uri_set_appname(parsed, program);
        }
        pool = mongoc_client_pool_new_with_error(parsed, NULL);
    }
    mongoc_uri_destroy(parsed);
    if (!pool) {
        bson_set_error(
            error, APPSHARD_ERROR_DOMAIN, APPSHARD_ERROR_CONFIG,
            "appshard: the URI is not valid; write mongodb://USER:PASSWORD@HOST:PORT/?OPTIONS, "
            "with any of @ : / %% in the password percent-encoded");
        return NULL;
    }
    mongoc_client_pool_set_error_api(pool, MONGOC_ERROR_API_VERSION_2);
    return pool;
}
