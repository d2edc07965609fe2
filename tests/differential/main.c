/* Seeded random histories on a plain collection and on each layout.
 *
 *   differential LAYOUTS.ini CALLS FIRST_SEED URI...
 *
 * Built without THROUGH_LIBRARY it knows only the driver, and is for the preload library. */
#include "differential/compare.h"
#include "differential/generate.h"
#include "support/json.h"

#ifdef THROUGH_LIBRARY
#include <appshard.h>
#endif

/* The layouts with 256 buckets are slow, and get shorter histories. */
enum { MAX_LAYOUTS = 32, HISTORY_STEPS = 60, WIDE_HISTORY_STEPS = 15 };

typedef struct {
    layout_t layouts[MAX_LAYOUTS];
    size_t layout_count;
    void *router; /* an appshard_t, or NULL under the preload library */
    size_t calls;
    size_t known_differences;
    size_t histories;
} suite_t;

/* Reads the file without the library, which the build for the preload library does not link. */
static void read_layouts(suite_t *suite, const char *path)
{
    layout_t *layout = NULL;
    char *position;
    for (const char *line = strtok_r(read_whole_file(path), "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        char name[32];
        if (sscanf(line, "[collection %31[^]]", name) == 1) {
            layout = &suite->layouts[suite->layout_count++];
            bson_strncpy(layout->name, name, sizeof layout->name);
        } else if (layout && sscanf(line, "[query %*[^.].%31[^]]", name) == 1) {
            bson_snprintf(layout->query_tables[layout->query_table_count++],
                          sizeof layout->query_tables[0], STEP_COLLECTION "_%s", name);
        } else if (layout && layout->query_table_count == 0 && sscanf(line, "%31s", name) == 1 &&
                   strstr(" key split_field period ", text_of(" %s ", name))) {
            layout->log_is_split = true;
        } else if (layout && strncmp(line, "index", 5) == 0 && strstr(line, "_id")) {
            layout->has_covering_index = true;
        }
    }
    BSON_ASSERT(suite->layout_count > 0);
    json_release();
}

static bson_t *without_steps(const bson_t *history, size_t first, size_t count)
{
    bson_t *shorter = bson_new();
    for (size_t i = 0; item(history, i); i++) {
        if (i < first || i >= first + count) {
            push(shorter, item(history, i));
        }
    }
    return shorter;
}

/* Removes ever shorter runs of steps while the history still differs, and prints what is left.
 * Frees `report`. */
static void shrink_and_print(comparison_t *comparison, const bson_t *failing, char *report)
{
    bson_t *history = bson_copy(failing);
    for (size_t count = bson_count_keys(history) / 2; count > 0; count /= 2) {
        for (size_t first = 0; first < bson_count_keys(history);) {
            bson_t *shorter = without_steps(history, first, count);
            char *shorter_report = compare_history(comparison, shorter);
            if (shorter_report) {
                bson_destroy(history);
                bson_free(report);
                history = shorter;
                report = shorter_report;
            } else {
                bson_destroy(shorter);
                first += count;
            }
        }
    }
    for (size_t i = 0; item(history, i); i++) {
        printf("  %zu: %s\n", i, json_text(item(history, i)));
    }
    printf("%s\n", report);
    json_release();
    bson_free(report);
    bson_destroy(history);
}

static bool hello_has(mongoc_client_t *client, const char *field)
{
    bson_t *hello = blank();
    BSON_ASSERT(
        mongoc_client_command_simple(client, "admin", json("{'hello': 1}"), NULL, hello, NULL));
    return has(hello, field);
}

/* The seed picks the layout and the client's error API, as well as the history. */
static bool compare_seed(suite_t *suite, const char *uri, uint64_t seed)
{
    const layout_t *layout = &suite->layouts[seed % suite->layout_count];
    mongoc_client_t *client = mongoc_client_new(uri);
    mongoc_client_set_error_api(client, 1 + (int32_t)(seed / suite->layout_count % 2));
    char *plain_database = bson_strdup_printf("%s_oracle", layout->name);
    const bool cluster = hello_has(client, "msg");
    comparison_t comparison = {
        .plain = {run_on_driver, client, plain_database, NULL, NULL},
        .split = {run_on_driver, client, layout->name, suite->router, NULL},
        .layout = layout,
        .standalone = !cluster && !hello_has(client, "setName"),
        .cluster = cluster,
    };
#ifdef THROUGH_LIBRARY
    comparison.split.run = run_on_library;
    mongoc_client_pool_t *pool = mongoc_client_pool_new(mongoc_client_get_uri(client));
    appshard_use_pool(suite->router, seed % 3 == 0 ? NULL : pool, 3);
    /* The previous history may have dropped the collection, so each starts with an init. */
    if (cluster) {
        appshard_collection_t *things =
            appshard_get_collection(suite->router, client, layout->name, STEP_COLLECTION);
        BSON_ASSERT(appshard_admin_init(things, NULL, NULL, NULL, NULL));
        appshard_collection_destroy(things);
    }
#endif
    bson_t *history =
        generate_history(seed, strstr(layout->name, "256") ? WIDE_HISTORY_STEPS : HISTORY_STEPS,
                         !comparison.standalone);
    char *report = compare_history(&comparison, history);
    suite->calls += comparison.calls;
    suite->known_differences += comparison.known_differences;
    suite->histories++;
    if (report) {
        printf("Seed %" PRIu64 " differs, with layout %s on a %s. The shortest history found:\n",
               seed, layout->name,
               comparison.standalone ? "standalone server" : "replicated deployment");
        shrink_and_print(&comparison, history, report);
    }
#ifdef THROUGH_LIBRARY
    appshard_use_pool(suite->router, NULL, 0);
    mongoc_client_pool_destroy(pool);
#endif
    bson_destroy(history);
    bson_free(plain_database);
    mongoc_client_destroy(client);
    return report == NULL;
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("Usage: differential LAYOUTS.ini CALLS FIRST_SEED URI...\n", stderr);
        return 2;
    }
    static suite_t suite;
    mongoc_init();
    mongoc_log_set_handler(NULL, NULL);
    read_layouts(&suite, argv[1]);
#ifdef THROUGH_LIBRARY
    suite.router = appshard_new(argv[1], NULL);
    BSON_ASSERT(suite.router);
#endif
    bool same = true;
    for (uint64_t seed = strtoull(argv[3], NULL, 10);
         same && suite.calls < strtoull(argv[2], NULL, 10); seed++) {
        for (int i = 4; same && i < argc; i++) {
            same = compare_seed(&suite, argv[i], seed);
        }
    }
    printf("differential: %zu calls in %zu histories; %zu met a known difference\n", suite.calls,
           suite.histories, suite.known_differences);
    printf("differential: %zu passed, %d failed\n", suite.histories - (same ? 0 : 1), same ? 0 : 1);
#ifdef THROUGH_LIBRARY
    appshard_destroy(suite.router);
#endif
    mongoc_cleanup();
    return same ? 0 : 1;
}
