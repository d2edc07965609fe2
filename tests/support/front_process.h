/* Runs `appshard serve` beside a test or the benchmark. It ends with the process that has started
 * it. */
#ifndef TESTS_SUPPORT_FRONT_PROCESS_H
#define TESTS_SUPPORT_FRONT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    char uri[200];
} front_process_t;

/* Returns once it listens where the option and its value say. Any failure ends the program. */
front_process_t front_process_start(const char *config, const char *server_uri, const char *option,
                                    const char *value);
/* Returns whether it has ended as that signal should make it. */
bool front_process_stop(const front_process_t *front, int signal);

#endif
