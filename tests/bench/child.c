#include "bench/child.h"

#include "bench/contender.h"
#include "bench/memory.h"
#include "support/json.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAMPLE_MILLISECONDS = 20 };

const char *command_path(void)
{
    static char path[PATH_MAX];
    bson_snprintf(path, sizeof path, "%s/bin/appshard", getenv("BUILD"));
    return path;
}

child_t child_start(const char *const *arguments)
{
    int input[2] = {0};
    int output[2] = {0};
    require(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0, "a pipe", NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    child_t child = {.input = fdopen(input[1], "w"), .output = fdopen(output[0], "r")};
    require(posix_spawnp(&child.pid, arguments[0], &actions, NULL, (char *const *)arguments,
                         environ) == 0,
            arguments[0], NULL);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    return child;
}

/* The peak that the kernel reports when a child ends includes the memory that it had before its
 * exec. So this reads the peak while the child runs. */
double child_finish(const child_t *child)
{
    fclose(child->input);
    static char ignored[1 << 16];
    struct pollfd output = {.fd = fileno(child->output), .events = POLLIN};
    double peak = 0;
    do {
        const double now = process_megabytes(child->pid, "VmHWM:");
        peak = BSON_MAX(peak, now);
    } while (poll(&output, 1, SAMPLE_MILLISECONDS) == 0 ||
             read(output.fd, ignored, sizeof ignored) > 0);
    fclose(child->output);
    int status = 0;
    require(waitpid(child->pid, &status, 0) == child->pid && status == 0, "another program", NULL);
    return peak;
}

void send_document(FILE *to, const bson_t *doc)
{
    require(fwrite(bson_get_data(doc), doc->len, 1, to) == 1 && fflush(to) == 0, "a pipe", NULL);
}

/* A bson_reader_t reads ahead, and so would wait for the answer to what has not been asked yet. */
const bson_t *receive_document(FILE *from)
{
    uint32_t length;
    if (fread(&length, sizeof length, 1, from) != 1) {
        return NULL;
    }
    bson_t *doc = blank();
    uint8_t *bytes = bson_reserve_buffer(doc, BSON_UINT32_FROM_LE(length));
    require(bytes, "a document's length", NULL);
    memcpy(bytes, &length, sizeof length);
    require(fread(bytes + sizeof length, doc->len - sizeof length, 1, from) == 1, "a pipe", NULL);
    return doc;
}
