/* Builds the rungs, times the same finds on each, and checks that all give the same rows. */
#include "ladder.h"

#include "terminal/report.h"
#include "terminal/terminal.h"

enum {
    TIMED_FINDS = 1000,
    TIMED_SCANS = 3, /* without an index each find reads the whole log, so few are timed */
    COPY_BATCH_SIZE = 20000,
};

enum {
    RUNG_NO_INDEX,
    RUNG_INDEX,
    RUNG_NARROW,
    RUNG_BY_CHANNEL,
    RUNG_BUCKETS,
    RUNG_COVERED,
    RUNG_COUNT
};

typedef struct {
    const char *title;
    const char *collection;
    bool through_library; /* false to read the log table with the driver alone */
    size_t finds;
    double seconds[TIMED_FINDS];   /* of each find, until print_table() sorts them */
    uint64_t digests[TIMED_FINDS]; /* of the rows that each find gave */
} rung_t;

char *ladder_configuration(const appshard_t *model, const char *database)
{
    bson_t description;
    bson_t table;
    const char *hash = "charsum";
    int64_t buckets = 256;
    appshard_describe(model, &description);
    if (report_item(&description, "collections.0.tables", 1, &table) &&
        report_has(&table, "hash")) {
        hash = report_text(&table, "hash");
        buckets = report_int(&table, "buckets.0");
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
    return hash_u64(digest);
}

/* Times the find with this index, which looks for the same visitor on every rung. Rungs may give
 * the rows in different orders, so the find's digest is the sum of its rows' digests. */
static bool time_find(demo_t *demo, rung_t *rung, size_t index, const bson_t *opts)
{
    const int64_t click = (int64_t)(hash_u64(index + 1) % (uint64_t)demo->log.count);
    const visitor_t visitor = click_visitor(&demo->log, click);
    bson_t *filter = BCON_NEW("uid", BCON_UTF8(visitor.text));
    mongoc_collection_t *plain =
        mongoc_client_get_collection(demo->client, demo->database, rung->collection);
    appshard_collection_t *logical =
        appshard_get_collection(demo->router, demo->client, demo->database, rung->collection);
    const bson_t *row;
    rung->digests[index] = 0;
    const double start = monotonic_seconds();
    appshard_cursor_t *cursor;
    if (rung->through_library) {
        cursor = appshard_collection_find_with_opts(logical, filter, opts, NULL);
    } else {
        cursor = appshard_cursor_wrap(mongoc_collection_find_with_opts(plain, filter, opts, NULL));
    }
    while (appshard_cursor_next(cursor, &row)) {
        rung->digests[index] += digest_of(row);
    }
    rung->seconds[index] = monotonic_seconds() - start;
    const bool ok = !appshard_cursor_error(cursor, &demo->error);
    appshard_cursor_destroy(cursor);
    appshard_collection_destroy(logical);
    mongoc_collection_destroy(plain);
    bson_destroy(filter);
    if (!ok) {
        return false;
    }
    return !demo_interrupted(demo);
}

/* The server's load and cache change over time. So the rungs take turns, find by find, and a
 * different one goes first in each round. */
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

static bool write_all_rows(demo_t *demo, appshard_cursor_t *cursor, appshard_writer_t *writer,
                           progress_t *progress)
{
    const bson_t *row;
    for (int64_t done = 0; appshard_cursor_next(cursor, &row); done++) {
        progress_draw(progress, "copying narrow rows", done, demo->log.count, NULL);
        if (!appshard_writer_add(writer, row, 0, &demo->error)) {
            return false;
        }
        if (demo_interrupted(demo)) {
            return false;
        }
    }
    if (appshard_cursor_error(cursor, &demo->error)) {
        return false;
    }
    return appshard_writer_flush(writer, NULL, &demo->error);
}

/* Copies the narrow fields of every click into the collection of this name. */
static bool copy_rows(demo_t *demo, const char *name)
{
    appshard_collection_t *copy =
        appshard_get_collection(demo->router, demo->client, demo->database, name);
    appshard_writer_t *writer = appshard_writer_new(copy, demo->pool, NULL, &demo->error);
    if (!writer) {
        appshard_collection_destroy(copy);
        return false;
    }
    appshard_collection_t *source =
        appshard_get_collection(demo->router, demo->client, demo->database, "clicks");
    bson_t everything = BSON_INITIALIZER;
    bson_t *opts = ladder_find_options();
    BSON_APPEND_INT32(opts, "batchSize", COPY_BATCH_SIZE);
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(source, &everything, opts, NULL);
    progress_t progress = {0};
    const bool ok = write_all_rows(demo, cursor, writer, &progress);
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
        demo->router, demo->client, demo->database, command, NULL, NULL, &demo->error);
    bson_destroy(command);
    progress_clear(&progress);
    return ok;
}

/* An `index` line is not part of the stored layout. So the same buckets open under a configuration
 * that has one more, and appshard_admin_init() then builds that index. The line is appended to the
 * last section, which is the query table's. */
static bool add_covering_index(demo_t *demo)
{
    char *text = ladder_configuration(demo->router, demo->database);
    char *with_index = bson_strdup_printf("%sindex = uid, ts, channel, ad_id\n", text);
    appshard_destroy(demo->router);
    demo->router = appshard_new_from_text(with_index, &demo->error);
    appshard_collection_t *clicks =
        appshard_get_collection(demo->router, demo->client, demo->database, "clicks");
    progress_t progress = {0};
    progress_draw(&progress, "indexing the buckets", 0, -1, "");
    const bool ok = appshard_admin_init(clicks, NULL, NULL, NULL, &demo->error);
    progress_clear(&progress);
    appshard_collection_destroy(clicks);
    bson_free(with_index);
    bson_free(text);
    return ok;
}

/* Each visitor who is looked for has a click, so a digest of 0 (no rows) is wrong too. */
static bool check_same_rows(demo_t *demo, const rung_t *rungs)
{
    const rung_t *last = &rungs[RUNG_COUNT - 1];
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

/* The rung's times must be sorted. */
static double median(const rung_t *rung)
{
    return rung->seconds[rung->finds / 2];
}

static void print_table(rung_t *rungs)
{
    for (size_t i = 0; i < RUNG_COUNT; i++) {
        qsort(rungs[i].seconds, rungs[i].finds, sizeof(double), compare_doubles);
    }
    const rung_t *indexed = &rungs[RUNG_INDEX];
    printf("  %-36s %6s %10s %10s  %s\n", "rung", "finds", "median", "slowest",
           "time against the index");
    for (const rung_t *rung = rungs; rung < rungs + RUNG_COUNT; rung++) {
        printf("  %-36s %6zu %10s %10s  %.2f\n", rung->title, rung->finds,
               figure_seconds(median(rung)).text,
               figure_seconds(rung->seconds[rung->finds - 1]).text, median(rung) / median(indexed));
    }
    printf("\n  Every rung gave the same rows. The index is %.0f times as fast as no index.\n",
           median(&rungs[RUNG_NO_INDEX]) / median(indexed));
    for (const rung_t *rung = &rungs[RUNG_BUCKETS]; rung < rungs + RUNG_COUNT; rung++) {
        const double gain = median(indexed) / median(rung);
        if (gain < 1.25) {
            printf("  At this size an index alone does %s %s.\n",
                   gain < 0.8 ? "better than" : "about as well as", rung->title);
        } else {
            printf("  With %s it is %.1f times as fast again.\n", rung->title, gain);
        }
    }
}

/* An index changes the rung that it is built on. So the log is timed before it gets its index, and
 * the buckets before they get their covering one. */
static bool build_and_time_rungs(demo_t *demo, rung_t *rungs)
{
    if (!time_rungs(demo, &rungs[RUNG_NO_INDEX], 1)) {
        return false;
    }
    if (!copy_rows(demo, rungs[RUNG_NARROW].collection)) {
        return false;
    }
    if (!copy_rows(demo, rungs[RUNG_BY_CHANNEL].collection)) {
        return false;
    }
    if (!index_the_log(demo)) {
        return false;
    }
    if (!time_rungs(demo, &rungs[RUNG_INDEX], RUNG_COVERED - RUNG_INDEX)) {
        return false;
    }
    if (!add_covering_index(demo)) {
        return false;
    }
    return time_rungs(demo, &rungs[RUNG_COVERED], 1);
}

bool ladder_climb(demo_t *demo)
{
    static rung_t rungs[RUNG_COUNT] = {
        [RUNG_NO_INDEX] = {.title = "one wide collection, no index",
                           .collection = "clicks",
                           .finds = TIMED_SCANS},
        [RUNG_INDEX] = {.title = "the same with an index on uid",
                        .collection = "clicks",
                        .finds = TIMED_FINDS},
        [RUNG_NARROW] = {.title = "a narrow query table",
                         .collection = "narrow",
                         .through_library = true,
                         .finds = TIMED_FINDS},
        [RUNG_BY_CHANNEL] = {.title = "the narrow table split by channel",
                             .collection = "by_channel",
                             .through_library = true,
                             .finds = TIMED_FINDS},
        [RUNG_BUCKETS] = {.title = "the narrow table in buckets",
                          .collection = "clicks",
                          .through_library = true,
                          .finds = TIMED_FINDS},
        [RUNG_COVERED] = {.title = "the buckets with a covering index",
                          .collection = "clicks",
                          .through_library = true,
                          .finds = TIMED_FINDS},
    };
    if (!build_and_time_rungs(demo, rungs)) {
        return false;
    }
    if (!check_same_rows(demo, rungs)) {
        return false;
    }
    print_table(rungs);
    return true;
}
