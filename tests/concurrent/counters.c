/* Workers raise one counter by its `_id`, and move it to another uid and region as they do.
 *
 * A later write would mend a row that a race has left wrong. So each counter is given up after a
 * few turns, and keeps what its last race left. */
#include "concurrent/workload.h"

#define KIND "counter"

enum { TURNS_PER_COUNTER = 6, UIDS = 8 };

typedef struct {
    bounds_t increments;
    _Atomic bool was_returned[TURNS_PER_COUNTER + 1]; /* By value, from find-and-modify. */
} counter_t;

/* An upsert must also fill in the field that no later write may change. */
static const char *increment(caller_t *caller, const char *name, bool upsert)
{
    const char *moves = moving_fields(caller, name_of(KIND, choose(caller, UIDS)));
    if (!upsert) {
        return text_of("{'$inc': {'v': 1}, '$set': {%s}}", moves);
    }
    const char *fixed = caller->history->target->fixed_field;
    return text_of("{'$inc': {'v': 1}, '$set': {%s}, '$setOnInsert': {'name': '%s'%s}}", moves,
                   name, fixed[0] ? text_of(", '%s': '%s'", fixed, any_region(caller)) : "");
}

static bool raise_by_update(caller_t *caller, counter_t *counter, const char *name)
{
    const bool upsert = counter->increments.acknowledged == 0;
    /* The server retries an upsert that has lost a race, but not in an update of many. */
    const char *op = upsert || choose(caller, 2) ? "update_one" : "update_many";
    counter->increments.attempted++;
    const bson_t *result = call_write(
        caller, json("{'op': '%s', 'filter': {'_id': '%s'}, 'doc': %s, 'opts': {'upsert': %s}}", op,
                     name, increment(caller, name, upsert), upsert ? "true" : "false"));
    if (!result) {
        return false;
    }
    const int64_t changed =
        number_at(result, "reply.modifiedCount") + number_at(result, "reply.upsertedCount");
    counter->increments.acknowledged++;
    return expect(caller, changed == 1, "%s of %s gave %s", op, name, json_text(result));
}

static bool raise_and_read(caller_t *caller, counter_t *counter, const char *name)
{
    const int64_t earlier = counter->increments.acknowledged;
    counter->increments.attempted++;
    const bson_t *result = call_write(
        caller, json("{'op': 'find_and_modify', 'filter': {'_id': '%s'}, 'doc': %s, "
                     "'opts': {'new': true, 'upsert': %s}}",
                     name, increment(caller, name, earlier == 0), earlier == 0 ? "true" : "false"));
    if (!result) {
        return false;
    }
    counter->increments.acknowledged++;
    const int64_t value = number_at(result, "reply.value.v");
    const int64_t attempted = counter->increments.attempted;
    if (!expect(caller, value > earlier && value <= attempted,
                "after %" PRId64 " acknowledged and %" PRId64 " attempted increments, %s gave %s",
                earlier, attempted, name, json_text(result))) {
        return false;
    }
    const bool is_repeated = atomic_exchange(&counter->was_returned[value], true);
    return expect(caller, !is_repeated, "two increments of %s gave %" PRId64, name, value);
}

static bool raise_counter(caller_t *caller, int64_t turn)
{
    const int64_t number = turn / TURNS_PER_COUNTER;
    counter_t *counter = (counter_t *)caller->ledger + number;
    const char *name = name_of(KIND, number);
    if (choose(caller, 3) == 0) {
        return raise_and_read(caller, counter, name);
    }
    return raise_by_update(caller, counter, name);
}

static void check_counters(caller_t *caller, int64_t turns)
{
    const counter_t *counters = caller->ledger;
    stored_t *stored = read_stored(caller, KIND, turns);
    for (int64_t i = 0; i < turns; i++) {
        const int64_t acknowledged = counters[i].increments.acknowledged;
        const int64_t attempted = counters[i].increments.attempted;
        expect(caller,
               stored[i].copies <= 1 && stored[i].v >= acknowledged && stored[i].v <= attempted,
               "%s is stored %" PRId64 " times and is %" PRId64 ", after %" PRId64
               " acknowledged and %" PRId64 " attempted increments",
               name_of(KIND, i), stored[i].copies, stored[i].v, acknowledged, attempted);
    }
    bson_free(stored);
}

const workload_t COUNTERS = {"counters add up", sizeof(counter_t), raise_counter, check_counters};
