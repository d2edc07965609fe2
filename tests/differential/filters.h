/* Random filters, as JSON text. */
#ifndef TESTS_DIFFERENTIAL_FILTERS_H
#define TESTS_DIFFERENTIAL_FILTERS_H

/* One filter in a hundred is invalid. */
const char *top_filter(void);

#endif
