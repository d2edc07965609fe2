#include "ladder.h"

#include "terminal/report.h"
#include "terminal/terminal.h"

enum { FINDS = 1000, SCANS = 3 };

typedef struct {
    const char *title;
    const char *collection;
    bool through_library;
    size_t finds;
    double seconds[FINDS];
    uint64_t digests[FINDS];
} rung_t;

char *ladder_configuration(const appshard_t *users, const char *database)
{
    bson_t description;
    bson_t table;
    const char *hash = "charsum";
    int64_t buckets = 256;
    appshard_describe(users, &description);
    if (report_item(&description, "collections.0.tables", 1, &table) &&
        report_has(&table, "hash")) {
        hash = report_text(&table, "hash");
        buckets = report_count(&table, "buckets.0");
    }
    char *text = bson_strdup_printf(
        "[collection clicks]\nnamespace = %s.clicks\ntime_field = ts\nretain = 2d\n"
        "[collection narrow]\nnamespace = %s.narrow\nindex = uid\n"
        "[collection by_channel]\nnamespace = %s.by_channel\nindex = uid\n"
        "split_field = channel\nsplit_values = web, app\n"
        "[query clicks.by_uid]\nkey = uid\nhash = %s\nbuckets = %" PRId64
        "\nfields = uid, ts, channel, ad_id\n",
        database, database, database, hash, buckets);
    bson_destroy(&description);
    return text;
}

bson_t *ladder_find_options(void)
{
    return BCON_NEW("projection", "{", "_id", BCON_INT32(0), "uid", BCON_INT32(1), "ts",
                    BCON_INT32(1), "channel", BCON_INT32(1), "ad_id", BCON_INT32(1), "}");
}

static uint64_t digest_of(const bson_t *row)
{
    uint64_t digest = 0;
    for (uint32_t i = 0; i < row->len; i++) {
        digest = digest * 1099511628211U + bson_get_data(row)[i];
    }
    return scramble(digest);
}

/* The rows' digests are summed, so their order does not matter. */
static bool time_find(demo_t *demo, rung_t *rung, size_t index, const bson_t *opts)
{
    bson_t *filter =
        BCON_NEW("uid", BCON_UTF8(click_visitor(&demo->log, (int64_t)(scramble(index + 1) %
                                                                      (uint64_t)demo->log.count))
                                      .text));
    mongoc_collection_t *plain =
        mongoc_client_get_collection(demo->client, demo->database, rung->collection);
    appshard_collection_t *logical =
        appshard_get_collection(demo->shard, demo->client, demo->database, rung->collection);
    const bson_t *row;
    rung->digests[index] = 0;
    const double start = seconds_now();
    appshard_cursor_t *cursor =
        rung->through_library
            ? appshard_collection_find_with_opts(logical, filter, opts, NULL)
            : appshard_cursor_wrap(mongoc_collection_find_with_opts(plain, filter, opts, NULL));
    while (appshard_cursor_next(cursor, &row)) {
        rung->digests[index] += digest_of(row);
    }
    rung->seconds[index] = seconds_now() - start;
    const bool ok = !appshard_cursor_error(cursor, &demo->error);
    appshard_cursor_destroy(cursor);
    appshard_collection_destroy(logical);
    mongoc_collection_destroy(plain);
    bson_destroy(filter);
    return ok && !demo_interrupted(demo);
}

/* The rungs take turns, so that each meets the same server. */
static bool time_rungs(demo_t *demo, rung_t *rungs, size_t count)
{
    progress_t progress = {0};
    bson_t *opts = ladder_find_options();
    bool ok = true;
    for (size_t i = 0; ok && i < rungs[0].finds; i++) {
        progress_draw(&progress, "timing finds", (int64_t)i, (int64_t)rungs[0].finds, NULL);
        for (size_t turn = 0; ok && turn < count; turn++) {
            ok = time_find(demo, &rungs[(i + turn) % count], i, opts);
        }
    }
    progress_clear(&progress);
    bson_destroy(opts);
    return ok;
}

static bool copy_rows(demo_t *demo, const char *name)
{
    appshard_collection_t *source =
        appshard_get_collection(demo->shard, demo->client, demo->database, "clicks");
    appshard_collection_t *copy =
        appshard_get_collection(demo->shard, demo->client, demo->database, name);
    appshard_writer_t *writer = appshard_writer_new(copy, demo->pool, NULL, &demo->error);
    bson_t everything = BSON_INITIALIZER;
    bson_t *opts = ladder_find_options();
    BSON_APPEND_INT32(opts, "batchSize", 20000);
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(source, &everything, opts, NULL);
    progress_t progress = {0};
    const bson_t *row;
    bool ok = writer != NULL;
    for (int64_t done = 0; ok && appshard_cursor_next(cursor, &row); done++) {
        progress_draw(&progress, "copying narrow rows", done, demo->log.count, NULL);
        ok = appshard_writer_add(writer, row, 0, &demo->error) && !demo_interrupted(demo);
    }
    ok = ok && !appshard_cursor_error(cursor, &demo->error) &&
         appshard_writer_flush(writer, NULL, &demo->error);
    progress_clear(&progress);
    appshard_cursor_destroy(cursor);
    bson_destroy(opts);
    appshard_writer_destroy(writer);
    appshard_collection_destroy(copy);
    appshard_collection_destroy(source);
    return ok;
}

static bool index_the_log(demo_t *demo)
{
    progress_t progress = {0};
    progress_draw(&progress, "indexing the wide collection", 0, -1, "");
    bson_t *command = BCON_NEW("createIndexes", "clicks", "indexes", "[", "{", "key", "{", "uid",
                               BCON_INT32(1), "}", "name", "uid_1", "}", "]");
    const bool ok = appshard_client_write_command_with_opts(
        demo->shard, demo->client, demo->database, command, NULL, NULL, &demo->error);
    bson_destroy(command);
    progress_clear(&progress);
    return ok;
}

/* `index` is policy, so the same buckets open under a configuration that has one more. */
static bool cover_the_buckets(demo_t *demo)
{
    char *text = ladder_configuration(demo->shard, demo->database);
    char *longer = bson_strdup_printf("%sindex = uid, ts, channel, ad_id\n", text);
    appshard_destroy(demo->shard);
    demo->shard = appshard_new_from_text(longer, &demo->error);
    appshard_collection_t *clicks =
        appshard_get_collection(demo->shard, demo->client, demo->database, "clicks");
    progress_t progress = {0};
    progress_draw(&progress, "indexing the buckets", 0, -1, "");
    const bool ok = appshard_admin_init(clicks, NULL, NULL, NULL, &demo->error);
    progress_clear(&progress);
    appshard_collection_destroy(clicks);
    bson_free(longer);
    bson_free(text);
    return ok;
}

static bool check_same_rows(demo_t *demo, const rung_t *rungs, size_t count)
{
    const rung_t *last = &rungs[count - 1];
    for (const rung_t *rung = rungs; rung < last; rung++) {
        for (size_t i = 0; i < rung->finds; i++) {
            if (rung->digests[i] != last->digests[i] || rung->digests[i] == 0) {
                bson_set_error(&demo->error, MONGOC_ERROR_QUERY, 0,
                               "find %zu gave other rows on \"%s\" than on \"%s\"", i, rung->title,
                               last->title);
                return false;
            }
        }
    }
    return true;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(const rung_t *rung)
{
    return rung->seconds[rung->finds / 2];
}

static void print_table(rung_t *rungs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        qsort(rungs[i].seconds, rungs[i].finds, sizeof(double), compare_doubles);
    }
    const rung_t *indexed = &rungs[1];
    printf("  %-36s %6s %10s %10s  %s\n", "rung", "finds", "median", "slowest",
           "time against the index");
    for (const rung_t *rung = rungs; rung < rungs + count; rung++) {
        printf("  %-36s %6zu %10s %10s  %.2f\n", rung->title, rung->finds,
               figure_seconds(median(rung)).text,
               figure_seconds(rung->seconds[rung->finds - 1]).text, median(rung) / median(indexed));
    }
    printf("\n  Every rung gave the same rows. The index is %.0f times as fast as no index.\n",
           median(&rungs[0]) / median(indexed));
    for (const rung_t *rung = rungs + count - 2; rung < rungs + count; rung++) {
        const double gain = median(indexed) / median(rung);
        if (gain < 1.25) {
            printf("  At this size an index alone does %s %s.\n",
                   gain < 0.8 ? "better than" : "about as well as", rung->title);
        } else {
            printf("  With %s it is %.1f times as fast again.\n", rung->title, gain);
        }
    }
}

bool ladder_climb(demo_t *demo)
{
    static rung_t rungs[] = {
        {.title = "one wide collection, no index", .collection = "clicks", .finds = SCANS},
        {.title = "the same with an index on uid", .collection = "clicks", .finds = FINDS},
        {.title = "a narrow query table",
         .collection = "narrow",
         .through_library = true,
         .finds = FINDS},
        {.title = "the narrow table split by channel",
         .collection = "by_channel",
         .through_library = true,
         .finds = FINDS},
        {.title = "the narrow table in buckets",
         .collection = "clicks",
         .through_library = true,
         .finds = FINDS},
        {.title = "the buckets with a covering index",
         .collection = "clicks",
         .through_library = true,
         .finds = FINDS},
    };
    const size_t count = sizeof rungs / sizeof rungs[0];
    if (!time_rungs(demo, rungs, 1) || !copy_rows(demo, "narrow") ||
        !copy_rows(demo, "by_channel") || !index_the_log(demo) ||
        !time_rungs(demo, rungs + 1, count - 2) || !cover_the_buckets(demo) ||
        !time_rungs(demo, rungs + count - 1, 1) || !check_same_rows(demo, rungs, count)) {
        return false;
    }
    print_table(rungs, count);
    return true;
}
