#include "serve/held.h"

#include "base/clock.h"
#include "base/map.h"

#include <pthread.h>

/* An idle cursor lasts as long as an idle session does on the server. A transaction holds a
 * connection to MongoDB, and the server ends it after a minute unless told otherwise. */
static const struct {
    const char *of_all;
    const char *of_connection;
    int64_t most;
    int64_t most_of_connection;
    int64_t idle_seconds;
} LIMITS[HELD_KINDS] = {
    [HELD_CURSOR] = {"open cursors", "open cursors for one connection", 50000, 5000, 1800},
    [HELD_TRANSACTION] = {"open transactions", "open transactions for one connection", 2000, 500,
                          600}};

enum { MAX_EVICTED = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t given_back = PTHREAD_COND_INITIALIZER;
static map_t tables[HELD_KINDS];

typedef enum { CLOSE_EXPIRED, CLOSE_SOME_ABANDONED, CLOSE_ALL } choice_t;

typedef struct {
    choice_t choice;
    held_t *chosen;
    int64_t count;
} sweep_t;

static void choose(void *value, void *context)
{
    held_t *held = value;
    sweep_t *sweep = context;
    const bool has_expired =
        (!held->never_expires || held->opener->has_left) &&
        clock_passed(held->idle_since + LIMITS[held->kind].idle_seconds * MICROSECONDS_PER_SECOND);
    const bool is_evicted = sweep->choice == CLOSE_SOME_ABANDONED && held->opener->has_left &&
                            sweep->count < MAX_EVICTED;
    if (!held->is_taken && (has_expired || is_evicted || sweep->choice == CLOSE_ALL)) {
        held->is_taken = true;
        held->next_to_close = sweep->chosen;
        sweep->chosen = held;
        sweep->count++;
    }
}

static void close_chosen(held_kind_t kind, choice_t choice)
{
    sweep_t sweep = {.choice = choice};
    pthread_mutex_lock(&mutex);
    map_each(&tables[kind], choose, &sweep);
    pthread_mutex_unlock(&mutex);
    while (sweep.chosen) {
        held_t *held = sweep.chosen;
        sweep.chosen = held->next_to_close;
        held_remove(held);
        held->close(held);
    }
}

void held_sweep(bool closes_all)
{
    for (held_kind_t kind = 0; kind < HELD_KINDS; kind++) {
        close_chosen(kind, closes_all ? CLOSE_ALL : CLOSE_EXPIRED);
    }
}

int64_t held_count(held_kind_t kind)
{
    pthread_mutex_lock(&mutex);
    const size_t count = tables[kind].count;
    pthread_mutex_unlock(&mutex);
    return (int64_t)count;
}

const bson_t *held_check_room(const exchange_t *exchange, held_kind_t kind)
{
    if (exchange->peer->held[kind] >= LIMITS[kind].most_of_connection) {
        return refuse_for_limit(exchange->arena, LIMITS[kind].of_connection,
                                LIMITS[kind].most_of_connection);
    }
    if (held_count(kind) < LIMITS[kind].most) {
        return NULL;
    }
    close_chosen(kind, CLOSE_SOME_ABANDONED);
    return held_count(kind) < LIMITS[kind].most
               ? NULL
               : refuse_for_limit(exchange->arena, LIMITS[kind].of_all, LIMITS[kind].most);
}

bool held_add(held_t *held, const char *key, peer_t *opener)
{
    pthread_mutex_lock(&mutex);
    const bool is_free = !map_get(&tables[held->kind], key);
    if (is_free) {
        held->key = bson_strdup(key);
        held->opener = opener;
        held->is_taken = true;
        opener->references++;
        opener->held[held->kind]++;
        map_put(&tables[held->kind], key, held);
    }
    pthread_mutex_unlock(&mutex);
    return is_free;
}

held_t *held_take(held_kind_t kind, const char *key)
{
    pthread_mutex_lock(&mutex);
    held_t *held;
    while ((held = map_get(&tables[kind], key)) && held->is_taken) {
        pthread_cond_wait(&given_back, &mutex);
    }
    if (held) {
        held->is_taken = true;
    }
    pthread_mutex_unlock(&mutex);
    return held;
}

void held_put_back(held_t *held)
{
    pthread_mutex_lock(&mutex);
    held->is_taken = false;
    held->idle_since = clock_now();
    pthread_cond_broadcast(&given_back);
    pthread_mutex_unlock(&mutex);
}

void held_remove(held_t *held)
{
    pthread_mutex_lock(&mutex);
    (void)map_take(&tables[held->kind], held->key);
    pthread_cond_broadcast(&given_back);
    pthread_mutex_unlock(&mutex);
    held->opener->held[held->kind]--;
    peer_release(held->opener);
    bson_free(held->key);
}
