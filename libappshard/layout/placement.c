/* Reads a document's partition key, and turns it into a position on each axis. */
#include "layout/placement.h"

#include "base/doc.h"
#include "base/error.h"
#include "base/path.h"
#include "layout/hash.h"
#include "layout/order.h"
#include "layout/period.h"

/* The document to place is `doc` with the assignments applied. Either may be NULL. */
typedef struct {
    const bson_t *doc;
    const assignments_t *assignments;
    bool reject_missing; /* A missing key field is an error. */
    bson_error_t *error;
} placement_input_t;

static bson_value_t child_value(const bson_value_t *parent, const char *name, size_t length)
{
    bson_iter_t iter;
    if (parent->value_type == BSON_TYPE_DOCUMENT &&
        bson_iter_init_from_data(&iter, parent->value.v_doc.data, parent->value.v_doc.data_len) &&
        bson_iter_find_w_len(&iter, name, (int)length)) {
        return iter_value(&iter);
    }
    return (bson_value_t){0};
}

/* Returns the value at a path below `value`. If the path runs into an array, it returns that array,
 * so that the caller can refuse it. */
static bson_value_t descend(bson_value_t value, const char *path)
{
    while (*path && value.value_type != BSON_TYPE_ARRAY) {
        const size_t length = strcspn(path, ".");
        value = child_value(&value, path, length);
        path += length + (path[length] == '.' ? 1 : 0);
    }
    return value;
}

/* The last assignment at or above the path overrides the earlier ones and the document. */
static bson_value_t value_at(const placement_input_t *input, const char *path)
{
    for (size_t i = input->assignments ? input->assignments->count : 0; i-- > 0;) {
        const assignment_t *assignment = &input->assignments->items[i];
        if (path_within(path, assignment->path)) {
            const char *rest = path + strlen(assignment->path);
            return descend(assignment->value, *rest ? rest + 1 : rest);
        }
    }
    bson_value_t root = {0};
    if (input->doc) {
        root.value_type = BSON_TYPE_DOCUMENT;
        root.value.v_doc.data = (uint8_t *)bson_get_data(input->doc);
        root.value.v_doc.data_len = input->doc->len;
    }
    return descend(root, path);
}

bson_value_t place_read(const bson_t *doc, const char *path)
{
    return value_at(&(placement_input_t){.doc = doc}, path);
}

static bool read_field(const placement_input_t *input, const char *path, bson_value_t *value)
{
    *value = value_at(input, path);
    if (value->value_type == BSON_TYPE_ARRAY) {
        return FAIL(input->error, APPSHARD_ERROR_KEY,
                    "\"%s\" places the document, so it cannot be an array or lie in one; store one "
                    "value there, or choose another field in shard.ini",
                    path);
    }
    return true;
}

uint16_t place_split_value(const table_t *table, const bson_value_t *value)
{
    uint16_t index = 0;
    while (index < table->split_values.count &&
           value_compare(&table->split_values.items[index].value, value) != 0) {
        index++;
    }
    return index;
}

uint32_t place_digit(const table_t *table, size_t field, const bson_value_t *value)
{
    return (uint32_t)(hash_value(table->method, value) % table->counts.items[field]);
}

int tuple_compare(const tuple_t *left, const tuple_t *right)
{
    int order = 0;
    for (size_t i = 0; order == 0 && i < left->count && i < right->count; i++) {
        order = value_compare(&left->values[i], &right->values[i]);
    }
    return order;
}

/* A key's bucket is the number of bounds at or below it. */
static uint16_t ranged_bucket(const table_t *table, const tuple_t *key)
{
    size_t low = 0;
    size_t high = table->bounds.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (tuple_compare(&table->bounds.items[middle], key) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return (uint16_t)low;
}

static uint16_t hashed_bucket(const table_t *table, const tuple_t *key)
{
    uint32_t bucket = 0;
    for (size_t i = 0; i < key->count; i++) {
        bucket = bucket * table->counts.items[i] + place_digit(table, i, &key->values[i]);
    }
    return (uint16_t)bucket;
}

uint16_t place_tuple(const table_t *table, const tuple_t *key)
{
    if (table->method == METHOD_RANGES) {
        return ranged_bucket(table, key);
    }
    return hashed_bucket(table, key);
}

static bool place_key(const table_t *table, const placement_input_t *input, uint16_t *bucket)
{
    tuple_t key;
    key.count = table->key.count;
    VEC_EACH (i, table->key) {
        if (!read_field(input, table->key.items[i], &key.values[i])) {
            return false;
        }
        if (input->reject_missing && key.values[i].value_type == BSON_TYPE_EOD) {
            return FAIL(input->error, APPSHARD_ERROR_KEY,
                        "the document has no \"%s\", and missing_key is reject; give it the field, "
                        "or set missing_key = accept",
                        table->key.items[i]);
        }
    }
    *bucket = place_tuple(table, &key);
    return true;
}

static bool place(const table_t *table, const placement_input_t *input, partition_t *partition)
{
    bson_value_t value;
    *partition = (partition_t){0};
    if (table->split_field) {
        if (!read_field(input, table->split_field, &value)) {
            return false;
        }
        partition->value = place_split_value(table, &value);
    }
    if (table->period != PERIOD_NONE) {
        if (!read_field(input, table->time_field, &value)) {
            return false;
        }
        partition->period = value.value_type == BSON_TYPE_DATE_TIME
                                ? period_of(table->period, value.value.v_datetime)
                                : PERIOD_UNDATED;
    }
    return place_key(table, input, &partition->bucket);
}

bool place_stored(const table_t *table, const bson_t *doc, partition_t *partition,
                  bson_error_t *error)
{
    const placement_input_t input = {.doc = doc, .error = error};
    return place(table, &input, partition);
}

bool place_new(const table_t *table, const bson_t *doc, const assignments_t *assignments,
               partition_t *partition, bson_error_t *error)
{
    const placement_input_t input = {doc, assignments,
                                     table->policy.missing_key == MISSING_KEY_REJECT, error};
    return place(table, &input, partition);
}

partition_t first_partition(const table_t *table)
{
    return (partition_t){.period = table->period == PERIOD_NONE ? 0 : PERIOD_UNDATED};
}

int partition_compare(const partition_t *left, const partition_t *right)
{
    if (left->value != right->value) {
        return left->value - right->value;
    }
    if (left->period != right->period) {
        return left->period < right->period ? -1 : 1;
    }
    return left->bucket - right->bucket;
}

void row_append(bson_t *row, const strings_t *fields, const bson_t *doc)
{
    bson_iter_t id;
    if (bson_iter_init_find(&id, doc, "_id")) {
        doc_append_iter(row, &id);
    }
    DOC_EACH (field, doc) {
        if (!iter_is(&field, "_id") && strings_contain(fields, bson_iter_key(&field))) {
            doc_append_iter(row, &field);
        }
    }
}
