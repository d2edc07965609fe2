/* appshard check: validates shard.ini, and prints its layouts with their defaults filled in. */
#include "appshard/cli.h"

/* Prints an array's strings or numbers, or the labels of its documents. */
static void print_list(const bson_t *table, const char *path, const char *separator)
{
    bson_t array;
    report_child(table, path, &array);
    for (uint32_t i = 0; i < bson_count_keys(&array); i++) {
        char index[16];
        bson_t item;
        bson_snprintf(index, sizeof index, "%" PRIu32, i);
        fputs(i > 0 ? separator : "", stdout);
        if (report_child(&array, index, &item)) {
            fputs(report_text(&item, "label"), stdout);
        } else if (report_text(&array, index)[0]) {
            fputs(report_text(&array, index), stdout);
        } else {
            printf("%" PRId64, report_int(&array, index));
        }
    }
}

static void print_key(const bson_t *table)
{
    bson_t bounds;
    printf("    key          ");
    print_list(table, "key", ", ");
    if (report_child(table, "bounds", &bounds)) {
        printf(", in %" PRIu32 " ranges\n", bson_count_keys(&bounds) + 1);
    } else {
        printf(", by %s into ", report_text(table, "hash"));
        print_list(table, "buckets", " x ");
        puts(report_int(table, "buckets.0") == 1 && !report_has(table, "buckets.1") ? " bucket"
                                                                                    : " buckets");
    }
    printf("    policy       missing_key = %s, scatter = %s\n", report_text(table, "missing_key"),
           report_text(table, "scatter"));
}

static void print_indexes(const bson_t *table)
{
    bson_t keys;
    for (size_t i = 0; report_item(table, "indexes", i, &keys); i++) {
        bson_iter_t field;
        const char *separator = "    index        ";
        for (bson_iter_init(&field, &keys); bson_iter_next(&field); separator = ", ") {
            printf("%s%s%s", separator, bson_iter_as_int64(&field) < 0 ? "-" : "",
                   bson_iter_key(&field));
        }
        putchar('\n');
    }
}

static void print_table(const bson_t *table)
{
    const int64_t count = report_int(table, "collections");
    printf("  %s table %s\n", report_text(table, "role"), report_text(table, "name"));
    printf("    collections  %s", report_text(table, "first"));
    if (count > 1) {
        printf(" ... %s (%s)", report_text(table, "last"), figure_count(count).text);
    }
    if (report_has(table, "period")) {
        printf(" for each %s of %s", report_text(table, "period"),
               report_text(table, "time_field"));
    }
    putchar('\n');
    if (report_has(table, "fields")) {
        printf("    fields       ");
        print_list(table, "fields", ", ");
        printf("\n    serves       %s\n", report_text(table, "serves"));
    }
    if (report_has(table, "split_field")) {
        printf("    split        %s: ", report_text(table, "split_field"));
        print_list(table, "split_values", ", ");
        printf(", other\n");
    }
    if (report_has(table, "key")) {
        print_key(table);
    }
    print_indexes(table);
}

/* A limit that a server or a host sets on one of the figures in a section's `needs`. */
typedef struct {
    const char *figure;
    int64_t limit;
    const char *what;
} limit_t;

/* Each collection and each index is one open file. */
static const limit_t LIMITS[] = {
    {"collections", 500, "the 500 collections that Atlas allows a free cluster"},
    {"open_files", 1024, "the 1,024 open files that many systems give a process; raise ulimit -n"},
    {"open_files", 5000, "the 5,000 collections and indexes that Atlas advises for M10"},
    {"open_files", 10000, "the 10,000 collections and indexes that Atlas advises for M20 and M30"},
    {"open_files", 64000, "the 64,000 open files that MongoDB's packages give the server"},
    {"open_files", 100000, "the 100,000 collections and indexes that Atlas advises for any tier"},
};

static void print_needs(const bson_t *section)
{
    bson_t needs;
    report_child(section, "needs", &needs);
    const bool grows = report_int(&needs, "grows");
    printf("  %s: %s, %s and %s open files%s\n",
           report_has(section, "retain_hours") ? "at full retention" : "in all",
           figure_of(report_int(&needs, "collections"), "collection").text,
           figure_of(report_int(&needs, "indexes"), "index").text,
           figure_count(report_int(&needs, "open_files")).text,
           strchr(report_text(section, "name"), '*') ? ", for each name" : "");
    if (grows) {
        puts("  Warning: that is for one period. Without retain, each new period adds to it.");
    }
    for (size_t i = 0; i < sizeof LIMITS / sizeof LIMITS[0]; i++) {
        if (report_int(&needs, LIMITS[i].figure) > LIMITS[i].limit) {
            printf("  Warning: that passes %s.\n", LIMITS[i].what);
        }
    }
    if (report_int(&needs, "in_view") > report_int(section, "max_union")) {
        printf("  Warning: the view would name %s collections, and fails above max_union, which is "
               "%s.\n",
               figure_count(report_int(&needs, "in_view")).text,
               figure_count(report_int(section, "max_union")).text);
    }
}

static void print_layouts(const bson_t *description)
{
    bson_t section;
    bson_t table;
    for (size_t i = 0; report_item(description, "collections", i, &section); i++) {
        printf("%s[collection %s] %s.%s", i > 0 ? "\n" : "", report_text(&section, "section"),
               report_text(&section, "database"), report_text(&section, "name"));
        if (report_has(&section, "retain_hours")) {
            printf(", kept for %s by %s",
                   figure_of(report_int(&section, "retain_hours"), "hour").text,
                   report_text(&section, "time_field"));
        }
        puts(report_int(&section, "view") ? ", with a view" : "");
        for (size_t t = 0; report_item(&section, "tables", t, &table); t++) {
            print_table(&table);
        }
        bson_t zone;
        for (size_t z = 0; report_item(&section, "zones", z, &zone); z++) {
            printf("  zone %s of %s, on ", report_text(&zone, "name"), report_text(&zone, "table"));
            print_list(&zone, "shards", ", ");
            putchar('\n');
        }
        print_needs(&section);
    }
}

static exit_code_t check(cli_t *cli)
{
    exit_code_t code = cli_load(cli);
    if (code == EXIT_OK && cli->argument_count > 0) {
        code = cli_resolve(cli, cli->arguments[0]);
    }
    if (code != EXIT_OK) {
        return code;
    }
    bson_t description;
    appshard_describe(cli->router, &description);
    return cli_report(cli, true, &description, NULL, print_layouts);
}

const verb_t VERB_CHECK = {
    .name = "check",
    .arguments = "[COLLECTION]",
    .summary = "check shard.ini, and show the layouts that it gives",
    .help =
        "Checks shard.ini, and that it has COLLECTION, and shows each table with its defaults.\n"
        "It tells how many collections, indexes and open files each layout needs. It needs no "
        "server.\n\n"
        "Example:\n  appshard --config /etc/clicks/shard.ini check\n",
    .min_arguments = 0,
    .max_arguments = 1,
    .run = check,
};
