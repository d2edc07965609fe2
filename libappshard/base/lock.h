/* The one lock over what threads share. It is not recursive, it is never held across I/O, and it
 * survives fork(). */
#ifndef APPSHARD_BASE_LOCK_H
#define APPSHARD_BASE_LOCK_H

#include <stdint.h>

void global_lock(void);
void global_unlock(void);

/* Returns a number that differs in a child of fork(). Unlike getpid(), it costs no system call. */
uint32_t fork_generation(void);

#endif
