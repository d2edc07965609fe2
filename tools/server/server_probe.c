/* A small client for the server scripts, so that they need no MongoDB shell. It connects only to
 * the loopback address.
 *
 *   server-probe free-port               prints a port that nothing listens on
 *   server-probe wait PORT PID           waits until that process answers there
 *   server-probe initiate NAME PORT...   makes a replica set, and waits until it has a primary
 *   server-probe run PORT DATABASE JSON  runs a command, and prints the reply
 *
 * $PROBE_USER is NAME:PASSWORD, and $PROBE_OPTIONS has more options for the URI. */
#include <arpa/inet.h>
#include <mongoc/mongoc.h>
#include <signal.h>
#include <unistd.h>

enum { WAIT_TIMEOUT_SECONDS = 120, POLL_MICROSECONDS = 50000, SERVER_ALREADY_INITIALIZED = 23 };

/* Binding to port 0 makes the kernel choose a free port, which this writes into `address`. */
static bool bind_to_free_port(int listener, struct sockaddr_in *address)
{
    socklen_t length = sizeof *address;
    if (bind(listener, (struct sockaddr *)address, length) != 0) {
        return false;
    }
    return getsockname(listener, (struct sockaddr *)address, &length) == 0;
}

static bool print_free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const bool bound = listener >= 0 && bind_to_free_port(listener, &address);
    printf("%d\n", ntohs(address.sin_port));
    const bool closed = close(listener) == 0;
    return bound && closed;
}

/* Runs a command on a connection of its own. `reply` is initialised also on failure. */
static bool run_command(const char *port, const char *database, const bson_t *command,
                        bson_t *reply, bson_error_t *error)
{
    const char *user = getenv("PROBE_USER");
    const char *options = getenv("PROBE_OPTIONS");
    char *uri = bson_strdup_printf(
        "mongodb://%s%s127.0.0.1:%s/?directConnection=true&connectTimeoutMS=2000%s%s",
        user ? user : "", user ? "@" : "", port, options ? "&" : "", options ? options : "");
    mongoc_client_t *client = mongoc_client_new(uri);
    bson_free(uri);
    if (!client) {
        bson_init(reply);
        bson_set_error(error, MONGOC_ERROR_CLIENT, 0, "\"%s\" is no port", port);
        return false;
    }
    const bool ok = mongoc_client_command_simple(client, database, command, NULL, reply, error);
    mongoc_client_destroy(client);
    return ok;
}

/* Runs {<name>: 1}, and returns a field of its reply as a number; or 0 on any failure. */
static int64_t ask_for_number(const char *port, const char *name, const char *field)
{
    bson_t *command = BCON_NEW(BCON_UTF8(name), BCON_INT32(1));
    bson_t reply;
    bson_error_t error;
    const bool answered = run_command(port, "admin", command, &reply, &error);
    bson_iter_t iter;
    int64_t value = 0;
    if (answered && bson_iter_init_find(&iter, &reply, field)) {
        value = bson_iter_as_int64(&iter);
    }
    bson_destroy(&reply);
    bson_destroy(command);
    return value;
}

/* Another server may have taken the port, so the answer must come from this process. A secured
 * server tells its process id only after a login. It is the one that has $PROBE_OPTIONS, and its
 * certificate sets it apart, so there any answer will do. */
static bool process_answers(const char *port, pid_t pid)
{
    if (getenv("PROBE_OPTIONS")) {
        return ask_for_number(port, "hello", "ok") != 0;
    }
    return ask_for_number(port, "serverStatus", "pid") == pid;
}

/* Gives up early if the process has ended. */
static bool wait_for_server(const char *port, pid_t pid)
{
    const time_t start = time(NULL);
    while (time(NULL) - start < WAIT_TIMEOUT_SECONDS && kill(pid, 0) == 0) {
        if (process_answers(port, pid)) {
            return true;
        }
        usleep(POLL_MICROSECONDS);
    }
    return false;
}

static bool wait_for_primary(char *const *ports, int count)
{
    const time_t start = time(NULL);
    while (time(NULL) - start < WAIT_TIMEOUT_SECONDS) {
        for (int i = 0; i < count; i++) {
            if (ask_for_number(ports[i], "hello", "isWritablePrimary")) {
                return true;
            }
        }
        usleep(POLL_MICROSECONDS);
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
    bson_t *command = BCON_NEW("replSetInitiate", "{", "_id", BCON_UTF8(name), "members",
                               BCON_ARRAY(&members), "}");
    bson_t reply;
    bson_error_t error;
    const bool initiated = run_command(ports[0], "admin", command, &reply, &error);
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(&members);
    if (!initiated && error.code != SERVER_ALREADY_INITIALIZED) {
        fprintf(stderr, "server-probe: %s\n", error.message);
        return false;
    }
    if (!wait_for_primary(ports, count)) {
        fputs("server-probe: no primary was elected\n", stderr);
        return false;
    }
    return true;
}

static bool print_json(const bson_t *reply)
{
    char *text = bson_as_relaxed_extended_json(reply, NULL);
    if (!text) {
        fputs("server-probe: the reply is not valid UTF-8, so it has no JSON form\n", stderr);
        return false;
    }
    printf("%s\n", text);
    bson_free(text);
    return true;
}

static bool print_reply(const char *port, const char *database, const char *json)
{
    bson_error_t error;
    bson_t *command = bson_new_from_json((const uint8_t *)json, -1, &error);
    if (!command) {
        fprintf(stderr, "%s\n", error.message);
        return false;
    }
    bson_t reply;
    bool ok = run_command(port, database, command, &reply, &error);
    if (ok) {
        ok = print_json(&reply);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    bson_destroy(&reply);
    bson_destroy(command);
    return ok;
}

int main(int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";
    bool ok = false;
    mongoc_init();
    mongoc_log_set_handler(NULL, NULL);
    if (strcmp(verb, "free-port") == 0) {
        ok = print_free_port();
    } else if (strcmp(verb, "wait") == 0 && argc == 4) {
        ok = wait_for_server(argv[2], (pid_t)strtol(argv[3], NULL, 10));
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
