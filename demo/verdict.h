/* The demo's last step, which puts its measurements into words. */
#ifndef CLICKLOG_VERDICT_H
#define CLICKLOG_VERDICT_H

#include "demo.h"

/* Prints which side won each job. The sides must have all their figures. */
void verdict_print(const demo_t *demo);

#endif
