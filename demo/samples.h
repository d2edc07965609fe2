/* A growing list of measured values, and its percentiles. */
#ifndef CLICKLOG_SAMPLES_H
#define CLICKLOG_SAMPLES_H

#include <stddef.h>

/* It starts zeroed. */
typedef struct {
    double *values;
    size_t count;
} samples_t;

void samples_add(samples_t *samples, double value);
/* The value that this share of the samples lies below: 0.5 for the median, and 1 for the largest.
 * It sorts the samples, of which there must be one or more. */
double samples_percentile(const samples_t *samples, double share);
/* Frees the values, and leaves the list empty. */
void samples_clear(samples_t *samples);

#endif
