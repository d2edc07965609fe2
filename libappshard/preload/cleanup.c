/* Puts mongoc_cleanup() off until the process ends. The driver initialises itself only once, so
 * after mongoc_cleanup() and a second mongoc_init(), as in a daemon's reload, it would read freed
 * memory. */
#include "preload/preload.h"

#include <stdatomic.h>

static atomic_bool cleanup_requested;
static atomic_bool exiting;

EXPORTED void mongoc_cleanup(void)
{
    cleanup_requested = true;
    if (exiting) {
        DRIVER(mongoc_cleanup)();
    }
}

__attribute__((destructor)) static void clean_up_at_exit(void)
{
    exiting = true;
    if (cleanup_requested) {
        DRIVER(mongoc_cleanup)();
    }
}
