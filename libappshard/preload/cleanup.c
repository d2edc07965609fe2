/* The driver starts only once. After mongoc_cleanup() and a second mongoc_init(), as in a daemon's
 * reload, it reads freed memory. So the clean-up waits for the end of the process. */
#include "preload/preload.h"

#include <stdatomic.h>

static atomic_bool wanted;
static atomic_bool exiting;

EXPORTED void mongoc_cleanup(void)
{
    wanted = true;
    if (exiting) {
        DRIVER(mongoc_cleanup)();
    }
}

__attribute__((destructor)) static void clean_up_at_exit(void)
{
    exiting = true;
    if (wanted) {
        DRIVER(mongoc_cleanup)();
    }
}
