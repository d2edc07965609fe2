/* Implements the shared lock with one mutex. */
#include "base/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
static uint32_t forks; /* Only a child changes it, while it still has one thread. */

static void acquire(void)
{
    pthread_mutex_lock(&mutex);
}

static void release_in_child(void)
{
    forks++;
    global_unlock();
}

/* A child has only the thread that called fork(), so a mutex that another thread held would stay
 * locked in it. The forking thread therefore takes the mutex first, and both sides release it. */
static void hold_across_fork(void)
{
    pthread_atfork(acquire, global_unlock, release_in_child);
}

void global_lock(void)
{
    pthread_once(&fork_handlers_once, hold_across_fork);
    acquire();
}

void global_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

uint32_t fork_generation(void)
{
    pthread_once(&fork_handlers_once, hold_across_fork);
    return forks;
}
