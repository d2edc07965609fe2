/* Turns the fields that --dates names into dates, in a document of any format. */
#ifndef APPSHARD_INPUT_DATE_FIELDS_H
#define APPSHARD_INPUT_DATE_FIELDS_H

#include "input/reader.h"

/* Replaces the reader's document with a copy in which those fields are dates. If one of them cannot
 * be read as a date, it gives the record a problem and returns false. */
bool date_fields_convert(reader_t *reader, input_record_t *record);

#endif
