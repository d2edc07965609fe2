/* The parts that random reads and writes share, as JSON text. */
#ifndef TESTS_DIFFERENTIAL_STEP_PARTS_H
#define TESTS_DIFFERENTIAL_STEP_PARTS_H

const char *collation(void);
/* Every sort ends in `_id`, which breaks ties. No sorted call gets a collation, since that could
 * make two ids equal. */
const char *sort(void);
const char *raw_step(const char *command);

#endif
