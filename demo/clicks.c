/* Derives each field of a click from a hash of the click's number. */
#include "clicks.h"

#include <time.h>

static const int64_t DAY_MILLISECONDS = 86400000;
static const int64_t HOUR_MILLISECONDS = 3600000;
static const int64_t QUIET_HOURS = 4; /* after each midnight, without clicks */

static const char *const CHANNELS[] = {"web", "web", "app", "app", "web", "app", "web", "mail"};
static const char *const COUNTRIES[] = {"US", "DE", "BR", "IN", "JP", "FR", "GB", "CN"};
static const char *const BROWSERS[] = {
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like "
    "Gecko) Mobile/15E148",
    "Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 "
    "Mobile Safari/537.36",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/17.5 Safari/605",
};

uint64_t hash_u64(uint64_t value)
{
    for (int round = 0; round < 3; round++) {
        value = (value + UINT64_C(0x9E3779B97F4A7C15)) * UINT64_C(0xD1342543DE82EF95);
        value ^= value >> 32U;
    }
    return value;
}

/* Writes `length` hex digits that depend only on `value`, and a NUL. One hash gives 16 digits. */
static void write_hex(char *to, size_t length, uint64_t value)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < length; i++) {
        if (i % 16 == 0) {
            bits = hash_u64(value * 64 + i / 16);
        }
        to[i] = "0123456789ABCDEF"[bits % 16];
        bits >>= 4U;
    }
    to[length] = '\0';
}

click_log_t click_log_new(int64_t count)
{
    const int64_t today = (int64_t)time(NULL) * 1000 / DAY_MILLISECONDS;
    return (click_log_t){.count = count, .first_time = (today - 2) * DAY_MILLISECONDS};
}

int64_t click_log_first_of_day(const click_log_t *log, int64_t day)
{
    return (day * log->count + 1) / 2;
}

int64_t click_log_midnight(const click_log_t *log, int64_t day)
{
    return log->first_time + day * DAY_MILLISECONDS;
}

int click_log_retain_hours(const click_log_t *log)
{
    const int64_t now = (int64_t)time(NULL) * 1000;
    /* A purge goes by the server's clock where that is behind, so this leaves an hour to spare. */
    return (int)((now - click_log_midnight(log, 1)) / HOUR_MILLISECONDS) - 1;
}

int64_t click_time(const click_log_t *log, int64_t number)
{
    const int64_t day = 2 * number / log->count;
    const double share_of_day = (double)(2 * number % log->count) / (double)log->count;
    const int64_t quiet = QUIET_HOURS * HOUR_MILLISECONDS;
    return click_log_midnight(log, day) + quiet +
           (int64_t)(share_of_day * (double)(DAY_MILLISECONDS - quiet));
}

uint64_t click_visitor_number(const click_log_t *log, int64_t number)
{
    return hash_u64((uint64_t)number) % (uint64_t)(log->count / CLICKS_PER_VISITOR + 1);
}

visitor_t click_visitor(const click_log_t *log, int64_t number)
{
    visitor_t visitor;
    write_hex(visitor.text, UID_LENGTH, click_visitor_number(log, number));
    return visitor;
}

static void append_with_token(bson_t *doc, const char *key, const char *prefix, size_t token_length,
                              uint64_t value)
{
    char text[256];
    char *token = stpcpy(text, prefix);
    write_hex(token, token_length, value);
    BSON_APPEND_UTF8(doc, key, text);
}

void click_append_narrow(const click_log_t *log, int64_t number, bson_t *doc)
{
    const uint64_t random_bits = hash_u64(~(uint64_t)number);
    BSON_APPEND_UTF8(doc, "uid", click_visitor(log, number).text);
    BSON_APPEND_DATE_TIME(doc, "ts", click_time(log, number));
    BSON_APPEND_UTF8(doc, "channel", CHANNELS[random_bits % 8]);
    BSON_APPEND_INT32(doc, "ad_id", (int32_t)((random_bits >> 8U) % 5000));
}

void click_append(const click_log_t *log, int64_t number, bson_t *doc)
{
    const uint64_t random_bits = hash_u64(~(uint64_t)number);
    char address[24];
    bson_snprintf(address, sizeof address, "198.51.100.%u", (unsigned)(random_bits >> 40U) % 256);
    click_append_narrow(log, number, doc);
    BSON_APPEND_UTF8(doc, "ip", address);
    BSON_APPEND_UTF8(doc, "country", COUNTRIES[(random_bits >> 24U) % 8]);
    BSON_APPEND_UTF8(doc, "user_agent", BROWSERS[(random_bits >> 32U) % 4]);
    append_with_token(
        doc, "url",
        "https://shop.example/landing/spring-sale?utm_source=network&utm_medium=cpc&click=", 64,
        random_bits);
    append_with_token(doc, "referrer",
                      "https://news.example/articles/2026/technology/story?ref=", 32,
                      random_bits + 1);
    append_with_token(doc, "cookie", "session=", 64, random_bits + 2);
}

bool clicks_print(const click_log_t *log, FILE *file)
{
    bson_t click = BSON_INITIALIZER;
    for (int64_t number = 0; number < log->count && !ferror(file); number++) {
        bson_reinit(&click);
        click_append(log, number, &click);
        char *json = bson_as_relaxed_extended_json(&click, NULL);
        fprintf(file, "%s\n", json);
        bson_free(json);
    }
    bson_destroy(&click);
    const bool flushed = fflush(file) == 0;
    return flushed && !ferror(file);
}
