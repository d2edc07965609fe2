/* A program without the driver: host PLUGIN URI [deep]. It loads, runs and unloads the plugin
 * twice. With "deep" it loads it as PHP does, with RTLD_DEEPBIND. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    int failures = 0;
    for (int round = 0; argc >= 3 && round < 2; round++) {
        void *plugin = dlopen(argv[1], RTLD_NOW | (argc > 3 ? RTLD_DEEPBIND : RTLD_LOCAL));
        const void *address = plugin ? dlsym(plugin, "plugin_run") : NULL;
        if (!address) {
            fprintf(stderr, "%s\n", dlerror());
            return 100;
        }
        int (*plugin_run)(const char *uri);
        memcpy((void *)&plugin_run, (const void *)&address, sizeof plugin_run);
        failures += plugin_run(argv[2]);
        dlclose(plugin);
    }
    return failures;
}
