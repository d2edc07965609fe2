/* Random values and documents, as JSON text. */
#ifndef TESTS_DIFFERENTIAL_VALUES_H
#define TESTS_DIFFERENTIAL_VALUES_H

const char *key_value(void);
const char *small_number(void);
const char *value_for(const char *field);
const char *any_field(void);
const char *maybe_field(unsigned percent, const char *field);
/* Makes an object of fields that each end in a comma and a space. */
const char *object(const char *parts);
const char *fresh_id(void);
const char *document_with(const char *id);
const char *new_document(void);

#endif
