#include "input/comma_list.h"

#include <string.h>

static bool matches(const char *list, const char *name, size_t length, bool or_below)
{
    while (list && *list) {
        list += strspn(list, " ");
        size_t item = strcspn(list, ",");
        const char *rest = list + item + (list[item] ? 1 : 0);
        while (item > 0 && list[item - 1] == ' ') {
            item--;
        }
        if (item >= length && memcmp(list, name, length) == 0 &&
            (item == length || (or_below && list[length] == '.'))) {
            return true;
        }
        list = rest;
    }
    return false;
}

bool comma_list_has(const char *list, const char *name, size_t length)
{
    return matches(list, name, length, false);
}

bool comma_list_has_path_within(const char *list, const char *name, size_t length)
{
    return matches(list, name, length, true);
}
