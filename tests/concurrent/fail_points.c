/* Has the servers fail the workers' commands. A server has one such fail point, so these
 * disturbances belong in one group. */
#include "concurrent/disturbance.h"
#include "support/json.h"

#define WRITES "'insert', 'update', 'delete', 'findAndModify', 'bulkWrite'"
#define READS "'find', 'aggregate'"
#define COMMIT "'commitTransaction'"

/* The driver retries a command after EXCEEDED_TIME_LIMIT, and after none of the others. */
enum {
    UNKNOWN_ERROR = 8,
    WRITE_CONCERN_FAILED = 64,
    EXCEEDED_TIME_LIMIT = 262,
    OUT_OF_DISK_SPACE = 14031
};

static int64_t hits_before;
static int64_t unfinished_before;

/* Returns how many commands the fail point has hit since the servers started. */
static int64_t configure(const history_t *history, const char *settings)
{
    int64_t hits = 0;
    for (size_t i = 0; i < history->deployment->node_count; i++) {
        const bson_t *command = json("{'configureFailPoint': 'failCommand', %s}", settings);
        hits += number_at(must_run(history->deployment->nodes[i], "admin", command), "count");
    }
    return hits;
}

static void set_fail_point(history_t *history, const char *mode, const char *commands,
                           const char *effect)
{
    history->fail_point_edges++;
    hits_before = configure(
        history, text_of("'mode': %s, 'data': {'appName': '%s', 'failCommands': [%s], %s}", mode,
                         WORKER_APPLICATION, commands, effect));
}

static bool clear_fail_point(history_t *history)
{
    const int64_t hits = configure(history, "'mode': 'off'");
    history->fail_point_edges++;
    return hits > hits_before;
}

static void begin_errors(history_t *history, uint64_t *random)
{
    const int code = random_below(random, 2) ? UNKNOWN_ERROR : EXCEEDED_TIME_LIMIT;
    set_fail_point(history, "{'activationProbability': 0.1}", WRITES ", " READS ", " COMMIT,
                   text_of("'errorCode': %d", code));
}

/* The driver waits for half a second before it connects again, so only a few connections drop. */
static void begin_drops(history_t *history, uint64_t *random)
{
    static const char *const commands[] = {WRITES, WRITES ", " COMMIT, READS, "'update', " COMMIT};
    set_fail_point(history, "{'times': 2}", commands[random_below(random, COUNT_OF(commands))],
                   "'closeConnection': true");
}

/* The server applies such a write, and then reports a failure. */
static void begin_concern_errors(history_t *history, uint64_t *random)
{
    const int code = random_below(random, 2) ? WRITE_CONCERN_FAILED : EXCEEDED_TIME_LIMIT;
    set_fail_point(history, "{'activationProbability': 0.2}", WRITES ", " COMMIT,
                   text_of("'writeConcernError': {'code': %d, 'errmsg': 'fail point'}", code));
}

static const char *any_physical_collection(const history_t *history, uint64_t *random)
{
    const bson_t *command = json("{'listCollections': 1, 'nameOnly': true, "
                                 "'filter': {'name': {'$regex': '^%s', '$options': ''}}}",
                                 STEP_COLLECTION);
    const bson_t *collections = part(
        must_run(history->deployment->client, history->target->name, command), "cursor.firstBatch");
    if (bson_empty(collections)) {
        return STEP_COLLECTION;
    }
    const int64_t position = random_below(random, bson_count_keys(collections));
    return string_at(item(collections, (size_t)position), "name");
}

/* Every write to one collection fails, for longer than the library goes on trying. */
static void begin_failing_collection(history_t *history, uint64_t *random)
{
    unfinished_before = history->unfinished_writes;
    set_fail_point(history, "'alwaysOn'", WRITES,
                   text_of("'errorCode': %d, 'namespace': '%s.%s'", OUT_OF_DISK_SPACE,
                           history->target->name, any_physical_collection(history, random)));
}

static bool few_writes_have_failed(const history_t *history)
{
    return history->unfinished_writes - unfinished_before < 3;
}

const disturbance_t COMMAND_ERRORS = {"errors", NULL, begin_errors, NULL, clear_fail_point};
const disturbance_t DROPPED_CONNECTIONS = {"drops", NULL, begin_drops, NULL, clear_fail_point};
const disturbance_t WRITE_CONCERN_ERRORS = {"concern errors", NULL, begin_concern_errors, NULL,
                                            clear_fail_point};
const disturbance_t FAILING_COLLECTION = {"failing collections", NULL, begin_failing_collection,
                                          few_writes_have_failed, clear_fail_point};
