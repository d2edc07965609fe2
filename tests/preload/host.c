/* A program without the driver: host PLUGIN URI. It loads, runs and unloads the plugin twice. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    int failures = 0;
    for (int round = 0; argc == 3 && round < 2; round++) {
        void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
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
