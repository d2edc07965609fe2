/* Makes a client pool with timeouts that suit a command, and filters the log. */
#include "terminal/connect.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    SELECTION_TIMEOUT_MILLISECONDS = 5000,
    ELECTION_TIMEOUT_MILLISECONDS = 30000,
    /* An index build or a migration may take longer than the driver's default of five minutes. */
    SOCKET_TIMEOUT_MILLISECONDS = 86400000,
};

static void print_log(mongoc_log_level_t level, const char *domain, const char *message,
                      void *context)
{
    (void)context;
    const bool ours = strcmp(domain, "appshard") == 0;
    /* The driver quotes parts of a bad URI, which may hold a password. So its warnings are dropped,
     * and so is any error in which a URI's scheme appears. */
    const bool may_quote_uri = strstr(message, "mongodb") != NULL;
    if (ours || (level <= MONGOC_LOG_LEVEL_CRITICAL && !may_quote_uri)) {
        fprintf(stderr, "appshard: %s\n", message);
    }
}

void log_to_standard_error(void)
{
    mongoc_log_set_handler(print_log, NULL);
}

static void set_default_option(mongoc_uri_t *uri, const char *option, int32_t value)
{
    if (mongoc_uri_get_option_as_int32(uri, option, 0) == 0) {
        mongoc_uri_set_option_as_int32(uri, option, value);
    }
}

/* The driver's errors are not asked for, since they may quote the URI. */
static mongoc_client_pool_t *new_pool(const char *uri, const char *program,
                                      int32_t selection_timeout)
{
    mongoc_uri_t *parsed = mongoc_uri_new_with_error(uri, NULL);
    if (!parsed) {
        return NULL;
    }
    set_default_option(parsed, MONGOC_URI_SERVERSELECTIONTIMEOUTMS, selection_timeout);
    set_default_option(parsed, MONGOC_URI_SOCKETTIMEOUTMS, SOCKET_TIMEOUT_MILLISECONDS);
    if (!mongoc_uri_get_appname(parsed)) {
        mongoc_uri_set_appname(parsed, program);
    }
    mongoc_client_pool_t *pool = mongoc_client_pool_new_with_error(parsed, NULL);
    mongoc_uri_destroy(parsed);
    return pool;
}

static mongoc_client_pool_t *connect_within(const char *uri, const char *program,
                                            int32_t selection_timeout, bson_error_t *error)
{
    if (!uri) {
        bson_set_error(
            error, APPSHARD_ERROR_DOMAIN, APPSHARD_ERROR_CONFIG,
            "appshard: no server is given; set uri under [client], APPSHARD_URI or --uri");
        return NULL;
    }
    mongoc_client_pool_t *pool = new_pool(uri, program, selection_timeout);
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

mongoc_client_pool_t *connect_pool(const char *uri, const char *program, bson_error_t *error)
{
    return connect_within(uri, program, SELECTION_TIMEOUT_MILLISECONDS, error);
}

mongoc_client_pool_t *connect_service_pool(const char *uri, const char *program,
                                           bson_error_t *error)
{
    mongoc_client_pool_t *pool = connect_within(uri, program, ELECTION_TIMEOUT_MILLISECONDS, error);
    if (pool) {
        mongoc_client_pool_max_size(pool, INT32_MAX);
    }
    return pool;
}

void remove_driver_counters(void)
{
    char counters[32];
    bson_snprintf(counters, sizeof counters, "/mongoc-%d", (int)getpid());
    (void)shm_unlink(counters);
}

/* The driver and its libraries must not be torn down under its threads. Its clean-up would also
 * have removed the file in which it keeps its counters. */
void exit_beside_driver(int code)
{
    remove_driver_counters();
    fflush(NULL);
    quick_exit(code);
}
