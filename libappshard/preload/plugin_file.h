/* Tells from a shared object's file, without loading it, how it reaches the driver. */
#ifndef APPSHARD_PRELOAD_PLUGIN_FILE_H
#define APPSHARD_PRELOAD_PLUGIN_FILE_H

#include <stdbool.h>

typedef struct {
    /* It calls the driver through the dynamic loader, or links a library whose name says that it
     * does. */
    bool binds_driver;
    bool bundles_driver; /* It holds a copy of the driver. */
} plugin_traits_t;

/* Both traits are false for a file that is no shared object of this machine's kind. */
plugin_traits_t plugin_file_traits(const char *path);

#endif
