/* Matches names against patterns in which `*` is the only special character. */
#include "layout/wildcard.h"

bool pattern_matches(const char *pattern, const char *name, size_t length)
{
    /* At a mismatch, the latest star takes one more character, and matching resumes after it. */
    const char *after_star = NULL;
    size_t star_end = 0;
    size_t at = 0;
    while (at < length) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = at;
        } else if (*pattern == name[at]) {
            pattern++;
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool patterns_overlap(const char *left, const char *right)
{
    if (!strchr(left, '*')) {
        return pattern_matches(right, left, strlen(left));
    }
    if (!strchr(right, '*')) {
        return pattern_matches(left, right, strlen(right));
    }
    /* A star in each pattern can absorb the middle of the other. So only the text before the first
     * stars, and after the last ones, can disagree. */
    const size_t head = BSON_MIN(strcspn(left, "*"), strcspn(right, "*"));
    const size_t tail = BSON_MIN(strlen(strrchr(left, '*') + 1), strlen(strrchr(right, '*') + 1));
    return strncmp(left, right, head) == 0 &&
           strcmp(left + strlen(left) - tail, right + strlen(right) - tail) == 0;
}

const char *pattern_sample(arena_t *arena, const char *pattern)
{
    char *name = arena_strndup(arena, pattern, strlen(pattern));
    for (char *star = strchr(name, '*'); star; star = strchr(star, '*')) {
        *star = 'x';
    }
    return name;
}
