/* Made-up ad clicks. A click depends only on its number and its click_log_t, so the same one can be
 * made again without storing any. */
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

/* A log of `count` clicks over the two days that end at the last midnight, in UTC. */
click_log_t click_log_new(int64_t count);
/* The number of a day's first click. The log's own days are 0 and 1, and numbers from `count` on
 * continue it with further days. */
int64_t click_log_first_of_day(const click_log_t *log, int64_t day);
/* The midnight at which a day begins, in milliseconds since 1970. No click falls in the four hours
 * after it, so a TTL index, whose cutoff moves with the clock, can remove exactly one day. */
int64_t click_log_midnight(const click_log_t *log, int64_t day);
/* The `retain`, in hours, under which a purge by day removes day 0 and keeps the rest. */
int click_log_retain_hours(const click_log_t *log);

/* The number of the visitor who made a click. A visitor has about CLICKS_PER_VISITOR of them. */
uint64_t click_visitor_number(const click_log_t *log, int64_t number);

/* The uid of a click: 36 upper-case hex digits. */
visitor_t click_visitor(const click_log_t *log, int64_t number);
/* The time of a click, in milliseconds since 1970. It rises with the number. */
int64_t click_time(const click_log_t *log, int64_t number);
/* Appends the four fields that finds need: uid, ts, channel and ad_id. */
void click_append_narrow(const click_log_t *log, int64_t number, bson_t *doc);
/* Appends the ten fields of a click, which take about 630 bytes. */
void click_append(const click_log_t *log, int64_t number, bson_t *doc);

/* Hashes a number. Changing one of its bits changes about half of the result's. */
uint64_t hash_u64(uint64_t value);

/* Prints all clicks as JSON Lines. Returns false if the file cannot be written. */
bool clicks_print(const click_log_t *log, FILE *file);

#endif
