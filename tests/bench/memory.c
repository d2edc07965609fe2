#include "bench/memory.h"

#include <bson/bson.h>

double process_megabytes(pid_t process, const char *label)
{
    char line[128];
    bson_snprintf(line, sizeof line, "/proc/%d/status", (int)process);
    FILE *status = fopen(line, "re");
    if (!status) {
        return 0;
    }
    double kilobytes = 0;
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, label, strlen(label)) == 0) {
            kilobytes = strtod(line + strlen(label), NULL);
        }
    }
    fclose(status);
    return kilobytes / 1024;
}
