/* bench CLICKS OUTPUT PARTS, with the servers that `make bench` starts. It writes OUTPUT.json and
 * OUTPUT.svg. PARTS has the names of the parts to run, or is empty for all. */
#include "bench/bench.h"

#include "terminal/connect.h"
#include "terminal/terminal.h"

#include <malloc.h>

enum { KEPT_BYTES = 32 << 20 };
/* A time-series collection makes a bucket for nearly each click, so it cannot finish more. */
enum { MAX_TIME_SERIES_CLICKS = 100000 };

typedef struct {
    int64_t clicks;
    int64_t cache_megabytes;
    const char *output;
    const char *parts;
    contender_t contenders[CONTENDER_COUNT];
} bench_t;

static bool wants(const bench_t *bench, const char *part)
{
    return bench->parts[0] == '\0' || strstr(bench->parts, part);
}

/* Returns the contenders up to `last`, each at the position of its id. */
static lineup_t lineup_through(bench_t *bench, contender_id_t last, int64_t clicks)
{
    lineup_t lineup = {.log = click_log_new(clicks)};
    for (contender_id_t id = 0; id <= last; id++) {
        lineup.contenders[lineup.count++] = &bench->contenders[id];
    }
    return lineup;
}

static void set_caches(const bench_t *bench, int64_t megabytes)
{
    for (contender_id_t id = 0; id < CONTENDER_COUNT; id++) {
        contender_set_cache(&bench->contenders[id], megabytes);
    }
}

static void drop_all(const lineup_t *lineup)
{
    for (size_t i = 0; i < lineup->count; i++) {
        contender_drop(lineup->contenders[i]);
    }
}

static void record_steady_targets(const bench_t *bench)
{
    const steady_t *baseline = &bench->contenders[BASELINE].steady;
    const steady_t *shipped = &bench->contenders[SHIPPED].steady;
    const steady_t *log_only = &bench->contenders[LOG_ONLY].steady;
    record_target((target_t){"Server CPU for a streamed click, log only: times less",
                             baseline->cpu_microseconds / log_only->cpu_microseconds, 2.3, 4});
    record_target((target_t){"The same as shipped",
                             baseline->cpu_microseconds / shipped->cpu_microseconds, 1.2, 2});
    record_target((target_t){"Disk, log only: share of the bytes",
                             log_only->disk_bytes / baseline->disk_bytes, 0.6, 0.35});
}

static void run_headline(bench_t *bench)
{
    contender_id_t last = wants(bench, "untuned") ? LOG_ONLY_UNTUNED : LOG_ONLY;
    last = wants(bench, "others") ? MONGOS : last;
    const lineup_t lineup = lineup_through(bench, last, bench->clicks);
    measure_steady_state(&lineup, "The steady state");
    record_steady_targets(bench);
    measure_reports(&lineup);
    measure_finds(&lineup);
    measure_writes(&lineup);
    if (wants(bench, "pace")) {
        measure_real_pace(&lineup);
    }
    char *path = bson_strdup_printf("%s.svg", bench->output);
    lineup_t charted = lineup;
    charted.count = LOG_ONLY + 1;
    chart_write(&charted, path);
    bson_free(path);
    drop_all(&lineup);
}

/* These keep the headline's cache, and so show how a click's cost grows with the data. */
static void run_smaller(const lineup_t *lineup)
{
    char *work = bson_strdup_printf("The steady state of %s clicks, with the same cache",
                                    figure_count(lineup->log.count).text);
    measure_steady_state(lineup, work);
    bson_free(work);
    drop_all(lineup);
}

static void run_smaller_reports(bench_t *bench)
{
    const lineup_t lineup = lineup_through(bench, LOG_ONLY, bench->clicks / 6);
    const click_log_t *log = &lineup.log;
    for (size_t i = 0; i < lineup.count; i++) {
        contender_create(lineup.contenders[i], "reports", log);
        contender_load(lineup.contenders[i], log, click_log_first_of_day(log, 1),
                       click_log_first_of_day(log, 3));
        (void)contender_settle(lineup.contenders[i]);
    }
    measure_reports(&lineup);
    drop_all(&lineup);
}

static void run_parts(bench_t *bench, const char *program)
{
    const int64_t tenth = bench->clicks / 10;
    contender_t *shipped = &bench->contenders[SHIPPED];
    if (wants(bench, "routing")) {
        measure_routing(shipped, program);
    }
    if (wants(bench, "growth")) {
        const lineup_t lineup = lineup_through(bench, UNTUNED, tenth);
        run_smaller(&lineup);
    }
    if (wants(bench, "time-series")) {
        lineup_t lineup = lineup_through(bench, SHIPPED, BSON_MIN(tenth, MAX_TIME_SERIES_CLICKS));
        lineup.contenders[lineup.count++] = &bench->contenders[TIME_SERIES];
        run_smaller(&lineup);
    }
    if (wants(bench, "calls")) {
        set_caches(bench, FULL_CACHE_MEGABYTES);
        measure_calls(bench->contenders, program);
        set_caches(bench, bench->cache_megabytes);
    }
    if (wants(bench, "reshard")) {
        measure_reshard(shipped, tenth);
    }
    if (wants(bench, "front")) {
        measure_front(bench->contenders, tenth);
    }
    if (wants(bench, "reports")) {
        run_smaller_reports(bench);
    }
    if (wants(bench, "headline")) {
        run_headline(bench);
    }
    if (wants(bench, "wide")) {
        measure_wide_calls();
    }
}

int main(int argc, char **argv)
{
    /* Otherwise a large answer costs more in a process that has had no other, since its memory is
     * new. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES * 4);
    mongoc_init();
    log_to_standard_error();
    if (argc == 2 && strcmp(argv[1], "--preloaded") == 0) {
        measure_preloaded_routing();
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "--steps") == 0) {
        serve_preloaded_steps();
        return 0;
    }
    require(argc == 4, "usage: bench CLICKS OUTPUT PARTS", NULL);
    static bench_t bench;
    bench = (bench_t){.clicks = strtoll(argv[1], NULL, 10), .output = argv[2], .parts = argv[3]};
    require(bench.clicks >= MIN_CLICKS_FOR_SHARE, "CLICKS must be 300,000 or more", NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    bench.cache_megabytes = usage_cache_share(bench.clicks);
    for (contender_id_t id = 0; id < CONTENDER_COUNT; id++) {
        bench.contenders[id] = contender_connect(id);
    }
    set_caches(&bench, bench.cache_megabytes);
    printf("%s clicks over two days, about ten for each uid, and %" PRId64 " MB of cache.\n",
           figure_count(bench.clicks).text, bench.cache_megabytes);
    run_parts(&bench, argv[0]);
    print_targets();
    char *path = bson_strdup_printf("%s.json", bench.output);
    write_json(path, bench.clicks);
    bson_free(path);
    return 0;
}
