/* Made-up ad clicks. A click depends only on its number, so any run makes the same ones. */
#ifndef CLICKLOG_CLICKS_H
#define CLICKLOG_CLICKS_H

#include <bson/bson.h>

enum { UID_LENGTH = 36, CLICKS_PER_VISITOR = 10 };

typedef struct {
    int64_t count;
    int64_t first_time; /* milliseconds since 1970; the clicks fill the next two days */
} click_log_t;

typedef struct {
    char text[UID_LENGTH + 1];
} visitor_t;

/* Two days that end at the last midnight. */
click_log_t click_log_new(int64_t count);
/* Which visitor made a click. */
uint64_t click_visitor_number(const click_log_t *log, int64_t number);

/* The uid of a click: 36 upper-case hex digits. */
visitor_t click_visitor(const click_log_t *log, int64_t number);
/* Appends the ten fields, about 630 bytes. */
void click_append(const click_log_t *log, int64_t number, bson_t *doc);

uint64_t scramble(uint64_t seed);

/* All of them, as JSON Lines. */
bool clicks_print(const click_log_t *log, FILE *file);

#endif
