/* Lets a verb end at a good point after the first Ctrl-C or SIGTERM. The second kills it. */
#ifndef APPSHARD_TOOL_INTERRUPT_H
#define APPSHARD_TOOL_INTERRUPT_H

#include <stdbool.h>

/* The signal also ends a wait for input. */
void interrupt_catch(void);
bool interrupt_was_caught(void);

#endif
