/* Interrupts, commands, loading and settling, for all of the demo's steps. */
#include "demo.h"

#include "terminal/terminal.h"

#include <signal.h>

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = 1;
}

void demo_catch_interrupts(void)
{
    signal(SIGINT, note_interrupt);
    signal(SIGTERM, note_interrupt);
}

bool demo_interrupted(demo_t *demo)
{
    if (interrupted) {
        bson_set_error(&demo->error, APPSHARD_ERROR_DOMAIN, APPSHARD_ERROR_STOPPED, "interrupted");
    }
    return interrupted;
}

bool demo_command(demo_t *demo, bson_t *command)
{
    const bool ok = mongoc_client_command_simple(demo->client, demo->database, command, NULL, NULL,
                                                 &demo->error);
    bson_destroy(command);
    return ok;
}

typedef struct {
    demo_t *demo;
    progress_t line;
} load_progress_t;

static bool draw_load_progress(int64_t done, void *context)
{
    load_progress_t *progress = context;
    progress_draw(&progress->line, "loading", done, progress->demo->log.count, NULL);
    return !demo_interrupted(progress->demo);
}

bool demo_load(demo_t *demo, const store_t *store,
               void (*append)(const click_log_t *, int64_t, bson_t *), double *seconds)
{
    load_progress_t progress = {.demo = demo};
    load_t load = {.log = &demo->log,
                   .end = demo->log.count,
                   .append = append,
                   .progress = draw_load_progress,
                   .context = &progress};
    const bool ok = store_load(store, demo->pool, &load, &demo->error);
    progress_clear(&progress.line);
    if (seconds) {
        *seconds = load.seconds;
    }
    return ok;
}

bool demo_set_cache(demo_t *demo, int shares)
{
    return !demo->owns_server ||
           usage_set_cache(demo->client, shares * usage_cache_share(demo->log.count), &demo->error);
}

usage_t demo_settle(demo_t *demo)
{
    usage_t usage = {0};
    if (usage_checkpoint(demo->client, NULL)) {
        (void)usage_read(demo->client, &usage, NULL);
    }
    if (usage.bytes_written <= 0) {
        demo->has_usage = false;
    }
    return usage;
}
