/* appshard serve: starts the front, and acts on signals. tools/serve/front.h tells how it works. */
#include "appshard/cli.h"

#include "api/preload_support.h"
#include "serve/held.h"
#include "serve/ledger.h"
#include "serve/listener.h"
#include "serve/login.h"
#include "serve/upstream.h"
#include "terminal/connect.h"

#include <ctype.h>
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define DEFAULT_SOCKET "./appshard.sock"

enum { SWEEP_SECONDS = 30, MAX_HEAPS = 4, MAX_PORT = 65535 };

static exit_code_t listen_as_told(cli_t *cli, listener_t *listener)
{
    const char *port = cli->options[OPTION_PORT];
    const char *path = cli->options[OPTION_SOCKET] ? cli->options[OPTION_SOCKET] : DEFAULT_SOCKET;
    if (port ? listener_open_port((uint16_t)strtoul(port, NULL, 10), listener)
             : listener_open_socket(path, listener)) {
        return EXIT_OK;
    }
    const exit_code_t code =
        cli_fail(cli, EXIT_REFUSED, "cannot listen on %s%s: %s", port ? "port " : "",
                 port ? port : listener->path, strerror(errno));
    bson_free(listener->path);
    return code;
}

static exit_code_t check_options(cli_t *cli)
{
    const char *port = cli->options[OPTION_PORT];
    const char *path = cli->options[OPTION_SOCKET];
    if (port && path) {
        return cli_fail(cli, EXIT_USAGE, "give either --socket or --port");
    }
    if (port && (port[0] == '\0' || port[strspn(port, "0123456789")] != '\0' ||
                 strtoull(port, NULL, 10) > MAX_PORT)) {
        return cli_fail(cli, EXIT_USAGE,
                        "--port takes a number from 0 to 65535; the front has no TLS, and so "
                        "listens only on 127.0.0.1");
    }
    const char *ending = path ? strrchr(path, '.') : ".sock";
    if (!ending || strcmp(ending, ".sock") != 0) {
        return cli_fail(cli, EXIT_USAGE,
                        "the path of --socket must end in .sock, by which drivers know one");
    }
    return EXIT_OK;
}

static void print_uri(const listener_t *listener)
{
    if (!listener->path) {
        printf("mongodb://127.0.0.1:%u\n", listener->port);
    } else {
        fputs("mongodb://", stdout);
        for (const char *at = listener->path; *at; at++) {
            printf(isalnum((unsigned char)*at) || strchr("._-", *at) ? "%c" : "%%%02X",
                   (unsigned char)*at);
        }
        putchar('\n');
    }
    fflush(stdout);
}

static void reload(cli_t *cli)
{
    bson_error_t error;
    appshard_t *router = appshard_new(cli->options[OPTION_CONFIG], &error);
    if (!router) {
        counters.failed_reloads++;
        cli_notice(cli, "the earlier configuration stays in use: %s", error_text(&error));
        return;
    }
    cli_notice(cli, "%s has been read again", appshard_get_path(router));
    appshard_preload_use_pool(router, cli->pool);
    routing_replace(router);
}

/* Every thread has these signals blocked, since they are blocked before the first one starts. */
static int catch_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* A sweep talks to MongoDB, and must not keep new connections waiting. */
static void *sweep_until_closed(void *pipe_end)
{
    while (poll(&(struct pollfd){.fd = *(const int *)pipe_end, .events = POLLIN}, 1,
                SWEEP_SECONDS * 1000) <= 0) {
        held_sweep(false);
        ledger_sweep();
    }
    return NULL;
}

static void serve_until_stopped(cli_t *cli, const listener_t *listener, int signals, int64_t most)
{
    struct pollfd sources[] = {{.fd = signals, .events = POLLIN},
                               {.fd = listener->socket, .events = POLLIN}};
    for (;;) {
        struct signalfd_siginfo caught;
        if (poll(sources, COUNT_OF(sources), -1) <= 0) {
            continue;
        }
        if (sources[0].revents == 0) {
            listener_accept(listener, most);
        } else if (read(signals, &caught, sizeof caught) == sizeof caught &&
                   caught.ssi_signo == SIGHUP) {
            reload(cli);
        } else {
            return;
        }
    }
}

static exit_code_t listen_and_serve(cli_t *cli, int signals)
{
    const int64_t most = listener_plan_connections();
    listener_t listener;
    const exit_code_t code = listen_as_told(cli, &listener);
    if (code != EXIT_OK) {
        return code;
    }
    routing_replace(cli->router);
    cli->router = NULL;
    int ends[2];
    pthread_t sweeper;
    const bool sweeps =
        pipe(ends) == 0 && pthread_create(&sweeper, NULL, sweep_until_closed, &ends[0]) == 0;
    if (sweeps) {
        print_uri(&listener);
        serve_until_stopped(cli, &listener, signals, most);
    }
    listener_close(&listener);
    if (sweeps) {
        close(ends[1]);
        pthread_join(sweeper, NULL);
    }
    held_sweep(true);
    routing_replace(NULL);
    return sweeps ? EXIT_OK : cli_fail(cli, EXIT_SERVER, "cannot start a thread");
}

static exit_code_t serve(cli_t *cli)
{
    exit_code_t code = check_options(cli);
    const int signals = catch_signals();
    /* Each heap keeps what it has once held, and by default a machine has eight for each core. */
    mallopt(M_ARENA_MAX, MAX_HEAPS);
    cli->is_service = true;
    code = code == EXIT_OK ? cli_connect(cli) : code;
    if (code != EXIT_OK) {
        return code;
    }
    bson_error_t error;
    const char *fault =
        login_start(mongoc_client_get_uri(cli->client), cli->options[OPTION_PORT] != NULL);
    fault = fault ? fault : ledger_start();
    if (fault) {
        code = cli_fail(cli, EXIT_REFUSED, "%s", fault);
    } else if (!upstream_start(cli->pool, &error)) {
        code = cli_fail_with(cli, &error);
    } else {
        code = listen_and_serve(cli, signals);
    }
    login_stop();
    return code;
}

const verb_t VERB_SERVE = {
    .name = "serve",
    .arguments = "",
    .summary = "let any MongoDB driver on this machine use the layouts",
    .help = "Speaks MongoDB's protocol, and passes each command to the library. Once it listens, "
            "it prints\n"
            "the URI to connect to. SIGTERM lets running calls end, and SIGHUP reads shard.ini "
            "again.\n\n"
            "  --socket PATH  a unix socket that only this user may open; the default "
            "is " DEFAULT_SOCKET "\n"
            "  --port N       a port on 127.0.0.1, or with 0 a free one. If the front's URI has a "
            "user,\n"
            "                 a client must log in as that user\n\n"
            "Example:\n  appshard serve --port 27018\n",
    .options = TAKES(OPTION_SOCKET) | TAKES(OPTION_PORT),
    .min_arguments = 0,
    .max_arguments = 0,
    .run = serve,
};
