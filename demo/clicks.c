#include "clicks.h"

#include <time.h>

static const int64_t DAY_MILLISECONDS = 86400000;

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

/* Each bit of the seed changes about half of the result's. */
uint64_t scramble(uint64_t seed)
{
    for (int round = 0; round < 3; round++) {
        seed = (seed + UINT64_C(0x9E3779B97F4A7C15)) * UINT64_C(0xD1342543DE82EF95);
        seed ^= seed >> 32U;
    }
    return seed;
}

static void write_hex(char *to, size_t length, uint64_t seed)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < length; i++) {
        bits = i % 16 == 0 ? scramble(seed * 64 + i / 16) : bits >> 4U;
        to[i] = "0123456789ABCDEF"[bits % 16];
    }
    to[length] = '\0';
}

click_log_t click_log_new(int64_t count)
{
    return (click_log_t){count,
                         ((int64_t)time(NULL) * 1000 / DAY_MILLISECONDS - 2) * DAY_MILLISECONDS};
}

uint64_t click_visitor_number(const click_log_t *log, int64_t number)
{
    return scramble((uint64_t)number) % (uint64_t)(log->count / CLICKS_PER_VISITOR + 1);
}

visitor_t click_visitor(const click_log_t *log, int64_t number)
{
    visitor_t visitor;
    write_hex(visitor.text, UID_LENGTH, click_visitor_number(log, number));
    return visitor;
}

static void append_link(bson_t *doc, const char *key, const char *start, size_t token_length,
                        uint64_t seed)
{
    char link[256];
    char *token = stpcpy(link, start);
    write_hex(token, token_length, seed);
    BSON_APPEND_UTF8(doc, key, link);
}

void click_append(const click_log_t *log, int64_t number, bson_t *doc)
{
    const uint64_t chance = scramble(~(uint64_t)number);
    char address[24];
    bson_snprintf(address, sizeof address, "198.51.100.%u", (unsigned)(chance >> 40U) % 256);
    BSON_APPEND_UTF8(doc, "uid", click_visitor(log, number).text);
    BSON_APPEND_DATE_TIME(doc, "ts",
                          log->first_time + (int64_t)((double)number / (double)log->count * 2 *
                                                      (double)DAY_MILLISECONDS));
    BSON_APPEND_UTF8(doc, "channel", CHANNELS[chance % 8]);
    BSON_APPEND_INT32(doc, "ad_id", (int32_t)((chance >> 8U) % 5000));
    BSON_APPEND_UTF8(doc, "ip", address);
    BSON_APPEND_UTF8(doc, "country", COUNTRIES[(chance >> 24U) % 8]);
    BSON_APPEND_UTF8(doc, "user_agent", BROWSERS[(chance >> 32U) % 4]);
    append_link(doc, "url",
                "https://shop.example/landing/spring-sale?utm_source=network&utm_medium=cpc&click=",
                64, chance);
    append_link(doc, "referrer", "https://news.example/articles/2026/technology/story?ref=", 32,
                chance + 1);
    append_link(doc, "cookie", "session=", 64, chance + 2);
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
    return fflush(file) == 0 && !ferror(file);
}
