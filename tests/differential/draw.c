#include "differential/draw.h"

static uint64_t random_state;
unsigned next_id;
bool must_be_deterministic;

void draw_from_seed(uint64_t seed)
{
    random_state = seed * UINT64_C(0x9E3779B97F4A7C15) + 1;
    next_id = 0;
}

unsigned random_below(unsigned bound)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((random_state >> 33U) % bound);
}

bool chance(unsigned percent)
{
    return random_below(100) < percent;
}
