#include "server/retry.h"

#include "base/clock.h"
#include "server/time_limit.h"

#define UNTIL_THE_DEADLINE UINT32_MAX

enum { MAX_BACKOFF_DOUBLINGS = 6, IMMEDIATE_RETRIES = 4 };

static const uint32_t MAX_RETRIES[RETRY_CAUSE_COUNT] = {
    [RETRY_LAYOUT_CHANGED] = 8,
    [RETRY_COLLECTION_LOST] = 4,
    [RETRY_CONCURRENT_CHANGE] = UNTIL_THE_DEADLINE,
    [RETRY_TRANSACTION] = UNTIL_THE_DEADLINE,
    [RETRY_WRITE_CONFLICT] = UNTIL_THE_DEADLINE,
    [RETRY_NETWORK] = 3,
    [RETRY_IDEMPOTENT_STEP] = 2,
    [RETRY_LOST_RACE] = 99,
};

/* Waits for up to 1, 2, 4, ... 64 ms. The clock's low digits serve as the jitter, which keeps two
 * writers that have collided from colliding again. */
static void back_off(uint32_t earlier_retries)
{
    const int64_t longest = INT64_C(1)
                            << BSON_MIN(earlier_retries, (uint32_t)MAX_BACKOFF_DOUBLINGS);
    clock_sleep_milliseconds(clock_now() % (longest + 1));
}

/* Waits for 4 to 8 ms at first, and for 128 to 256 ms in the end. The other writer holds the
 * document until its commit is durable, so a try that comes sooner would only cost the server
 * another abort. */
static void wait_for_other_writer(uint32_t earlier_retries)
{
    const int64_t shortest = INT64_C(4) << BSON_MIN(earlier_retries, 5U);
    clock_sleep_milliseconds(shortest + clock_now() % (shortest + 1));
}

bool retry_allowed(call_t *call, retry_t *retry, retry_cause_t cause)
{
    call_t *root = call_root(call);
    if (root->retry_deadline == 0) {
        root->retry_deadline = clock_after_seconds(RETRY_TIMEOUT_SECONDS);
    }
    if (retry->counts[cause] == MAX_RETRIES[cause] || clock_passed(root->retry_deadline)) {
        return false;
    }
    const status_t expired = time_limit_check(call);
    if (expired) {
        return false;
    }
    if (cause == RETRY_TRANSACTION || cause == RETRY_NETWORK) {
        back_off(retry->counts[cause]);
    } else if (cause == RETRY_WRITE_CONFLICT) {
        wait_for_other_writer(retry->counts[cause]);
    } else if (cause == RETRY_CONCURRENT_CHANGE && retry->counts[cause] >= IMMEDIATE_RETRIES) {
        back_off(retry->counts[cause] - IMMEDIATE_RETRIES);
    }
    retry->counts[cause]++;
    return true;
}

void retry_note_progress(call_t *call)
{
    if (!call->own_transaction) {
        call_root(call)->retry_deadline = 0;
    }
}

bool retry_has_progressed(call_t *call)
{
    return call_root(call)->retry_deadline == 0;
}
