/* The one lock over what threads share. It is not recursive, it is never held across I/O, and it
 * survives fork(). */
#ifndef APPSHARD_BASE_LOCK_H
#define APPSHARD_BASE_LOCK_H

void lock_shared(void);
void unlock_shared(void);

#endif
