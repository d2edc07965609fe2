/* The appshard command's time and memory. */
#include "bench/bench.h"

#include "bench/memory.h"
#include "terminal/terminal.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    click_log_t log;
    int pipe;
} feed_t;

static void *feed_clicks(void *argument)
{
    const feed_t *feed = argument;
    FILE *pipe = fdopen(feed->pipe, "w");
    require(pipe && clicks_print(&feed->log, pipe), "the pipe", NULL);
    fclose(pipe);
    return NULL;
}

static void measure_verb(const char *verb, const click_log_t *log)
{
    char *program = bson_strdup_printf("%s/bin/appshard", getenv("BUILD"));
    char *const arguments[] = {program, (char *)verb, "clicks", NULL};
    int ends[2];
    pid_t child;
    pthread_t feeder;
    posix_spawn_file_actions_t actions;
    require(pipe2(ends, O_CLOEXEC) == 0, "a pipe", NULL);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    feed_t feed = {*log, ends[1]};
    feed.log.count = strcmp(verb, "import") == 0 ? log->count : 0;
    const double start = monotonic_seconds();
    require(posix_spawn(&child, program, &actions, NULL, arguments, environ) == 0, program, NULL);
    require(pthread_create(&feeder, NULL, feed_clicks, &feed) == 0, "a thread", NULL);
    close(ends[0]);
    /* The peak that the kernel reports when a child ends includes the memory that it had before its
     * exec. So this reads the peak while the child runs. */
    double peak = 0;
    int status;
    for (; waitpid(child, &status, WNOHANG) == 0; usleep(20000)) {
        const double now = process_megabytes(child, "VmHWM:");
        peak = BSON_MAX(peak, now);
    }
    require(status == 0, verb, NULL);
    char title[64];
    bson_snprintf(title, sizeof title, "%s, %s clicks", verb, figure_count(log->count).text);
    record_one("The appshard command", title,
               (monotonic_seconds() - start) * 1e6 / (double)log->count, "us/click");
    record_one("The appshard command", title, peak, "MB at most");
    pthread_join(feeder, NULL);
    posix_spawn_file_actions_destroy(&actions);
    bson_free(program);
}

void measure_command(contender_t *shipped, int64_t clicks)
{
    const click_log_t log = click_log_new(clicks);
    contender_create(shipped, "command", &log);
    char *text = layout_text(shipped->database, shipped->layout, &log);
    export_layout(shipped, text);
    bson_free(text);
    measure_verb("import", &log);
    measure_verb("find", &log);
    measure_verb("verify", &log);
    contender_drop(shipped);
}
