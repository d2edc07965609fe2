#include "preload/plugin.h"

#include "preload/plugin_file.h"
#include "preload/preload.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

dlopen_t loader_dlopen(void)
{
    return DRIVER(dlopen);
}

/* Returns the folders in which the loader looks on behalf of the object at `caller`, or NULL. The
 * result must be freed with bson_free(). */
static Dl_serinfo *search_path_of(const void *caller)
{
    Dl_info unused;
    void *object = NULL;
    Dl_serinfo size;
    if (!dladdr1(caller, &unused, &object, RTLD_DL_LINKMAP)) {
        return NULL;
    }
    if (dlinfo(object, RTLD_DI_SERINFOSIZE, &size) != 0) {
        return NULL;
    }
    Dl_serinfo *folders = bson_malloc(size.dls_size);
    folders->dls_size = size.dls_size;
    folders->dls_cnt = size.dls_cnt;
    if (dlinfo(object, RTLD_DI_SERINFO, folders) != 0) {
        bson_free(folders);
        return NULL;
    }
    return folders;
}

static bool find_file(const char *name, const void *caller, char path[PATH_MAX])
{
    if (strchr(name, '/')) {
        return bson_snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
    }
    Dl_serinfo *folders = search_path_of(caller);
    if (!folders) {
        return false;
    }
    const Dl_serpath *folder = folders->dls_serpath;
    bool is_found = false;
    for (unsigned i = 0; i < folders->dls_cnt && !is_found; i++) {
        bson_snprintf(path, PATH_MAX, "%s/%s", folder[i].dls_name, name);
        is_found = access(path, R_OK) == 0;
    }
    bson_free(folders);
    return is_found;
}

/* Fails the load of a plugin whose writes would bypass the layout. No function sets the text of
 * dlerror(), but the loader quotes a path that it cannot open, so the message is given as one. */
static void *refuse(const char *path, const char *reason)
{
    fprintf(stderr, "appshard: %s is not loaded, because it %s\n", path, reason);
    return loader_dlopen()(
        "/appshard: this plugin's libmongoc cannot be served; see standard error", RTLD_NOW);
}

/* A plugin's own definition is the first that its handle finds. */
static const char *bundled_version(void *handle)
{
    const void *address = dlsym(handle, "mongoc_get_version");
    const char *(*get_version)(void);
    memcpy((void *)&get_version, (const void *)&address, sizeof get_version);
    return address ? get_version() : "of an unknown version";
}

/* Within one minor version, both copies have the same functions and the same private structures. */
static bool is_linked_minor_version(const char *version)
{
    char prefix[32];
    const int length = bson_snprintf(prefix, sizeof prefix, "%d.%d.", mongoc_get_major_version(),
                                     mongoc_get_minor_version());
    return strncmp(version, prefix, (size_t)length) == 0;
}

static void *open_with_bundled_driver(const char *path, int flags)
{
    void *handle = loader_dlopen()(path, flags);
    if (!handle || is_linked_minor_version(bundled_version(handle))) {
        return handle;
    }
    char *reason = bson_strdup_printf(
        "bundles libmongoc %s, and libappshard runs with %s; build the plugin against the system's "
        "libmongoc, or libappshard against that version",
        bundled_version(handle), mongoc_get_version());
    dlclose(handle);
    handle = refuse(path, reason);
    bson_free(reason);
    return handle;
}

bool plugin_open_if_it_uses_driver(const char *name, int flags, const void *caller, void **handle)
{
    if (!name || (flags & RTLD_NOLOAD) || !preload_is_configured()) {
        return false;
    }
    char path[PATH_MAX];
    if (!find_file(name, caller, path)) {
        return false;
    }
    const plugin_traits_t traits = plugin_file_traits(path);
    if (traits.bundles_driver && !traits.binds_driver) {
        *handle = refuse(path, "bundles a libmongoc whose calls cannot be intercepted; build it "
                               "against the system's libmongoc");
    } else if (traits.bundles_driver) {
        *handle = open_with_bundled_driver(path, flags & ~RTLD_DEEPBIND);
    } else if (traits.binds_driver && (flags & RTLD_DEEPBIND)) {
        *handle = loader_dlopen()(path, flags & ~RTLD_DEEPBIND);
    } else {
        return false;
    }
    return true;
}
