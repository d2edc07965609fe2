/* The one lock over what threads share. It is not recursive, it is never held across I/O, and it
 * survives fork(). */
#ifndef APPSHARD_BASE_LOCK_H
#define APPSHARD_BASE_LOCK_H

void global_lock(void);
void global_unlock(void);

#endif
