/* What it costs each of the demo's sides to store the clicks, and to remove a day of them. */
#ifndef CLICKLOG_COSTS_H
#define CLICKLOG_COSTS_H

#include "demo.h"

/* Makes each side's collections and indexes, loads it, and sets and prints its `load`. */
bool costs_load(demo_t *demo);
/* Removes the first day from each side, and sets and prints its `night`. It fails unless each then
 * holds just the second day. */
bool costs_night(demo_t *demo);

#endif
