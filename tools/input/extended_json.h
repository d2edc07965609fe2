/* Gives the objects of Extended JSON, such as {"$oid": "..."}, their BSON types. */
#ifndef APPSHARD_INPUT_EXTENDED_JSON_H
#define APPSHARD_INPUT_EXTENDED_JSON_H

#include <bson/bson.h>

/* Appends the value that the object stands for, or the object itself if it is plain data. Objects
 * within it must have been converted already. Returns NULL, or a static message if the object has a
 * key that Extended JSON reserves and is not in that key's form. */
const char *extended_json_append(bson_t *doc, const char *key, const bson_t *object);

#endif
