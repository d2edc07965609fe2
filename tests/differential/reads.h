/* Random steps that read, as JSON text. */
#ifndef TESTS_DIFFERENTIAL_READS_H
#define TESTS_DIFFERENTIAL_READS_H

const char *read_step(void);

#endif
