/* Random steps that write documents, as JSON text. */
#ifndef TESTS_DIFFERENTIAL_WRITES_H
#define TESTS_DIFFERENTIAL_WRITES_H

const char *change_step(void);
/* The id may be taken by a document that the rest of the filter does not match. */
const char *upsert_by_id_step(void);
const char *find_and_modify_step(void);
const char *insert_step(void);
const char *old_change_step(void);
const char *bulk_step(void);
const char *raw_change_step(void);

#endif
