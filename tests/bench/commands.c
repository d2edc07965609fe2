/* The appshard command's time and memory. Its import also fills the contender with periods. */
#include "bench/bench.h"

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

/* The peak that the kernel reports when a child ends includes the memory that it had before its
 * exec. So this reads the peak from /proc while the child runs. */
static double peak_megabytes(pid_t child)
{
    char line[128];
    double kilobytes = 0;
    bson_snprintf(line, sizeof line, "/proc/%d/status", (int)child);
    FILE *status = fopen(line, "re");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmHWM:", 6) == 0) {
            kilobytes = strtod(line + 6, NULL);
        }
    }
    if (status) {
        fclose(status);
    }
    return kilobytes / 1024;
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
    double peak = 0;
    int status;
    for (; waitpid(child, &status, WNOHANG) == 0; usleep(20000)) {
        const double now = peak_megabytes(child);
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

void measure_commands(bench_t *bench)
{
    const contender_t *contender = &bench->contenders[PERIODS];
    const click_log_t tenth = {bench->log.count / 10, bench->log.first_time};
    export_contender(contender, "tenth");
    measure_verb("import", &tenth);
    measure_verb("find", &tenth);
    run_command(contender->client, "tenth", BCON_NEW("dropDatabase", BCON_INT32(1)));
    export_contender(contender, DATABASE);
    measure_verb("import", &bench->log);
    measure_verb("find", &bench->log);
    run_command(contender->client, "admin", BCON_NEW("fsync", BCON_INT32(1)));
}

void measure_verify(bench_t *bench)
{
    export_contender(&bench->contenders[SHIPPED], DATABASE);
    measure_verb("verify", &bench->log);
}
