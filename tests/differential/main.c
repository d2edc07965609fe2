/* Seeded random histories on a plain collection and on each layout.
 *
 *   differential LAYOUTS.ini CALLS FIRST_SEED URI...
 *
 * Built without THROUGH_LIBRARY it knows only the driver, and is for the preload library. */
#include "differential/generate.h"
#include "differential/referee.h"
#include "support/json.h"

#ifdef THROUGH_LIBRARY
#include <appshard.h>
#endif

enum { MAX_LAYOUTS = 32, HISTORY_STEPS = 60, WIDE_HISTORY_STEPS = 15 };

typedef struct {
    layout_t layouts[MAX_LAYOUTS];
    size_t layout_count;
    void *shard;
    size_t calls;
    size_t known_differences;
    size_t histories;
} tournament_t;

static void read_layouts(tournament_t *tournament, const char *path)
{
    layout_t *layout = NULL;
    char *position;
    for (const char *line = strtok_r(read_whole_file(path), "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        char name[32];
        if (sscanf(line, "[collection %31[^]]", name) == 1) {
            layout = &tournament->layouts[tournament->layout_count++];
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

/* Drops ever smaller runs of steps, for as long as a difference stays. */
static void shrink_and_print(match_t *match, const bson_t *failing, char *report)
{
    bson_t *history = bson_copy(failing);
    for (size_t run = bson_count_keys(history) / 2; run > 0; run /= 2) {
        for (size_t first = 0; first < bson_count_keys(history);) {
            bson_t *shorter = without_steps(history, first, run);
            char *still = referee_play(match, shorter);
            bson_destroy(still ? history : shorter);
            bson_free(still ? report : NULL);
            history = still ? shorter : history;
            report = still ? still : report;
            first += still ? 0 : run;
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

static bool play_seed(tournament_t *tournament, const char *uri, uint64_t seed)
{
    const layout_t *layout = &tournament->layouts[seed % tournament->layout_count];
    mongoc_client_t *client = mongoc_client_new(uri);
    mongoc_client_set_error_api(client, 1 + (int32_t)(seed / tournament->layout_count % 2));
    char *plain_database = bson_strdup_printf("%s_oracle", layout->name);
    match_t match = {{run_on_driver, client, plain_database, NULL, NULL},
                     {run_on_driver, client, layout->name, tournament->shard, NULL},
                     layout,
                     !hello_has(client, "setName") && !hello_has(client, "msg"),
                     hello_has(client, "msg"),
                     0,
                     0};
#ifdef THROUGH_LIBRARY
    match.split.run = run_on_library;
    if (match.cluster) { /* again each time, since a history may drop it */
        appshard_collection_t *things =
            appshard_get_collection(tournament->shard, client, layout->name, STEP_COLLECTION);
        BSON_ASSERT(appshard_admin_init(things, NULL, NULL, NULL, NULL));
        appshard_collection_destroy(things);
    }
#endif
    bson_t *history = generate_history(
        seed, strstr(layout->name, "256") ? WIDE_HISTORY_STEPS : HISTORY_STEPS, !match.standalone);
    char *report = referee_play(&match, history);
    tournament->calls += match.calls;
    tournament->known_differences += match.known_differences;
    tournament->histories++;
    if (report) {
        printf("Seed %" PRIu64 " differs, with layout %s on a %s. The shortest history found:\n",
               seed, layout->name,
               match.standalone ? "standalone server" : "replicated deployment");
        shrink_and_print(&match, history, report);
    }
    bson_destroy(history);
    bson_free(plain_database);
    mongoc_client_destroy(client);
    return report == NULL;
}

static void ignore_log(mongoc_log_level_t level, const char *domain, const char *message,
                       void *context)
{
    (void)level;
    (void)domain;
    (void)message;
    (void)context;
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("Usage: differential LAYOUTS.ini CALLS FIRST_SEED URI...\n", stderr);
        return 2;
    }
    static tournament_t tournament;
    mongoc_init();
    mongoc_log_set_handler(ignore_log, NULL);
    read_layouts(&tournament, argv[1]);
#ifdef THROUGH_LIBRARY
    tournament.shard = appshard_new(argv[1], NULL);
    BSON_ASSERT(tournament.shard);
#endif
    bool same = true;
    for (uint64_t seed = strtoull(argv[3], NULL, 10);
         same && tournament.calls < strtoull(argv[2], NULL, 10); seed++) {
        for (int i = 4; same && i < argc; i++) {
            same = play_seed(&tournament, argv[i], seed);
        }
    }
    printf("differential: %zu calls in %zu histories; %zu met a known difference\n",
           tournament.calls, tournament.histories, tournament.known_differences);
    printf("differential: %zu passed, %d failed\n", tournament.histories - (same ? 0 : 1),
           same ? 0 : 1);
#ifdef THROUGH_LIBRARY
    appshard_destroy(tournament.shard);
#endif
    mongoc_cleanup();
    return same ? 0 : 1;
}
