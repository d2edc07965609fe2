/* Another program that the benchmark runs, with pipes to its input and its output. */
#ifndef TESTS_BENCH_CHILD_H
#define TESTS_BENCH_CHILD_H

#include <bson/bson.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    FILE *input;
    FILE *output;
} child_t;

/* The path of the appshard command. */
const char *command_path(void);
/* The arguments end with NULL. */
child_t child_start(const char *const *arguments);
/* Ends its input, reads the rest of its output, and requires that it succeeds. Returns the most
 * megabytes that it was seen to have. */
double child_finish(const child_t *child);

void send_document(FILE *to, const bson_t *doc);
/* Returns NULL at the end. The document lasts until json_release(). */
const bson_t *receive_document(FILE *from);

#endif
