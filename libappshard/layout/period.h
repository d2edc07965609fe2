/* A period is a number of whole hours, days, ISO weeks or calendar months since 1970, in UTC. */
#ifndef APPSHARD_LAYOUT_PERIOD_H
#define APPSHARD_LAYOUT_PERIOD_H

#include "layout/layout.h"

/* The period of a document whose time field is missing or is not a date. */
#define PERIOD_UNDATED INT32_MIN

enum { PERIOD_LABEL_BYTES = 16 };

typedef VEC(int32_t) periods_t;

/* A date outside the years 0 to 9999 belongs to the first or the last period. */
int32_t period_of(period_unit_t unit, int64_t milliseconds);
/* Returns the period's first moment, in milliseconds since 1970. */
int64_t period_start(period_unit_t unit, int32_t period);
/* Returns the form of the unit's labels, such as "YYYYMMDD". */
const char *period_pattern(period_unit_t unit);
/* Writes the period as a name spells it: "2026122509", "20261225", "2026w52", "202612" or
 * "undated". */
void period_label(period_unit_t unit, int32_t period, char label[PERIOD_LABEL_BYTES]);
/* Reads such a label, which needs no terminator. Returns false for any other text. */
bool period_parse(period_unit_t unit, const char *label, size_t length, int32_t *period);

/* The periods that documents are expected in: from the start of retention, or else from now, to a
 * week or one period ahead. `now` is in milliseconds since 1970. */
typedef struct {
    int32_t first;
    int32_t last;
} period_window_t;

period_window_t layout_window(const layout_t *layout, period_unit_t unit, int64_t now);
/* This is also true of the undated period, and of a table without periods. */
bool layout_window_has(const layout_t *layout, const table_t *table, int32_t period, int64_t now);

/* These two treat the periods as a sorted set. */
void periods_insert(arena_t *arena, periods_t *periods, int32_t period);
bool periods_contain(const periods_t *periods, int32_t period);

#endif
