/* Searches the lists that options such as --dates take, as in "a, b.c". A NULL list is empty. A
 * name is given with its length, and needs no NUL. */
#ifndef APPSHARD_INPUT_COMMA_LIST_H
#define APPSHARD_INPUT_COMMA_LIST_H

#include <stdbool.h>
#include <stddef.h>

bool comma_list_has(const char *list, const char *name, size_t length);

/* Whether the list has this name or a dotted path below it, as "b.c" is below "b". */
bool comma_list_has_path_within(const char *list, const char *name, size_t length);

#endif
