#include "serve/front.h"

#include "base/invariant.h"
#include "serve/replies.h"

#include <pthread.h>
#include <sys/random.h>

counters_t counters;

static pthread_mutex_t routing_mutex = PTHREAD_MUTEX_INITIALIZER;
static routing_t *current;

void routing_replace(appshard_t *router)
{
    routing_t *next = router ? bson_malloc0(sizeof *next) : NULL;
    if (next) {
        next->router = router;
        next->references = 1;
    }
    pthread_mutex_lock(&routing_mutex);
    routing_t *last = current;
    current = next;
    pthread_mutex_unlock(&routing_mutex);
    routing_release(last);
}

routing_t *routing_current(void)
{
    pthread_mutex_lock(&routing_mutex);
    routing_t *routing = routing_retain(current);
    pthread_mutex_unlock(&routing_mutex);
    return routing;
}

routing_t *routing_retain(routing_t *routing)
{
    routing->references++;
    return routing;
}

void routing_release(routing_t *routing)
{
    if (routing && --routing->references == 0) {
        appshard_destroy(routing->router);
        bson_free(routing);
    }
}

peer_t *peer_new(void)
{
    enum { VERSION_AT = 6, VERSION_4 = 0x40 };
    peer_t *peer = bson_malloc0(sizeof *peer);
    peer->references = 1;
    const ssize_t filled = getrandom(peer->own_session.bytes, SESSION_ID_BYTES, 0);
    INVARIANT(filled == SESSION_ID_BYTES);
    peer->own_session.bytes[VERSION_AT] = VERSION_4;
    return peer;
}

void peer_release(peer_t *peer)
{
    if (--peer->references == 0) {
        bson_free(peer);
    }
}

const char *session_id_text(arena_t *arena, const session_id_t *id)
{
    uint64_t halves[2];
    memcpy(halves, id->bytes, sizeof halves);
    return arena_printf(arena, "%016" PRIx64 "%016" PRIx64, BSON_UINT64_FROM_BE(halves[0]),
                        BSON_UINT64_FROM_BE(halves[1]));
}

bool session_id_read(const bson_t *lsid, session_id_t *id)
{
    const bson_value_t value = doc_value(lsid, "id");
    if (value.value_type != BSON_TYPE_BINARY || value.value.v_binary.subtype != BSON_SUBTYPE_UUID ||
        value.value.v_binary.data_len != SESSION_ID_BYTES) {
        return false;
    }
    memcpy(id->bytes, value.value.v_binary.data, SESSION_ID_BYTES);
    return true;
}

const bson_t *refuse_for_limit(arena_t *arena, const char *what, int64_t limit)
{
    counters.refusals++;
    return reply_error(arena, APPSHARD_ERROR_LIMIT,
                       "the front has reached its limit of %" PRId64 " %s", limit, what);
}
