/* Encodes, decodes and compares the `tables` of a record. */
#include "layout/codec.h"

#include "base/doc.h"

static const bson_t *encode_bounds(arena_t *arena, const table_t *table)
{
    list_t bounds = list_new(arena);
    VEC_EACH (i, table->bounds) {
        list_t bound = list_new(arena);
        for (size_t j = 0; j < table->bounds.items[i].count; j++) {
            list_add_value(&bound, &table->bounds.items[i].values[j]);
        }
        list_add_array(&bounds, bound.doc);
    }
    return bounds.doc;
}

static void encode_key(arena_t *arena, const table_t *table, bson_t *definition)
{
    BSON_APPEND_ARRAY(definition, "key", list_of_strings(arena, &table->key));
    if (table->method == METHOD_RANGES) {
        BSON_APPEND_ARRAY(definition, "bounds", encode_bounds(arena, table));
    } else {
        list_t counts = list_new(arena);
        VEC_EACH (i, table->counts) {
            list_add_int(&counts, table->counts.items[i]);
        }
        BCON_APPEND(definition, "hash", BCON_UTF8(METHOD_WORDS[table->method]), "buckets",
                    BCON_ARRAY(counts.doc));
    }
    BSON_APPEND_UTF8(definition, "suffix", SUFFIX_WORDS[table->suffix]);
}

static void encode_split(arena_t *arena, const table_t *table, bson_t *definition)
{
    list_t values = list_new(arena);
    VEC_EACH (i, table->split_values) {
        bson_t *value = arena_doc(arena);
        BSON_APPEND_VALUE(value, "value", &table->split_values.items[i].value);
        BSON_APPEND_UTF8(value, "label", table->split_values.items[i].label);
        list_add(&values, value);
    }
    BCON_APPEND(definition, "split_field", BCON_UTF8(table->split_field), "split_values",
                BCON_ARRAY(values.doc));
}

bson_t *table_definition(arena_t *arena, const table_t *table)
{
    bson_t *definition = DOC(arena, "name", BCON_UTF8(table->name));
    if (!table_is_log(table)) {
        BSON_APPEND_ARRAY(definition, "fields", list_of_strings(arena, &table->fields));
    }
    if (table->key.count > 0) {
        encode_key(arena, table, definition);
    }
    if (table->split_field) {
        encode_split(arena, table, definition);
    }
    if (table->period != PERIOD_NONE) {
        BCON_APPEND(definition, "period", BCON_UTF8(PERIOD_WORDS[table->period]), "time_field",
                    BCON_UTF8(table->time_field));
    }
    return definition;
}

const bson_t *tables_encode(arena_t *arena, const layout_t *layout)
{
    list_t tables = list_new(arena);
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        bson_t *entry = table_definition(arena, table);
        BCON_APPEND(entry, "generation", BCON_INT32((int32_t)table->generation), "state",
                    BCON_UTF8(STATE_WORDS[table->state]));
        if (table->is_staged) {
            BSON_APPEND_BOOL(entry, "staged", true);
        }
        list_add(&tables, entry);
    }
    return tables.doc;
}

static void decode_strings(arena_t *arena, const bson_t *entry, const char *key, strings_t *strings)
{
    DOC_EACH (element, doc_child(arena, entry, key)) {
        if (iter_string(&element)) {
            VEC_PUSH(arena, *strings, iter_string(&element));
        }
    }
}

/* An absent or unknown word gives the first value. decode_table() catches an unknown one. */
static int decode_word(const bson_t *entry, const char *key, const char *const *words)
{
    return BSON_MAX(word_index(words, doc_string(entry, key)), 0);
}

static void decode_bounds(arena_t *arena, const bson_t *entry, table_t *table)
{
    DOC_EACH (element, doc_child(arena, entry, "bounds")) {
        tuple_t bound = {0};
        ITER_EACH (value, &element) {
            if (bound.count < MAX_KEY_FIELDS) {
                bound.values[bound.count++] = iter_value(&value);
            }
        }
        VEC_PUSH(arena, table->bounds, bound);
    }
}

static bool decode_key(arena_t *arena, const bson_t *entry, table_t *table)
{
    decode_strings(arena, entry, "key", &table->key);
    table->suffix = (suffix_t)decode_word(entry, "suffix", SUFFIX_WORDS);
    table->method = (method_t)decode_word(entry, "hash", METHOD_WORDS);
    if (doc_has(entry, "bounds")) {
        table->method = METHOD_RANGES;
    }
    decode_bounds(arena, entry, table);
    /* The product is capped at each step, so that damaged counts cannot overflow it. */
    uint64_t buckets = table->bounds.count + 1;
    DOC_EACH (element, doc_child(arena, entry, "buckets")) {
        const uint32_t count =
            BSON_ITER_HOLDS_INT32(&element) ? (uint32_t)bson_iter_int32(&element) : 0;
        buckets = BSON_MIN(buckets * count, (uint64_t)MAX_BUCKETS + 1);
        VEC_PUSH(arena, table->counts, count);
    }
    const size_t expected_counts = table->method == METHOD_RANGES ? 0 : table->key.count;
    return buckets >= 1 && buckets <= MAX_BUCKETS && table->key.count <= MAX_KEY_FIELDS &&
           table->counts.count == expected_counts;
}

static bool decode_split(arena_t *arena, const bson_t *entry, table_t *table)
{
    table->split_field = doc_string(entry, "split_field");
    DOC_EACH (element, doc_child(arena, entry, "split_values")) {
        const bson_t *pair = iter_doc(arena, &element);
        const split_value_t value = {doc_value(pair, "value"), doc_string(pair, "label")};
        if (!value.label || value.value.value_type == BSON_TYPE_EOD) {
            return false;
        }
        VEC_PUSH(arena, table->split_values, value);
    }
    return table->split_values.count <= MAX_SPLIT_VALUES;
}

static bool decode_table(arena_t *arena, const bson_t *entry, table_t *table)
{
    *table = (table_t){.name = doc_string(entry, "name"),
                       .generation = (uint32_t)doc_int(entry, "generation"),
                       .state = (table_state_t)decode_word(entry, "state", STATE_WORDS),
                       .is_staged = doc_flag(entry, "staged"),
                       .period = (period_unit_t)decode_word(entry, "period", PERIOD_WORDS),
                       .time_field = doc_string(entry, "time_field")};
    decode_strings(arena, entry, "fields", &table->fields);
    if (!table->name || table->generation == 0 ||
        word_index(STATE_WORDS, doc_string(entry, "state")) < 0 ||
        (table->period != PERIOD_NONE) != (table->time_field != NULL)) {
        return false;
    }
    if (!decode_key(arena, entry, table)) {
        return false;
    }
    if (!decode_split(arena, entry, table)) {
        return false;
    }
    /* The decoders skip what they do not understand. So an entry is sound only if the table encodes
     * back to the same bytes. */
    return bson_equal(table_definition(arena, table),
                      doc_except(arena, entry, NAMES("generation", "state", "staged")));
}

bool tables_decode(arena_t *arena, const bson_t *tables, const layout_t *configured,
                   layout_t *stored)
{
    *stored = *configured;
    memset(&stored->tables, 0, sizeof stored->tables);
    DOC_EACH (entry, tables) {
        table_t table;
        if (!decode_table(arena, iter_doc(arena, &entry), &table)) {
            return false;
        }
        const bool is_first = stored->tables.count == 0;
        if (table_is_log(&table) != is_first) {
            return false;
        }
        const table_t *namesake = layout_table(configured, table.name);
        if (namesake) {
            table.policy = namesake->policy;
        }
        VEC_PUSH(arena, stored->tables, table);
    }
    return stored->tables.count > 0 && stored->tables.count <= MAX_TABLES;
}

static const char *first_differing_key(arena_t *arena, const bson_t *left, const bson_t *right)
{
    DOC_EACH (field, left) {
        const char *key = bson_iter_key(&field);
        if (!bson_equal(doc_only(arena, left, NAMES(key)), doc_only(arena, right, NAMES(key)))) {
            return key;
        }
    }
    return NULL;
}

/* Returns the first difference in words, or NULL where the definitions are equal. */
static const char *table_differs(arena_t *arena, const table_t *stored, const table_t *configured)
{
    const bson_t *stored_definition = table_definition(arena, stored);
    const bson_t *configured_definition = table_definition(arena, configured);
    const char *key = first_differing_key(arena, stored_definition, configured_definition);
    if (!key) {
        key = first_differing_key(arena, configured_definition, stored_definition);
    }
    if (!key) {
        return NULL;
    }
    return arena_printf(arena, "\"%s\" of %s%s differs", key,
                        table_is_log(stored) ? "the log table" : "query table ", stored->name);
}

bool tables_alike(arena_t *arena, const table_t *left, const table_t *right)
{
    return left && right && !table_differs(arena, left, right);
}

const char *layout_difference(arena_t *arena, const layout_t *stored, const layout_t *configured)
{
    VEC_EACH (i, stored->tables) {
        const table_t *table = &stored->tables.items[i];
        const table_t *namesake = layout_table(configured, table->name);
        if (!namesake) {
            return arena_printf(arena, "query table %s is stored but not configured", table->name);
        }
        const char *difference = table_differs(arena, table, namesake);
        if (difference) {
            return difference;
        }
    }
    VEC_EACH (i, configured->tables) {
        if (!layout_table(stored, configured->tables.items[i].name)) {
            return arena_printf(arena, "query table %s is configured but not stored",
                                configured->tables.items[i].name);
        }
    }
    return NULL;
}

const bson_t *own_indexes_encode(arena_t *arena, const layout_t *layout)
{
    list_t entries = list_new(arena);
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        list_t keys = list_new(arena);
        VEC_EACH (i, table->policy.indexes) {
            list_add(&keys, table->policy.indexes.items[i]);
        }
        bson_t *entry = DOC(arena, "table", BCON_UTF8(table->name), "keys", BCON_ARRAY(keys.doc));
        if (table->policy.time_index) {
            BSON_APPEND_UTF8(entry, "time", table->policy.time_index);
        }
        list_add(&entries, entry);
    }
    return entries.doc;
}

void own_indexes_decode(arena_t *arena, const bson_t *own_indexes, const layout_t *layout)
{
    DOC_EACH (element, own_indexes) {
        const bson_t *entry = iter_doc(arena, &element);
        const char *name = doc_string(entry, "table");
        VEC_EACH (t, layout->tables) {
            table_t *table = &layout->tables.items[t];
            if (!name || strcmp(name, table->name) != 0) {
                continue;
            }
            table->policy.indexes = (docs_t){0};
            table->policy.time_index = doc_string(entry, "time");
            docs_add_array(arena, &table->policy.indexes, doc_child(arena, entry, "keys"));
        }
    }
}
