#include "support/front_process.h"

#include <bson/bson.h>

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

front_process_t front_process_start(const char *config, const char *server_uri, const char *option,
                                    const char *value)
{
    int ends[2];
    BSON_ASSERT(pipe(ends) == 0);
    fflush(NULL);
    front_process_t front = {.pid = fork()};
    BSON_ASSERT(front.pid >= 0);
    if (front.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        const char *build = getenv("BUILD");
        const char *program = bson_strdup_printf("%s/bin/appshard", build ? build : "build");
        execl(program, program, "serve", "--config", config, "--uri", server_uri, option, value,
              (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    BSON_ASSERT(output && fgets(front.uri, sizeof front.uri, output));
    fclose(output);
    front.uri[strcspn(front.uri, "\n")] = '\0';
    return front;
}

bool front_process_stop(const front_process_t *front, int signal)
{
    int status;
    kill(front->pid, signal);
    waitpid(front->pid, &status, 0);
    return signal == SIGKILL ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL : status == 0;
}
