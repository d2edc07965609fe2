/* Loads a plugin that uses the driver in such a way that its calls come to this library.
 *
 * With RTLD_DEEPBIND, which PHP gives every extension, a plugin's calls go straight to its own
 * driver. Without that flag they come here, and go on to the driver that this library links. So a
 * driver that the plugin bundles lies unused, and must be one that the linked driver can stand for.
 */
#ifndef APPSHARD_PRELOAD_PLUGIN_H
#define APPSHARD_PRELOAD_PLUGIN_H

#include <stdbool.h>

typedef void *(*dlopen_t)(const char *name, int flags);

/* Returns the loader's own dlopen(). */
dlopen_t loader_dlopen(void);

/* If the plugin uses the driver, this loads it, sets `handle` as dlopen() would, and returns true.
 * Otherwise it does nothing. `caller` is an address in the object that asks for the plugin. */
bool plugin_open_if_it_uses_driver(const char *name, int flags, const void *caller, void **handle);

#endif
