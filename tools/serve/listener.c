#include "serve/listener.h"

#include "base/clock.h"
#include "serve/connection.h"
#include "serve/front.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 10000,
    MAX_BEING_REFUSED = 64,
    /* A connection needs its socket, one to MongoDB, and a file of the ledger. */
    FILES_PER_CONNECTION = 3,
    SPARE_FILES = 2 * MAX_BEING_REFUSED,
    STACK_BYTES = 1 << 20,
    ACCEPT_PAUSE_MILLISECONDS = 50,
};

typedef struct client {
    int socket;
    int64_t limit;
    LIST_ENTRY(client) link;
} client_t;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, client) clients;
static _Atomic int64_t being_refused;

/* ---- Listening ---- */

static bool is_left_by_dead_front(const struct sockaddr_un *address)
{
    struct stat status;
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool is_dead = lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
                         connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                         errno == ECONNREFUSED;
    close(probe);
    return is_dead;
}

bool listener_open_socket(const char *path, listener_t *listener)
{
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    const char *name = strncmp(path, "./", 2) == 0 ? path + 2 : path;
    *listener = (listener_t){
        .socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        .path = folder ? bson_strdup_printf("%s/%s", folder, name) : bson_strdup(path)};
    free(folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(listener->path) >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(address.sun_path, listener->path, strlen(listener->path));
    if (is_left_by_dead_front(&address)) {
        (void)unlink(address.sun_path);
    }
    /* The file gets the socket's own mode, so there is no moment in which others may open it. */
    return fchmod(listener->socket, S_IRUSR | S_IWUSR) == 0 &&
           bind(listener->socket, (const struct sockaddr *)&address, sizeof address) == 0 &&
           listen(listener->socket, SOMAXCONN) == 0;
}

bool listener_open_port(uint16_t port, listener_t *listener)
{
    const int on = 1;
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    *listener =
        (listener_t){.socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    const bool ok = setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                    setsockopt(listener->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
                    bind(listener->socket, (const struct sockaddr *)&address, length) == 0 &&
                    listen(listener->socket, SOMAXCONN) == 0 &&
                    getsockname(listener->socket, (struct sockaddr *)&address, &length) == 0;
    listener->port = ntohs(address.sin_port);
    return ok;
}

/* ---- Connections ---- */

int64_t listener_plan_connections(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) {
        return MAX_CONNECTIONS;
    }
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
    const rlim_t usable = BSON_MAX(files.rlim_max, (rlim_t)2 * SPARE_FILES) - SPARE_FILES;
    return (int64_t)BSON_MIN(usable / FILES_PER_CONNECTION, (rlim_t)MAX_CONNECTIONS);
}

static _Atomic int64_t *count_for(const client_t *client)
{
    return client->limit == 0 ? &counters.connections : &being_refused;
}

static void remove_client(client_t *client)
{
    pthread_mutex_lock(&mutex);
    LIST_REMOVE(client, link);
    close(client->socket);
    --*count_for(client);
    bson_free(client);
    pthread_cond_signal(&has_ended);
    pthread_mutex_unlock(&mutex);
}

static void *serve_client(void *argument)
{
    client_t *client = argument;
    connection_serve(client->socket, client->limit);
    remove_client(client);
    return NULL;
}

void listener_accept(const listener_t *listener, int64_t most)
{
    const int socket = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0) {
        clock_sleep_milliseconds(errno == EMFILE || errno == ENFILE ? ACCEPT_PAUSE_MILLISECONDS
                                                                    : 0);
        return;
    }
    const bool is_refused = counters.connections >= most;
    if (is_refused && being_refused >= MAX_BEING_REFUSED) {
        counters.refusals++;
        close(socket);
        return;
    }
    client_t *client = bson_malloc(sizeof *client);
    *client = (client_t){.socket = socket, .limit = is_refused ? most : 0};
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&clients, client, link);
    ++*count_for(client);
    pthread_mutex_unlock(&mutex);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, serve_client, client) != 0) {
        remove_client(client);
    }
    pthread_attr_destroy(&attributes);
}

void listener_close(listener_t *listener)
{
    if (listener->path) {
        (void)unlink(listener->path);
    }
    close(listener->socket);
    bson_free(listener->path);
    pthread_mutex_lock(&mutex);
    connections_stop();
    for (const client_t *client = LIST_FIRST(&clients); client; client = LIST_NEXT(client, link)) {
        (void)shutdown(client->socket, SHUT_RD);
    }
    while (!LIST_EMPTY(&clients)) {
        pthread_cond_wait(&has_ended, &mutex);
    }
    pthread_mutex_unlock(&mutex);
}
