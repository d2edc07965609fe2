/* The loader searches for a plugin along the run path of whoever called dlopen(), which it knows by
 * the return address. So any other plugin must be passed on by a tail call, which leaves that
 * address as it was. The Makefile compiles this file so that it makes one. */
#include "preload/plugin.h"
#include "preload/preload.h"

#include <dlfcn.h>

EXPORTED void *dlopen(const char *file, int mode)
{
    /* A local variable whose address is taken would forbid the tail call. */
    static _Thread_local void *handle;
    if (plugin_open_if_it_uses_driver(file, mode, __builtin_return_address(0), &handle)) {
        return handle;
    }
    return loader_dlopen()(file, mode);
}
