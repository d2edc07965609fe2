#include "concurrent/history.h"

#include "clicks.h"

#include <sys/mman.h>
#include <unistd.h>

void *shared_new(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    BSON_ASSERT(memory != MAP_FAILED);
    return memory;
}

void shared_destroy(void *memory, size_t bytes)
{
    munmap(memory, bytes);
}

void history_fail(history_t *history, const char *invariant, const char *details)
{
    if (!atomic_exchange(&history->has_violation, true)) {
        bson_strncpy(history->invariant, invariant, sizeof history->invariant);
        bson_strncpy(history->violation, details, sizeof history->violation);
    }
    history->should_stop = true;
}

int64_t random_below(uint64_t *state, int64_t bound)
{
    ++*state;
    return (int64_t)(hash_u64(*state) % (uint64_t)bound);
}

uint64_t random_sequence(const history_t *history, int64_t number)
{
    return hash_u64(hash_u64(history->seed) + (uint64_t)number);
}

int64_t now_in_milliseconds(void)
{
    return bson_get_monotonic_time() / 1000;
}

void sleep_milliseconds(int64_t milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
}
