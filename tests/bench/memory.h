/* The memory of another process on this machine. */
#ifndef TESTS_BENCH_MEMORY_H
#define TESTS_BENCH_MEMORY_H

#include <sys/types.h>

/* Reads a line of /proc/PID/status, such as "VmHWM:" for the peak. Gives 0 if the process is gone.
 */
double process_megabytes(pid_t process, const char *label);

#endif
