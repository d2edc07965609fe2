/* Keeps measured values, and sorts them for a percentile. */
#include "samples.h"

#include <bson/bson.h>

void samples_add(samples_t *samples, double value)
{
    /* The array doubles whenever the count reaches a power of two. */
    if ((samples->count & (samples->count - 1)) == 0) {
        samples->values = bson_realloc(samples->values, (2 * samples->count + 1) * sizeof value);
    }
    samples->values[samples->count++] = value;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double samples_percentile(const samples_t *samples, double share)
{
    qsort(samples->values, samples->count, sizeof(double), compare_doubles);
    const size_t index = (size_t)((double)samples->count * share);
    return samples->values[BSON_MIN(index, samples->count - 1)];
}

void samples_clear(samples_t *samples)
{
    bson_free(samples->values);
    *samples = (samples_t){0};
}
