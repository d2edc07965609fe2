#include "concurrent/mirror.h"

#include "concurrent/history.h"
#include "support/json.h"

#include <appshard.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define DATABASE "mirror"
#define START "[collection things]\nnamespace = " DATABASE ".things\ntime_field = ts\nretain = 2d\n"
#define BY_UID "[query things.by_uid]\nkey = uid\nbuckets = 2\nfields = uid, v\n"
#define FIRST START "period = day\nview = yes\n" BY_UID
#define SECOND                                                                                     \
    START "key = uid\nbuckets = 2\n[query things.by_v]\nkey = v\nbuckets = 2\nfields = v\n"
#define THIRD START "period = hour\n" BY_UID

enum {
    WRITERS = 2,
    MAX_EVENTS = 200000,
    TOKEN_BYTES = 400,
    END_ID = -1,
    MAX_RUNS_OF_A_JOB = 3,
    MAX_SILENCE_MILLISECONDS = 60000
};

/* A document's changes are numbered: 0 for its insert, then each value of `v`, and DELETED. */
enum { DELETED = -1, LAST_UPDATE = 3 };

typedef struct {
    int64_t id;
    int64_t change;
} event_t;

typedef struct {
    event_t events[MAX_EVENTS];
    shared_int_t count; /* It rises last, so a kill leaves no entry half written. */
} journal_t;

typedef struct {
    const deployment_t *deployment;
    bson_value_t start_time;
    _Atomic bool should_stop;
    journal_t written[WRITERS];
    journal_t seen;
    char tokens[2][TOKEN_BYTES]; /* That of the last event seen is at the parity of their count. */
} mirror_t;

typedef struct {
    mongoc_client_t *client;
    appshard_t *router;
    appshard_collection_t *things;
} handle_t;

static void give_up(const char *who, const char *message)
{
    printf("The mirror's %s failed: %s\n", who, message);
    _exit(1);
}

static handle_t open_things(const mirror_t *mirror, const char *layout)
{
    handle_t handle = {deployment_connect(mirror->deployment, "mirror"),
                       appshard_new_from_text(layout, NULL), NULL};
    handle.things = appshard_get_collection(handle.router, handle.client, DATABASE, "things");
    return handle;
}

static pid_t spawn(void (*body)(mirror_t *, uint64_t), mirror_t *mirror, uint64_t argument)
{
    fflush(NULL);
    const pid_t pid = fork();
    BSON_ASSERT(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body(mirror, argument);
        _exit(0);
    }
    return pid;
}

static void note(journal_t *journal, event_t event)
{
    BSON_ASSERT(journal->count < MAX_EVENTS);
    journal->events[journal->count] = event;
    journal->count++;
}

/* ---- The processes ---- */

static bool make_change(appshard_collection_t *things, event_t event, bson_error_t *error)
{
    const bson_t *filter = json("{'_id': %" PRId64 "}", event.id);
    if (event.change == DELETED) {
        return appshard_collection_delete_one(things, filter, NULL, NULL, error);
    }
    if (event.change > 0) {
        return appshard_collection_update_one(things, filter, json("{'$inc': {'v': 1}}"), NULL,
                                              NULL, error);
    }
    bson_t *doc = json("{'_id': %" PRId64 ", 'uid': 'u%" PRId64 "', 'v': 0}", event.id, event.id);
    BSON_APPEND_TIME_T(doc, "ts", time(NULL));
    return appshard_collection_insert_one(things, doc, NULL, NULL, error);
}

/* A writer keeps its first shard.ini throughout. */
static void write_changes(mirror_t *mirror, uint64_t writer)
{
    const handle_t handle = open_things(mirror, FIRST);
    for (int64_t id = (int64_t)writer; !mirror->should_stop; id += WRITERS) {
        for (int64_t step = 0; step <= LAST_UPDATE + (id % 3 == 0); step++) {
            const event_t event = {id, step > LAST_UPDATE ? DELETED : step};
            bson_error_t error;
            if (!make_change(handle.things, event, &error)) {
                give_up("writer", error.message);
            }
            note(&mirror->written[writer], event);
            sleep_milliseconds(5);
        }
        json_release();
    }
}

static mongoc_change_stream_t *resume(const mirror_t *mirror, uint64_t scope)
{
    const handle_t handle = open_things(mirror, FIRST);
    bson_t *opts = json("{'maxAwaitTimeMS': 50, 'fullDocument': 'required'}");
    if (mirror->seen.count > 0) {
        BCON_APPEND(opts, "resumeAfter", "{", "_data",
                    BCON_UTF8(mirror->tokens[mirror->seen.count % 2]), "}");
    } else {
        BSON_APPEND_VALUE(opts, "startAtOperationTime", &mirror->start_time);
    }
    if (scope == 0) {
        return appshard_collection_watch(handle.things, blank(), opts);
    }
    if (scope == 1) {
        return appshard_client_watch(handle.router, handle.client,
                                     json("[{'$match': {'ns.db': '" DATABASE "'}}]"), opts);
    }
    return appshard_database_watch(handle.router, handle.client,
                                   mongoc_client_get_database(handle.client, DATABASE), blank(),
                                   opts);
}

static void consume(mirror_t *mirror, uint64_t scope)
{
    mongoc_change_stream_t *stream = resume(mirror, scope);
    bson_error_t error;
    for (const bson_t *event; !mongoc_change_stream_error_document(stream, &error, NULL);
         json_release()) {
        if (!mongoc_change_stream_next(stream, &event)) {
            continue;
        }
        if (!has(event, "documentKey") || strcmp(string_at(event, "ns.coll"), "things") != 0) {
            give_up("consumer", json_text(event));
        }
        bson_strncpy(mirror->tokens[(mirror->seen.count + 1) % 2], string_at(event, "_id._data"),
                     TOKEN_BYTES);
        note(&mirror->seen,
             (event_t){number_at(event, "documentKey._id"),
                       has(event, "fullDocument") ? number_at(event, "fullDocument.v") : DELETED});
    }
    give_up("consumer", error.message);
}

static void migrate(mirror_t *mirror, uint64_t unused)
{
    (void)unused;
    static const struct {
        bool (*job)(appshard_collection_t *, const bson_t *, const appshard_progress_t *, bson_t *,
                    bson_error_t *);
        const char *layout;
    } JOBS[] = {{appshard_admin_adopt, FIRST},
                {appshard_admin_reshard, SECOND},
                {appshard_admin_reshard, THIRD},
                {appshard_admin_purge, THIRD},
                {appshard_admin_unsplit, THIRD}};
    for (size_t i = 0; i < COUNT_OF(JOBS); i++) {
        bson_t *report = blank();
        bson_error_t error;
        /* A writer mends a switch of which one step takes over five seconds, as it may on a busy
         * cluster. The job is then run again, as an operator would do. */
        for (int runs = 1;
             !JOBS[i].job(open_things(mirror, JOBS[i].layout).things, NULL, NULL, report, &error);
             runs++) {
            if (runs == MAX_RUNS_OF_A_JOB || !strstr(error.message, "another run has taken over")) {
                give_up("job", error.message);
            }
            printf("  The mirror's job %zu was taken over, and runs again.\n", i + 1);
            fflush(stdout);
            report = blank();
        }
        if (JOBS[i].job == appshard_admin_purge && number_at(report, "collections") != 1) {
            give_up("purge", json_text(report));
        }
    }
    sleep_milliseconds(300);
}

/* ---- The controller ---- */

static void make_plain(mirror_t *mirror)
{
    mongoc_client_t *client = mirror->deployment->client;
    must_run(client, DATABASE, json("{'dropDatabase': 1}"));
    must_run(client, DATABASE,
             json("{'create': 'things', 'changeStreamPreAndPostImages': {'enabled': true}}"));
    const bson_t *reply =
        must_run(client, DATABASE,
                 json("{'insert': 'things', 'documents': [{'_id': -2, 'uid': 'expired', 'ts': "
                      "{'$date': '2001-02-03T00:00:00Z'}}]}"));
    bson_iter_t time;
    BSON_ASSERT(bson_iter_init_find(&time, reply, "operationTime"));
    mirror->start_time = *bson_iter_value(&time);
    mirror->start_time.value.v_timestamp.increment++;
}

/* Returns whether the process had not failed by itself. */
static bool end_process(pid_t pid, bool kills)
{
    int status;
    if (kills) {
        kill(pid, SIGKILL);
    }
    waitpid(pid, &status, 0);
    return status == 0 || (kills && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

/* Some lives are long enough to cross a switch, and some pauses to sleep through one. */
static bool disturb_until_migrated(mirror_t *mirror, uint64_t random, int *kills)
{
    const pid_t mover = spawn(migrate, mirror, 0);
    bool is_sound = true;
    int status;
    while (waitpid(mover, &status, WNOHANG) == 0) {
        const pid_t consumer = spawn(consume, mirror, (uint64_t)random_below(&random, 3));
        sleep_milliseconds(random_below(&random, random_below(&random, 4) == 0 ? 4000 : 300));
        is_sound &= end_process(consumer, true);
        ++*kills;
        sleep_milliseconds(random_below(&random, 8) == 0 ? random_below(&random, 3000) : 0);
    }
    return is_sound && status == 0;
}

static bool consume_to_end(mirror_t *mirror)
{
    must_run(mirror->deployment->client, DATABASE,
             json("{'insert': 'things', 'documents': [{'_id': %d}]}", END_ID));
    const pid_t consumer = spawn(consume, mirror, 0);
    const journal_t *seen = &mirror->seen;
    const int64_t deadline = now_in_milliseconds() + MAX_SILENCE_MILLISECONDS;
    while ((seen->count == 0 || seen->events[seen->count - 1].id != END_ID) &&
           now_in_milliseconds() < deadline) {
        sleep_milliseconds(20);
    }
    return end_process(consumer, true);
}

static bool has_seen_each_once(const mirror_t *mirror)
{
    int64_t next[WRITERS] = {0};
    for (int64_t i = 0; i + 1 < mirror->seen.count; i++) {
        const event_t seen = mirror->seen.events[i];
        const int64_t writer = llabs(seen.id) % WRITERS;
        const event_t written = mirror->written[writer].events[next[writer]++];
        if (seen.id != written.id || seen.change != written.change) {
            printf("The mirror saw change %" PRId64 " of %" PRId64 ", and not change %" PRId64
                   " of %" PRId64 ".\n",
                   seen.change, seen.id, written.change, written.id);
            return false;
        }
    }
    bool has_all = true;
    for (size_t writer = 0; writer < WRITERS; writer++) {
        has_all &= next[writer] > 0 && next[writer] == mirror->written[writer].count;
    }
    return has_all;
}

bool mirror_run(const deployment_t *deployment, uint64_t seed)
{
    mirror_t *mirror = shared_new(sizeof *mirror);
    mirror->deployment = deployment;
    make_plain(mirror);
    pid_t writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        writers[i] = spawn(write_changes, mirror, i);
    }
    int kills = 0;
    bool has_held =
        disturb_until_migrated(mirror, random_sequence(&(history_t){.seed = seed}, 0), &kills);
    mirror->should_stop = true;
    for (size_t i = 0; i < WRITERS; i++) {
        has_held &= end_process(writers[i], false);
    }
    has_held = has_held && consume_to_end(mirror) && has_seen_each_once(mirror);
    printf("  seed %" PRIu64 ", mirror: %" PRId64 " events, %d kills%s\n", seed,
           (int64_t)mirror->seen.count, kills,
           has_held ? "" : "; violates: a consumer sees each change once");
    shared_destroy(mirror, sizeof *mirror);
    json_release();
    return has_held;
}
