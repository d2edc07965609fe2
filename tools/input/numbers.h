/* Whether the text of a number can be stored as a double. Tables and JSON share the rule. */
#ifndef APPSHARD_INPUT_NUMBERS_H
#define APPSHARD_INPUT_NUMBERS_H

#include <stdbool.h>

/* A fraction is rounded, as by any reader. But a number must not become infinite or zero, and a
 * whole one that is written out, such as 9007199254740993.0, must not become another. */
bool double_can_hold(const char *text);

#endif
