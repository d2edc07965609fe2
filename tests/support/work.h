/* The exact work that one call causes: its commands, and what the server examines for them. */
#ifndef TESTS_SUPPORT_WORK_H
#define TESTS_SUPPORT_WORK_H

#include "support/live.h"

typedef struct {
    const bson_t *result;
    const char *commands; /* As commands_sent() gives them. */
    /* A process reads the record again every few seconds, and looks for unfinished writes. Those
     * commands belong to no call, and are not counted. */
    int64_t command_count;
    int64_t documents_examined;
    int64_t keys_examined;
} work_t;

/* Runs the step as expect_same() does, but for the order of fields. */
work_t work_of(live_t *live, const bson_t *step);

#endif
