/* The calls of docs/functions.md as steps of support/steps.h, and the clicks that they run on. */
#ifndef TESTS_BENCH_CALL_TABLE_H
#define TESTS_BENCH_CALL_TABLE_H

#include "clicks.h"

#define HOT_UID "a visitor with many clicks"

#define TOP_BY(field)                                                                              \
    "{'$group': {'_id': '$" field "', 'n': {'$sum': 1}}}, {'$sort': {'n': -1, '_id': 1}}, "        \
    "{'$limit': 10}"

/* Clicks that reach up to the present hour. Each has an ObjectId of its own time. One in fifty is
 * the hot uid's, and a few are large. */
typedef struct {
    click_log_t log;
    int64_t last_time;
} history_t;

history_t history_new(int64_t clicks, int days);
/* `log` must be the one in a history_t. */
void history_append(const click_log_t *log, int64_t number, bson_t *doc);

/* In the texts, @uid, @id and @ts are those of a stored click, @click is a new one and @large a
 * large new one. @hour and @day are that long ago. @many is `count` times the text `each`. */
typedef struct {
    const char *title;
    const char *step;
    int count;
    const char *each;
    const char *before; /* These two steps are not timed. They may be NULL. */
    const char *after;
    double must; /* The target for the shipped layout, if the call has one. */
    double aim;
} timed_call_t;

extern const timed_call_t TIMED_CALLS[];
extern const size_t TIMED_CALL_COUNT;

/* Each use of a text takes the next clicks, so no two writes meet. Lasts until json_release(). */
const char *history_fill_in(const history_t *history, const timed_call_t *call, const char *text);

#endif
