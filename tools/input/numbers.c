#include "input/numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool double_can_hold(const char *text)
{
    const double value = strtod(text, NULL);
    if (!isfinite(value)) {
        return false;
    }
    if (value == 0) {
        return strcspn(text, "123456789") >= strcspn(text, "eE");
    }
    const size_t whole = strspn(text, "-0123456789");
    if (text[whole + strspn(text + whole, ".0")] != '\0') {
        return true;
    }
    char held[DBL_MAX_10_EXP + 3];
    return (size_t)snprintf(held, sizeof held, "%.0f", value) == whole &&
           strncmp(held, text, whole) == 0;
}
