/* The arena: what a rewind releases, which marks it refuses, and what it poisons. */
#include "base/arena.h"
#include "base/poison.h"
#include "support/check.h"

#include <signal.h>
#include <stdalign.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* An allocation of this size never fits into a block that is already in use. */
enum { LARGE_BYTES = 2 << 20 };

static void allocations_are_zeroed_and_aligned(void **state)
{
    (void)state;
    static const uint8_t ZEROES[300];
    arena_t arena = {0};
    (void)arena_strndup(&arena, "x", 1);
    for (size_t size = 1; size <= sizeof ZEROES; size++) {
        const arena_t mark = arena;
        uint8_t *bytes = arena_alloc(&arena, size);
        assert_int_equal((uintptr_t)bytes % alignof(max_align_t), 0);
        assert_memory_equal(bytes, ZEROES, size);
        memset(bytes, 0xFF, size);
        arena_rewind(&arena, &mark);
    }
    typedef struct {
        bson_iter_t iter;
    } holder_t;
    assert_int_equal((uintptr_t)arena_alloc(&arena, sizeof(holder_t)) % alignof(holder_t), 0);
    arena_free(&arena);
}

static char destroyed[4];

static void note_destroyed(void *letter)
{
    destroyed[strlen(destroyed)] = *(const char *)letter;
}

static void a_rewind_releases_what_follows_the_mark(void **state)
{
    (void)state;
    arena_t arena = {0};
    const char *kept = arena_own(&arena, arena_strndup(&arena, "a", 1), note_destroyed);
    const arena_t mark = arena;
    arena_own(&arena, arena_strndup(&arena, "b", 1), note_destroyed);
    (void)arena_alloc(&arena, LARGE_BYTES);
    arena_own(&arena, arena_strndup(&arena, "c", 1), note_destroyed);
    arena_rewind(&arena, &mark);
    assert_string_equal(destroyed, "cb");
    assert_string_equal(kept, "a");
    arena_free(&arena);
    assert_string_equal(destroyed, "cba");
}

static void a_vector_keeps_its_old_storage_readable(void **state)
{
    (void)state;
    arena_t arena = {0};
    VEC(size_t) numbers = {0};
    VEC_PUSH(&arena, numbers, 7);
    const size_t *first = &numbers.items[0];
    for (size_t i = 1; i < 1000; i++) {
        VEC_PUSH(&arena, numbers, 7 + i);
    }
    VEC_EACH (i, numbers) {
        assert_int_equal(numbers.items[i], 7 + i);
    }
    assert_int_equal(*first, 7);
    arena_free(&arena);
}

/* Rewinds in a child process, which neither prints nor dumps core. */
static bool rewind_aborts(arena_t *arena, const arena_t *mark)
{
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO);
        arena_rewind(arena, mark);
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void a_mark_must_be_an_earlier_state(void **state)
{
    (void)state;
    arena_t arena = {0};
    (void)arena_alloc(&arena, 8);
    const arena_t earlier = arena;
    (void)arena_alloc(&arena, 8);
    const arena_t later = arena;
    assert_false(rewind_aborts(&arena, &earlier));
    arena_rewind(&arena, &earlier);
    assert_true(rewind_aborts(&arena, &later));

    arena_t other = {0};
    (void)arena_alloc(&other, 8);
    assert_true(rewind_aborts(&arena, &other));
    (void)arena_doc(&other);
    assert_true(rewind_aborts(&arena, &other));
    arena_free(&other);
    arena_free(&arena);
}

#ifdef HAS_ADDRESS_SANITIZER
static size_t count_poisoned(const char *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        count += __asan_address_is_poisoned(bytes + i) ? 1 : 0;
    }
    return count;
}

static void only_live_allocations_are_addressable(void **state)
{
    (void)state;
    arena_t arena = {0};
    const char *text = arena_strndup(&arena, "abcd", 4);
    const char *neighbour = arena_strndup(&arena, "1234567", 7);
    const arena_t mark = arena;
    const char *last = arena_alloc(&arena, 32);
    assert_int_equal(count_poisoned(text, 5), 0);
    assert_int_equal(count_poisoned(neighbour, 8), 0);
    assert_int_equal(count_poisoned(last, 32), 0);

    /* The gaps between the allocations, and the unused rest of the block, are poisoned. */
    assert_int_equal(count_poisoned(text + 5, 16), 16);
    assert_int_equal(count_poisoned(neighbour + 8, 16), 16);
    assert_int_equal(count_poisoned(last + 32, 500), 500);

    /* A rewind frees the second block, and poisons the end of the first, which survives. */
    const char *large = arena_alloc(&arena, LARGE_BYTES);
    arena_rewind(&arena, &mark);
    assert_int_equal(count_poisoned(large, 32), 32);
    assert_int_equal(count_poisoned(last, 32), 32);
    assert_int_equal(count_poisoned(neighbour, 8), 0);

    /* Of the released bytes, only those that are allocated again become addressable. */
    assert_ptr_equal(arena_alloc(&arena, 3), last);
    assert_int_equal(count_poisoned(last, 32), 32 - 3);
    arena_free(&arena);
}
#else
static void only_live_allocations_are_addressable(void **state)
{
    (void)state;
    print_message("Skipped the arena's poisoning, which only `make test-sanitized` can check.\n");
    skip();
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_zeroed_and_aligned),
        cmocka_unit_test(a_rewind_releases_what_follows_the_mark),
        cmocka_unit_test(a_vector_keeps_its_old_storage_readable),
        cmocka_unit_test(a_mark_must_be_an_earlier_state),
        cmocka_unit_test(only_live_allocations_are_addressable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
