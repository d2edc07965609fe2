/* The random draws of the generator. Every draw moves it on, so reordering two draws changes each
 * seed's history. */
#ifndef TESTS_DIFFERENTIAL_DRAW_H
#define TESTS_DIFFERENTIAL_DRAW_H

#include <stdbool.h>
#include <stdint.h>

/* The lowest `_id` that the history has not given out. */
extern unsigned next_id;
/* Set within a bulk or a transaction. The comparison cannot repeat a single step of those, so no
 * step may depend on which document the server picks, or fail halfway through its matches. */
extern bool must_be_deterministic;

/* Starts a history. */
void draw_from_seed(uint64_t seed);
unsigned random_below(unsigned bound);
bool chance(unsigned percent);

#define PICK(...)                                                                                  \
    ((const char *const[]){__VA_ARGS__}[random_below(sizeof((const char *const[]){__VA_ARGS__}) /  \
                                                     sizeof(const char *))])

#endif
