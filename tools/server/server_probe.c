/* What the server scripts need of a client, so that they need no MongoDB shell. Loopback only.
 *
 *   server-probe free-port
 *   server-probe wait PORT PID           until that process answers there
 *   server-probe initiate NAME PORT...   a replica set, until the first port is its primary
 *   server-probe run PORT DATABASE JSON  prints the reply
 *
 * $PROBE_USER is NAME:PASSWORD, and $PROBE_OPTIONS has more options for the URI.
 */
#include <arpa/inet.h>
#include <mongoc/mongoc.h>
#include <signal.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120, POLL_MICROSECONDS = 50000, ALREADY_INITIALIZED = 23 };

static bool print_free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const bool ok = listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0 &&
                    getsockname(listener, (struct sockaddr *)&address, &length) == 0;
    printf("%d\n", ntohs(address.sin_port));
    return close(listener) == 0 && ok;
}

static bool run(const char *port, const char *database, bson_t *command, bson_t *reply,
                bson_error_t *error)
{
    const char *user = getenv("PROBE_USER");
    const char *options = getenv("PROBE_OPTIONS");
    char *uri = bson_strdup_printf(
        "mongodb://%s%s127.0.0.1:%s/?directConnection=true&connectTimeoutMS=2000%s%s",
        user ? user : "", user ? "@" : "", port, options ? "&" : "", options ? options : "");
    mongoc_client_t *client = mongoc_client_new(uri);
    const bool ok =
        client && mongoc_client_command_simple(client, database, command, NULL, reply, error);
    if (!client) {
        bson_init(reply);
        bson_set_error(error, MONGOC_ERROR_CLIENT, 0, "\"%s\" is no port", port);
    }
    mongoc_client_destroy(client);
    bson_destroy(command);
    bson_free(uri);
    return ok;
}

static int64_t ask(const char *port, const char *command, const char *field)
{
    bson_t reply;
    bson_error_t error;
    bson_iter_t iter;
    const bool answered =
        run(port, "admin", BCON_NEW(BCON_UTF8(command), BCON_INT32(1)), &reply, &error) &&
        bson_iter_init_find(&iter, &reply, field);
    const int64_t value = answered ? bson_iter_as_int64(&iter) : 0;
    bson_destroy(&reply);
    return value;
}

/* Another server may have the port already, and must not be taken for ours. */
static bool wait_for(const char *port, pid_t pid)
{
    for (const time_t start = time(NULL);
         time(NULL) - start < PATIENCE_SECONDS && kill(pid, 0) == 0; usleep(POLL_MICROSECONDS)) {
        /* With passwords it tells no process id, and its own certificate tells it apart. */
        if (getenv("PROBE_OPTIONS") ? ask(port, "hello", "ok")
                                    : ask(port, "serverStatus", "pid") == pid) {
            return true;
        }
    }
    return false;
}

static bool initiate(const char *name, char *const *ports, int count)
{
    bson_t members = BSON_INITIALIZER;
    for (int i = 0; i < count; i++) {
        char key[16];
        char *host = bson_strdup_printf("127.0.0.1:%s", ports[i]);
        bson_snprintf(key, sizeof key, "%d", i);
        BCON_APPEND(&members, BCON_UTF8(key), "{", "_id", BCON_INT32(i), "host", BCON_UTF8(host),
                    "}");
        bson_free(host);
    }
    bson_t reply;
    bson_error_t error;
    const bool ok = run(ports[0], "admin",
                        BCON_NEW("replSetInitiate", "{", "_id", BCON_UTF8(name), "members",
                                 BCON_ARRAY(&members), "}"),
                        &reply, &error) ||
                    error.code == ALREADY_INITIALIZED;
    bson_destroy(&reply);
    bson_destroy(&members);
    for (const time_t start = time(NULL); ok && time(NULL) - start < PATIENCE_SECONDS;
         usleep(POLL_MICROSECONDS)) {
        if (ask(ports[0], "hello", "isWritablePrimary")) {
            return true;
        }
    }
    fprintf(stderr, "server-probe: %s\n", ok ? "no primary was elected" : error.message);
    return false;
}

static bool print_reply(const char *port, const char *database, const char *json)
{
    bson_error_t error;
    bson_t *command = bson_new_from_json((const uint8_t *)json, -1, &error);
    bson_t reply = BSON_INITIALIZER;
    const bool ok = command && run(port, database, command, &reply, &error);
    char *text = bson_as_relaxed_extended_json(&reply, NULL);
    fprintf(ok ? stdout : stderr, "%s\n", ok ? text : error.message);
    bson_free(text);
    bson_destroy(&reply);
    return ok;
}

static void ignore_log(mongoc_log_level_t level, const char *domain, const char *message,
                       void *context)
{
    (void)level;
    (void)domain;
    (void)message;
    (void)context;
}

int main(int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";
    bool ok = false;
    mongoc_init();
    mongoc_log_set_handler(ignore_log, NULL);
    if (strcmp(verb, "free-port") == 0) {
        ok = print_free_port();
    } else if (strcmp(verb, "wait") == 0 && argc == 4) {
        ok = wait_for(argv[2], (pid_t)strtol(argv[3], NULL, 10));
    } else if (strcmp(verb, "initiate") == 0 && argc >= 4) {
        ok = initiate(argv[2], argv + 3, argc - 3);
    } else if (strcmp(verb, "run") == 0 && argc == 5) {
        ok = print_reply(argv[2], argv[3], argv[4]);
    } else {
        fputs("Usage: server-probe free-port | wait PORT PID | initiate NAME PORT... | run PORT "
              "DATABASE JSON\n",
              stderr);
    }
    mongoc_cleanup();
    return ok ? 0 : 1;
}
