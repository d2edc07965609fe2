/* What routing adds to a find that is in the cache, against the same find sent to its bucket by
 * hand. The two take turns at each find, on one connection. */
#include "bench/bench.h"

#include "terminal/terminal.h"

#include <dlfcn.h>

#define DATABASE "routing"
#define PLAIN_SPLIT "key = uid\nindex = uid, ts, channel, ad_id\n"

enum { CLICKS = 20000, BUCKETS = 256, UIDS = 101, WARMING_FINDS = 2000, FINDS = 40000 };

typedef struct {
    double by_hand;
    double routed;
} medians_t;

typedef mongoc_collection_t *(*open_fn)(mongoc_client_t *, const char *, const char *);

/* Returns the driver's own function, even where the preload library stands in front of it. */
static open_fn drivers_open_function(void)
{
    Dl_info driver;
    require(dladdr(mongoc_get_version(), &driver) != 0, "the driver's file", NULL);
    const void *address = dlsym(dlopen(driver.dli_fname, RTLD_NOW), "mongoc_client_get_collection");
    require(address, "the driver's own functions", NULL);
    open_fn open_collection;
    memcpy((void *)&open_collection, (const void *)&address, sizeof open_collection);
    return open_collection;
}

static size_t bucket_of(const visitor_t *visitor)
{
    size_t sum = 0;
    for (size_t i = 0; i < UID_LENGTH; i++) {
        sum += (unsigned char)visitor->text[i];
    }
    return sum % BUCKETS;
}

/* Runs one find on both stores, in an order that changes, and compares the answers. */
static void time_pair(const store_t *const stores[2], const bson_t *filter, const bson_t *opts,
                      size_t first, samples_t samples[2])
{
    uint64_t digests[2];
    for (size_t turn = 0; turn < 2; turn++) {
        const size_t i = (first + turn) % 2;
        bson_error_t error;
        const double start = monotonic_seconds();
        require(store_find(stores[i], filter, opts, &digests[i], &error), "a find", &error);
        samples_add(&samples[i], (monotonic_seconds() - start) * 1000);
    }
    require(digests[0] == digests[1] && digests[0] != 0, "the same rows from both", NULL);
}

static medians_t compare_with_hand(mongoc_client_t *client, const store_t *routed,
                                   const char *bucket_prefix)
{
    const open_fn open_collection = drivers_open_function();
    store_t buckets[BUCKETS];
    for (int i = 0; i < BUCKETS; i++) {
        char name[64];
        bson_snprintf(name, sizeof name, "%s_%03d", bucket_prefix, i);
        buckets[i] = (store_t){.plain = open_collection(client, DATABASE, name)};
    }
    const click_log_t log = click_log_new(CLICKS);
    bson_t *opts = narrow_find_options();
    samples_t samples[2] = {0};
    for (size_t number = 0; number < WARMING_FINDS + FINDS; number++) {
        if (number == WARMING_FINDS) {
            samples_clear(&samples[0]);
            samples_clear(&samples[1]);
        }
        const visitor_t visitor = click_visitor(&log, (int64_t)(number % UIDS));
        const store_t *const stores[2] = {&buckets[bucket_of(&visitor)], routed};
        bson_t *filter = BCON_NEW("uid", BCON_UTF8(visitor.text));
        time_pair(stores, filter, opts, number % 2, samples);
        bson_destroy(filter);
    }
    const medians_t medians = {samples_percentile(&samples[0], 0.5),
                               samples_percentile(&samples[1], 0.5)};
    samples_clear(&samples[0]);
    samples_clear(&samples[1]);
    bson_destroy(opts);
    for (int i = 0; i < BUCKETS; i++) {
        store_close(&buckets[i]);
    }
    return medians;
}

void measure_preloaded_routing(void)
{
    mongoc_client_t *client = mongoc_client_new(getenv("APPSHARD_URI"));
    const store_t store = store_open(NULL, client, DATABASE, "clicks");
    const medians_t medians = compare_with_hand(client, &store, "clicks");
    require(fwrite(&medians, sizeof medians, 1, stdout) == 1, "the pipe", NULL);
    store_close(&store);
    mongoc_client_destroy(client);
}

static medians_t run_preloaded(const contender_t *split, const click_log_t *log,
                               const char *program)
{
    char *text = layout_text(DATABASE, split->layout, log);
    export_layout(split, text);
    bson_free(text);
    const child_t child =
        child_start((const char *[]){command_path(), "run", "--", program, "--preloaded", NULL});
    medians_t medians = {0};
    require(fread(&medians, sizeof medians, 1, child.output) == 1, "the preloaded run", NULL);
    child_finish(&child);
    return medians;
}

static void record_pair(const char *work, medians_t medians)
{
    record_one(work, "by hand", medians.by_hand, "ms");
    record_one(work, "routed", medians.routed, "ms");
    record_target((target_t){work, medians.routed / medians.by_hand, 1.03, 1.01});
}

void measure_routing(contender_t *shipped, const char *program)
{
    const click_log_t log = click_log_new(CLICKS);
    contender_create(shipped, DATABASE, &log);
    contender_load(shipped, &log, 0, CLICKS);
    contender_settle(shipped);
    record_pair("A find against routing by hand: as shipped",
                compare_with_hand(shipped->client, &shipped->store, "clicks_by_uid"));
    contender_drop(shipped);

    contender_t split = *shipped;
    split.layout = PLAIN_SPLIT;
    contender_create(&split, DATABASE, &log);
    contender_load(&split, &log, 0, CLICKS);
    contender_settle(&split);
    record_pair("A find against routing by hand: a plain split",
                compare_with_hand(split.client, &split.store, "clicks"));
    record_pair("A find against routing by hand: a plain split, preloaded",
                run_preloaded(&split, &log, program));
    contender_drop(&split);
}
