/* shard.ini: what it accepts, how it explains a mistake, and which names a pattern covers. */
#include "base/error.h"
#include "config/config.h"
#include "config/load.h"
#include "config/lookup.h"
#include "layout/codec.h"
#include "support/check.h"

#define USERS "[collection users]\nnamespace = app.users\n"

static int release(void **state)
{
    (void)state;
    json_release();
    return 0;
}

/* Returns the parsed layouts as text, or the error's message. */
static const char *outcome_of(const char *bytes, size_t length)
{
    config_t config = {0};
    bson_error_t error;
    const char *text = "";
    if (!config_parse(&config, "shard.ini", (const uint8_t *)bytes, length, &error)) {
        assert_int_equal(error.domain, APPSHARD_ERROR_DOMAIN);
        assert_int_equal(error.code, APPSHARD_ERROR_CONFIG);
        text = text_of("%s", error.message);
    }
    for (size_t i = 0; !strstr(text, "appshard: ") && i < config.layouts.count; i++) {
        const layout_t *layout = &config.layouts.items[i];
        text =
            text_of("%s%s %s.%s %" PRId64 " %s uri=%s\n", text, layout->section, layout->database,
                    layout->pattern, layout->retain_seconds,
                    json_text(tables_encode(&config.arena, layout)), config.uri ? config.uri : "");
    }
    config_free(&config);
    return text;
}

static const char *outcome(const char *text)
{
    return outcome_of(text, strlen(text));
}

static void the_shipped_file_gives_the_click_log(void **state)
{
    (void)state;
    static const char *const EXPECTED[] = {
        "clicks clicklog.clicks 172800",
        "\"name\" : \"by_uid\", \"fields\" : [ \"_id\", \"ad_id\", \"channel\", \"ts\", "
        "\"uid\" ], \"key\" : [ \"uid\" ], \"hash\" : \"charsum\", \"buckets\" : [ 256 ]",
        "uri=mongodb://127.0.0.1:27117",
    };
    const char *text = outcome(read_whole_file("shard.ini"));
    for (size_t i = 0; i < COUNT_OF(EXPECTED); i++) {
        assert_contains(text, EXPECTED[i]);
    }
}

static void spellings_do_not_matter(void **state)
{
    (void)state;
    const char *clean =
        outcome(USERS "key = uid, día\nhash = xxh3\ntime_field = ts\nretain = 2d\n");
    static const char *const VARIANTS[] = {
        "\xEF\xBB\xBF" USERS "key = uid, día\nhash = xxh3\ntime_field = ts\nretain = 48h",
        "[collection users]\r\nnamespace = app.users\r\nkey = uid, día\r\nhash = "
        "xxh3\r\ntime_field = ts\r\nretain = 2d\r\n",
        "[collection users]\rnamespace = app.users\rkey = uid, día\rhash = xxh3\rtime_field = "
        "ts\rretain = 2d\r",
        "  [ Collection\tusers ] ; who\n    NameSpace: 'app.users'\n\tKEY = \"uid\", \"día\" # "
        "both\n  Hash = \"XXH3\" ; even\n\n  time_field=ts\n  Retain = 2 Days\n",
        USERS "key = \"uid, día\"\nhash\xC2\xA0= xxh3\ntime_field = ts\nretain = 2D\n",
    };
    assert_contains(clean, "\"key\" : [ \"uid\", \"día\" ]");
    for (size_t i = 0; i < COUNT_OF(VARIANTS); i++) {
        assert_string_equal(outcome(VARIANTS[i]), clean);
    }
}

static void utf16_reads_as_utf8(void **state)
{
    (void)state;
    static const char TEXT[] =
        USERS "key = d\xEDp\n"; /* Latin-1 has one byte for each character. */
    char wide[2 * sizeof TEXT];
    for (size_t low = 0; low < 2; low++) {
        memset(wide, 0, sizeof wide);
        wide[low] = '\xFF';
        wide[1 - low] = '\xFE';
        for (size_t i = 0; TEXT[i]; i++) {
            wide[2 + 2 * i + low] = TEXT[i];
        }
        assert_string_equal(outcome_of(wide, sizeof wide), outcome(USERS "key = díp\n"));
        assert_string_equal(outcome_of(wide + 2, sizeof wide - 2), outcome(USERS "key = díp\n"));
    }
}

static void nothing_is_cut_short(void **state)
{
    (void)state;
    const char *uri = text_of("mongodb://h/?appname=%02000d", 7);
    assert_contains(outcome(text_of("[client]\nuri = %s\n" USERS, uri)), uri);
    assert_string_equal(outcome(text_of(USERS "; %0300d key = oops\n", 0)), outcome(USERS));
    const char *name = text_of("%060d", 1);
    assert_contains(outcome(text_of("[collection %s]\nnamespace = a.b\n[query %s.q]\nfields = x\n",
                                    name, name)),
                    text_of("%s a.b", name));
}

static void quotes_protect_a_comment_sign(void **state)
{
    (void)state;
    assert_contains(outcome(USERS "key = k\nbounds = \"a ; b\" ; one\n"), "[ [ \"a ; b\" ] ]");
}

static void quotes_make_a_split_value_text(void **state)
{
    (void)state;
    assert_contains(outcome(USERS "split_field = s\nsplit_values = true, 'false'\n"),
                    "{ \"value\" : true, \"label\" : \"true\" }, { \"value\" : \"false\"");
    assert_contains(outcome(USERS "split_field = s\nsplit_values = 1, \"2\", 'a, b', 007\n"),
                    "{ \"value\" : 1, \"label\" : \"1\" }, { \"value\" : \"2\", \"label\" : \"2\" "
                    "}, { \"value\" : \"a, b\", \"label\" : \"a, b\" }, { \"value\" : \"007\"");
}

static const struct {
    const char *text;
    const char *message;
} MISTAKES[] = {
    {"", "shard.ini:1: there is no [collection NAME] section"},
    {"key = uid\n", "shard.ini:1: \"key\" stands before any section"},
    {USERS "Bukets = 4\n",
     "shard.ini:3: unknown key \"Bukets\" in [collection users]; did you mean \"buckets\"?"},
    {USERS "key = a\nKey = b\n", "shard.ini:4: Key: is repeated; line 3"},
    {USERS "key = a\n  b\n", "shard.ini:4: expected \"key = value\""},
    {USERS "key =\n", "shard.ini:3: key: has no value"},
    {USERS "key = uid ts\n", "shard.ini:3: key: \"uid ts\" does not look like one field"},
    {USERS "key = “uid”\n", "shard.ini:3: key: \"“uid”\" is no field's name"},
    {USERS "key = -uid\n", "\"-uid\" does not look like one field"},
    {USERS "key = (a, b)\n", "\"(a\" does not look like one field"},
    {"[collection a]\nnamespace = app.users, app.orders\n", "does not look like one name"},
    {"[collection a]\nnamespace = mongodb://me:se.cret@h/db\n",
     "namespace: \"mongodb://\" cannot name"},
    {USERS "split_field = s\nsplit_values = [web, app]\n", "[web has a bracket"},
    {USERS "split_field = s\nsplit_values = null\n", "null goes to \"other\""},
    {USERS "split_field = s\nsplit_values = g1, gold, old1_x\n",
     "old1_x would pass for a generation"},
    {"[collection a]\nnamespace = d.a_*\nsplit_field = s\nsplit_values = web, mobile_web\n",
     "mobile_web of [collection a] ends in another"},
    {USERS "key = $where\n", "is no field's name"},
    {USERS "key = d\xEDp\n", "shard.ini:3: this line is not UTF-8"},
    {USERS "key = a\nhash = crc\n",
     "shard.ini:4: hash: \"crc\" is not known; write charsum or xxh3"},
    {USERS "key = a\nbuckets = 100\n", "shard.ini:4: buckets: charsum takes a power of two"},
    {USERS "key = a\nbuckets = 0\n",
     "shard.ini:4: buckets: \"0\" is not a whole number from 1 to 1024"},
    {USERS "key = a\nbuckets = 4, 4\n", "shard.ini:4: buckets: give one count"},
    {USERS "key = a, b\nbuckets = 64, 64\n", "multiply to more than 1024"},
    {USERS "buckets = 4\n", "shard.ini:3: buckets: means nothing without \"key\""},
    {USERS "key = a\nbounds = 5\nbounds = 5.0\n", "shard.ini:5: bounds: 5.0 is not above"},
    {USERS "key = a\nbounds = m\n", "shard.ini:4: bounds: m is not one value in Extended JSON"},
    {USERS "key = a\nbounds = 1, 2\n", "is not one value"},
    {USERS "key = a\nbounds = 1\nbuckets = 2\n", "ranges take the place of"},
    {USERS "time_field = t\nretain = 2\n", "shard.ini:4: retain: \"2\" is no length of time"},
    {USERS "retain = 2d\n", "retain: means nothing without \"time_field\""},
    {USERS "time_field = t\nperiod = week\n[query users.q]\nfields = a\nperiod = month\n",
     "both weeks and months"},
    {USERS "period = day\n", "shard.ini:3: period: needs \"time_field\""},
    {USERS "split_field = s\nsplit_values = 1, \"1\"\n", "would share a collection"},
    {USERS "split_field = s\nsplit_values = other\n", "is where the unlisted values go"},
    {USERS "split_field = s\nsplit_values = a$b\n", "cannot be part of a collection's name"},
    {USERS "fields = a\n", "shard.ini:3: fields: belongs under [query COLLECTION.NAME]"},
    {USERS "[query users.q]\n", "shard.ini:3: [query users.q] is empty; add \"fields = ...\""},
    {USERS "[query user.q]\nfields = a\n", "shard.ini:3: [query user.q] has no [collection user]"},
    {USERS "[query users.q]\nfields = a.b\n", "only top-level fields are copied"},
    {USERS "[query users.q]\nfields = a\nindex = b\n",
     "shard.ini:5: index: this table does not hold \"b\""},
    {USERS "[colection b]\n",
     "shard.ini:3: unknown section [colection b]; did you mean \"collection\"?"},
    {USERS "[collection b\n", "shard.ini:3: expected"},
    {USERS USERS, "shard.ini:3: [collection users] is repeated"},
    {"[collection a]\nnamespace = users\n",
     "shard.ini:2: namespace: \"users\" must name a database and a collection"},
    {"[collection a]\nnamespace = *.users\n", "cannot name a database"},
    {USERS "[collection b]\nnamespace = app.u*\n",
     "shard.ini:3: the namespace of [collection b] overlaps"},
    {"[collection a]\nnamespace = d.x*\n[collection b]\nnamespace = d.*y\n", "overlaps"},
    {USERS "key = a\n[collection b]\nnamespace = app.users_007\n",
     "could both take the name \"users_007\""},
    {USERS "[query users.q]\nkey = a\nfields = a\n[collection b]\nnamespace = app.users_q\n",
     "could both take the name \"users_q\""},
    {USERS "split_field = s\nsplit_values = web\n[query users.web]\nfields = a\n",
     "could both take the name \"users_web\""},
    {USERS "[query users.g2]\nfields = a\n", "could both take the name \"users_g2\""},
};

static void each_mistake_names_its_line_and_cause(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(MISTAKES); i++) {
        assert_contains(outcome(MISTAKES[i].text), MISTAKES[i].message);
    }
}

static void a_password_is_never_repeated(void **state)
{
    (void)state;
    static const char *const TEXTS[] = {
        "[client]\nuri = mongo://me:secret@h\n", "[client]\nmongodb://me:secret@h\n",
        "[client]\nurl = mongodb://me:secret@h\n", "[client]\nuri mongodb://me:secret@h\n",
        USERS "uri = mongodb://me:secret@h\n"};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        assert_contains(outcome(TEXTS[i]), "appshard: shard.ini:");
        assert_null(strstr(outcome(TEXTS[i]), "secret"));
    }
}

static void a_file_that_cannot_be_read_is_an_error(void **state)
{
    (void)state;
    static const char *const PATHS[][2] = {{"absent.ini", "cannot read absent.ini: No such file"},
                                           {"tests", "cannot read tests: Is a directory"},
                                           {"/dev/zero", "over the limit of 1 MB"}};
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        config_t config = {0};
        bson_error_t error;
        assert_false(config_load(&config, PATHS[i][0], &error));
        assert_contains(error.message, PATHS[i][1]);
        config_free(&config);
    }
}

static void a_pattern_never_covers_our_own_collections(void **state)
{
    (void)state;
    static const char TEXT[] =
        "[collection a]\nnamespace = d.*\nkey = k\nbuckets = 4\n[query a.q]\nkey = j\nfields = j\n";
    config_t config = {0};
    assert_true(config_parse(&config, "test", (const uint8_t *)TEXT, strlen(TEXT), NULL));
    assert_non_null(config_lookup(&config, "d", "logs").layout);
    assert_non_null(config_lookup(&config, "d", "logs_004").layout);
    assert_string_equal(config_lookup(&config, "d", "logs_q").table, "q");
    assert_int_equal(config_lookup(&config, "d", "logs_q").logical_length, 4);
    static const char *const OURS[] = {"logs_003",         "logs_q_255",   "logs_g2_000", "logs_g2",
                                       "appshard_layouts", "system.views", "$cmd"};
    for (size_t i = 0; i < COUNT_OF(OURS); i++) {
        assert_null(config_lookup(&config, "d", OURS[i]).layout);
    }
    assert_null(config_lookup(&config, "other", "logs").layout);
    config_free(&config);
}

static void the_version_macros_agree(void **state)
{
    (void)state;
    const char *start = text_of("%d.%d.", APPSHARD_MAJOR_VERSION, APPSHARD_MINOR_VERSION);
    assert_memory_equal(APPSHARD_VERSION, start, strlen(start));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shipped_file_gives_the_click_log),
        cmocka_unit_test(the_version_macros_agree),
        cmocka_unit_test(spellings_do_not_matter),
        cmocka_unit_test(utf16_reads_as_utf8),
        cmocka_unit_test(nothing_is_cut_short),
        cmocka_unit_test(quotes_protect_a_comment_sign),
        cmocka_unit_test(quotes_make_a_split_value_text),
        cmocka_unit_test(each_mistake_names_its_line_and_cause),
        cmocka_unit_test(a_password_is_never_repeated),
        cmocka_unit_test(a_file_that_cannot_be_read_is_an_error),
        cmocka_unit_test(a_pattern_never_covers_our_own_collections),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
