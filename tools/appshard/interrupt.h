/* Lets a verb stop cleanly after the first Ctrl-C or SIGTERM. A second signal of the same kind
 * kills the process. */
#ifndef APPSHARD_TOOLS_INTERRUPT_H
#define APPSHARD_TOOLS_INTERRUPT_H

#include <stdbool.h>

/* Installs the handlers. They do not restart system calls, so a signal also ends a blocked read. */
void interrupt_catch(void);
/* Whether a signal has arrived since then. */
bool interrupt_was_caught(void);

#endif
