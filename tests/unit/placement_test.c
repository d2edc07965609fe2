/* Placement is a storage format: none of these values may ever change. */
#include "clicks.h"
#include "config/config.h"
#include "layout/names.h"
#include "layout/period.h"
#include "support/check.h"

static config_t config;

static int release(void **state)
{
    (void)state;
    config_free(&config);
    config = (config_t){0};
    json_release();
    return 0;
}

/* Returns the log table of a collection with these settings. It ends the life of the one before. */
static const table_t *table_with(const char *keys)
{
    release(NULL);
    const char *text = text_of("[collection c]\nnamespace = d.c\n%s", keys);
    bson_error_t error;
    assert_ok(config_parse(&config, "test", (const uint8_t *)text, strlen(text), &error), error);
    return layout_log(&config.layouts.items[0]);
}

/* Returns the name of the document's collection, or the error's message. It also checks that the
 * name parses back to the same partition. */
static const char *name_for(const table_t *table, const char *doc)
{
    partition_t partition;
    partition_t parsed;
    bson_error_t error;
    if (!place_new(table, json("%s", doc), NULL, &partition, &error)) {
        return text_of("%s", error.message);
    }
    const char *name = partition_name(&config.arena, "c", table, partition);
    assert_true(name_is_partition(name, "c", table, &parsed));
    assert_int_equal(partition_compare(&partition, &parsed), 0);
    return name;
}

static const struct {
    const char *value;
    int charsum;
    int xxh3;
} STORED_BUCKETS[] = {
    {"'AB4A821C5DB3930C32A34000799F2D710E36'", 235, 254},
    {"'é'", 108, 179},
    {"''", 0, 194},
    {"'a\\u0000b'", 195, 81},
    {"{'$symbol': 'é'}", 108, 179},
    {"'7'", 55, 250},
    {"7", 55, 250},
    {"{'$numberLong': '7'}", 55, 250},
    {"7.0", 55, 250},
    {"{'$numberDecimal': '0.700E+1'}", 55, 250},
    {"-1", 94, 31},
    {"-0.0", 48, 85},
    {"{'$numberDecimal': '-0E+30'}", 48, 85},
    {"{'$numberLong': '-9223372036854775808'}", 22, 145},
    {"-9223372036854775808.0", 22, 145},
    {"{'$numberDecimal': '1E+18'}", 145, 50},
    {"1e18", 145, 50},
    {"{'$oid': '0102030405060708090a0b0c'}", 78, 15},
    {"{'$binary': {'base64': 'AQL/', 'subType': '04'}}", 2, 6},
    {"{'$date': {'$numberLong': '258'}}", 3, 48},
    {"9223372036854775808.0", 0, 0},
    {"2.5", 0, 0},
    {"{'$numberDecimal': '2.5'}", 0, 0},
    {"{'$numberDouble': 'NaN'}", 0, 0},
    {"{'$numberDouble': 'Infinity'}", 0, 0},
    {"null", 0, 0},
    {"true", 0, 0},
    {"{'a': 1}", 0, 0},
    {"{'$timestamp': {'t': 5, 'i': 6}}", 0, 0},
    {"{'$minKey': 1}", 0, 0},
};

static void each_kind_of_key_has_its_bucket(void **state)
{
    (void)state;
    for (int xxh3 = 0; xxh3 < 2; xxh3++) {
        const table_t *table = table_with(xxh3 ? "key = k\nhash = xxh3\n" : "key = k\n");
        for (size_t i = 0; i < COUNT_OF(STORED_BUCKETS); i++) {
            const char *doc = text_of("{'k': %s}", STORED_BUCKETS[i].value);
            assert_string_equal(text_of("%s %s", doc, name_for(table, doc)),
                                text_of("%s c_%03d", doc,
                                        xxh3 ? STORED_BUCKETS[i].xxh3 : STORED_BUCKETS[i].charsum));
        }
        assert_string_equal(name_for(table, "{}"), "c_000");
    }
}

static void names_have_each_axis_in_order(void **state)
{
    (void)state;
    const table_t *table = table_with("key = k\nsuffix = binary\nsplit_field = s\nsplit_values = "
                                      "web, 1, \"2\"\ntime_field = t\nperiod = hour\n");
    assert_string_equal(
        name_for(table, "{'k': 'é', 's': 'web', 't': {'$date': '2026-12-25T09:59:59Z'}}"),
        "c_web_2026122509_01101100");
    assert_string_equal(name_for(table, "{'s': 1.0, 't': {'$date': {'$numberLong': '-1'}}}"),
                        "c_1_1969123123_00000000");
    assert_string_equal(name_for(table, "{'s': '1', 't': '2026-12-25'}"),
                        "c_other_undated_00000000");
    assert_string_equal(
        name_for(table, "{'s': '2', 't': {'$date': {'$numberLong': '9223372036854775807'}}}"),
        "c_2_9999123123_00000000");
    assert_string_equal(
        name_for(table, "{'s': 2, 't': {'$date': {'$numberLong': '-9223372036854775808'}}}"),
        "c_other_0000010100_00000000");
    assert_string_equal(name_for(table_with("time_field = t\nperiod = day\n"),
                                 "{'t': {'$date': '2024-02-29T23:59:59Z'}}"),
                        "c_20240229");
}

/* The C library is the oracle, over one whole cycle of the calendar. */
static void weeks_and_months_are_those_of_the_calendar(void **state)
{
    (void)state;
    for (time_t now = INT64_C(-86400) * 50000 - 1; now < INT64_C(86400) * 97000; now += 86400) {
        for (period_unit_t unit = PERIOD_WEEK; unit <= PERIOD_MONTH; unit++) {
            struct tm time;
            char expected[PERIOD_LABEL_BYTES];
            assert_true(strftime(expected, sizeof expected, unit == PERIOD_WEEK ? "%Gw%V" : "%Y%m",
                                 gmtime_r(&now, &time)) > 0);
            const int32_t period = period_of(unit, now * 1000);
            char label[PERIOD_LABEL_BYTES];
            period_label(unit, period, label);
            assert_string_equal(label, expected);
            int32_t parsed;
            assert_true(period_parse(unit, label, strlen(label), &parsed) && parsed == period);
            assert_true(period_start(unit, period) <= now * 1000 &&
                        now * 1000 < period_start(unit, period + 1));
        }
    }
    int32_t parsed;
    assert_false(period_parse(PERIOD_WEEK, "2025w53", 7, &parsed));
    assert_false(period_parse(PERIOD_MONTH, "202513", 6, &parsed));
    const table_t *table = table_with("time_field = t\nperiod = week\n");
    assert_string_equal(
        name_for(table, "{'t': {'$date': {'$numberLong': '-9223372036854775808'}}}"), "c_0000w01");
    assert_string_equal(name_for(table, "{'t': {'$date': {'$numberLong': '9223372036854775807'}}}"),
                        "c_9999w52");
}

static void compound_and_ranged_keys(void **state)
{
    (void)state;
    assert_string_equal(
        name_for(table_with("key = a, b.c\nbuckets = 16, 4\n"), "{'a': 'c', 'b': {'c': 'b'}}"),
        "c_014");
    assert_string_equal(name_for(table_with("key = a, b\n"), "{'a': 'c', 'b': 'b'}"), "c_099");
    const table_t *ranged = table_with("key = a, b\nbounds = 10\nbounds = [\"m\", 5]\n");
    assert_string_equal(name_for(ranged, "{}"), "c_000");
    assert_string_equal(name_for(ranged, "{'a': 9.99}"), "c_000");
    assert_string_equal(name_for(ranged, "{'a': {'$numberDecimal': '10'}}"), "c_001");
    assert_string_equal(name_for(ranged, "{'a': 'm', 'b': 4}"), "c_001");
    assert_string_equal(name_for(ranged, "{'a': 'm', 'b': 5}"), "c_002");
    assert_string_equal(name_for(ranged, "{'a': true}"), "c_002");
}

static void arrays_and_missing_keys_are_refused(void **state)
{
    (void)state;
    const table_t *table =
        table_with("key = a.b\nmissing_key = reject\nsplit_field = s\nsplit_values = x\n");
    static const struct {
        const char *doc;
        const char *message;
    } REFUSED[] = {
        {"{'a': {'b': []}}", "\"a.b\" places the document"},
        {"{'a': [{'b': 1}]}", "\"a.b\" places the document"},
        {"{'a': {'b': 1}, 's': ['x']}", "\"s\" places the document"},
        {"{'a': 1}", "has no \"a.b\""},
    };
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++) {
        assert_contains(name_for(table, REFUSED[i].doc), REFUSED[i].message);
    }
    assert_string_equal(name_for(table, "{'a': {'b': null}}"), "c_other_000");
}

static void near_names_are_not_partitions(void **state)
{
    (void)state;
    const table_t *table = table_with("key = k\nbuckets = 16\n");
    partition_t partition;
    static const char *const NAMES[] = {"c",     "c_",     "c_016",    "c_15",    "c_0015",
                                        "c_+15", "cc_015", "c_g2_015", "c_x_015", "_015"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        assert_false(name_is_partition(NAMES[i], "c", table, &partition));
    }
}

typedef enum { KEY_HEX, KEY_UUID, KEY_CONSECUTIVE, KEY_KINDS } key_kind_t;

enum { KEY_TEXT_LENGTH = 36 };

/* Returns the key with this number. A string is written to `text`. */
static bson_value_t make_key(key_kind_t kind, uint64_t number, char text[KEY_TEXT_LENGTH + 1])
{
    if (kind == KEY_CONSECUTIVE) {
        return (bson_value_t){.value_type = BSON_TYPE_INT64,
                              .value.v_int64 = 10000000 + (int64_t)number};
    }
    bson_snprintf(text, KEY_TEXT_LENGTH + 1,
                  kind == KEY_HEX ? "%016" PRIX64 "%016" PRIX64 "%04" PRIX64
                                  : "%016" PRIx64 "%016" PRIx64 "%04" PRIx64,
                  hash_u64(3 * number), hash_u64(3 * number + 1), hash_u64(3 * number + 2) % 65536);
    if (kind == KEY_UUID) {
        text[8] = text[13] = text[18] = text[23] = '-';
        text[14] = '4';
    }
    return (bson_value_t){.value_type = BSON_TYPE_UTF8, .value.v_utf8 = {text, KEY_TEXT_LENGTH}};
}

static void xxh3_spreads_evenly(void **state)
{
    (void)state;
    enum { KEYS = 1000000 };
    const table_t *table = table_with("key = k\nhash = xxh3\n");
    for (key_kind_t kind = 0; kind < KEY_KINDS; kind++) {
        int counts[256] = {0};
        int fullest = 0;
        for (uint64_t i = 0; i < KEYS; i++) {
            char text[KEY_TEXT_LENGTH + 1];
            const bson_value_t key = make_key(kind, i, text);
            const uint32_t bucket = place_digit(table, 0, &key);
            counts[bucket]++;
            fullest = BSON_MAX(fullest, counts[bucket]);
        }
        print_message("  %.3f times the mean\n", fullest * 256.0 / KEYS);
        assert_true(fullest * 256.0 / KEYS <= 1.08);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_key_has_its_bucket),
        cmocka_unit_test(names_have_each_axis_in_order),
        cmocka_unit_test(weeks_and_months_are_those_of_the_calendar),
        cmocka_unit_test(compound_and_ranged_keys),
        cmocka_unit_test(arrays_and_missing_keys_are_refused),
        cmocka_unit_test(near_names_are_not_partitions),
        cmocka_unit_test(xxh3_spreads_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
