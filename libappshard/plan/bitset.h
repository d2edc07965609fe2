/* A set of buckets or of split values. It has a fixed size, so the cost of pruning does not depend
 * on how many a table has. A zeroed set is empty. */
#ifndef APPSHARD_PLAN_BITSET_H
#define APPSHARD_PLAN_BITSET_H

#include <stdint.h>

enum { BITSET_BITS = 1024, BITSET_WORDS = BITSET_BITS / 64 };

typedef struct {
    uint64_t words[BITSET_WORDS];
} bitset_t;

static inline void bitset_add(bitset_t *set, uint32_t bit)
{
    set->words[bit / 64] |= UINT64_C(1) << (bit % 64);
}

/* Adds the members from `first` to `last`, both included, or none if `first` is the greater. */
static inline void bitset_add_range(bitset_t *set, uint32_t first, uint32_t last)
{
    for (uint32_t word = first / 64; first <= last && word <= last / 64; word++) {
        const uint64_t from = word == first / 64 ? UINT64_MAX << (first % 64) : UINT64_MAX;
        const uint64_t to = word == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX;
        set->words[word] |= from & to;
    }
}

static inline void bitset_unite(bitset_t *set, const bitset_t *other)
{
    for (uint32_t word = 0; word < BITSET_WORDS; word++) {
        set->words[word] |= other->words[word];
    }
}

static inline void bitset_intersect(bitset_t *set, const bitset_t *other)
{
    for (uint32_t word = 0; word < BITSET_WORDS; word++) {
        set->words[word] &= other->words[word];
    }
}

static inline uint32_t bitset_count(const bitset_t *set)
{
    uint32_t count = 0;
    for (uint32_t word = 0; word < BITSET_WORDS; word++) {
        count += set->words[word] ? (uint32_t)__builtin_popcountll(set->words[word]) : 0;
    }
    return count;
}

/* Returns the first member at or after `from`, or BITSET_BITS if there is none. */
static inline uint32_t bitset_next(const bitset_t *set, uint32_t from)
{
    for (uint32_t word = from / 64; word < BITSET_WORDS; word++) {
        const uint64_t rest =
            set->words[word] & (word == from / 64 ? UINT64_MAX << (from % 64) : UINT64_MAX);
        if (rest) {
            return word * 64 + (uint32_t)__builtin_ctzll(rest);
        }
    }
    return BITSET_BITS;
}

#define BITSET_EACH(bit, set)                                                                      \
    for (uint32_t bit = bitset_next((set), 0); (bit) < BITSET_BITS;                                \
         (bit) = bitset_next((set), (bit) + 1))

#endif
