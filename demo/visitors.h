/* The demo's report: the visitors with the most clicks. */
#ifndef CLICKLOG_VISITORS_H
#define CLICKLOG_VISITORS_H

#include "demo.h"

/* Times the report on each side, prints the table, and sets each side's `report_seconds`. It fails
 * if their answers differ. */
bool visitors_report(demo_t *demo);

#endif
