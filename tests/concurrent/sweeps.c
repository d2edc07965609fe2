/* Some workers move the documents of a group about, while others write to them by key and by scan.
 * Each such write must meet each document exactly once. */
#include "concurrent/workload.h"

#define KIND "swept"

enum { TURNS_PER_GROUP = 2 * WORKERS, GROUP_SIZE = 4 };

typedef struct {
    _Atomic bool is_claimed; /* Some worker has begun to insert it. */
    _Atomic bool is_stored;
    bounds_t increments;
    bounds_t deletes;
} group_t;

/* A group has two uids. Where rows may lag behind the log, a key is promised to find a document
 * only once its mover has returned. A plain collection's scan of its index on the uid may meet a
 * document twice if that changes. So in both the documents keep theirs. */
static const char *any_uid(caller_t *caller, int64_t number)
{
    const target_t *target = caller->history->target;
    const int64_t uids = target->goes_log_first || !target->config || target->is_adopted ? 1 : 2;
    return name_of(KIND "-uid", 2 * number + choose(caller, uids));
}

static const char *any_name(caller_t *caller, int64_t number)
{
    return name_of(KIND, number * GROUP_SIZE + choose(caller, GROUP_SIZE));
}

static const char *names_of(int64_t number)
{
    const char *names = text_of("'%s'", name_of(KIND, number * GROUP_SIZE));
    for (int64_t i = 1; i < GROUP_SIZE; i++) {
        names = text_of("%s, '%s'", names, name_of(KIND, number * GROUP_SIZE + i));
    }
    return names;
}

static const char *filter_of(caller_t *caller, int64_t number)
{
    if (choose(caller, 2) == 0) {
        return text_of("{'name': {'$in': [%s]}}", names_of(number));
    }
    return text_of("{'uid': {'$in': ['%s', '%s']}}", name_of(KIND "-uid", 2 * number),
                   name_of(KIND "-uid", 2 * number + 1));
}

static bool make_sure_of_group(caller_t *caller, group_t *group, int64_t number)
{
    if (atomic_exchange(&group->is_claimed, true)) {
        if (!group->is_stored) {
            wait_for_racing_writes(caller);
        }
        return group->is_stored;
    }
    bson_t *docs = blank();
    for (int64_t i = 0; i < GROUP_SIZE; i++) {
        const char *name = name_of(KIND, number * GROUP_SIZE + i);
        push(docs, new_document_with_id(caller, name, any_uid(caller, number)));
    }
    group->is_stored = call_write(caller, insert_step(docs)) != NULL;
    return group->is_stored;
}

static void move_some(caller_t *caller, int64_t number)
{
    for (int i = 0; i < GROUP_SIZE; i++) {
        call_write(caller,
                   json("{'op': 'update_one', 'filter': {'_id': '%s'}, 'doc': {'$set': {%s}}}",
                        any_name(caller, number), moving_fields(caller, any_uid(caller, number))));
    }
}

static bool expect_matches(caller_t *caller, const group_t *group, const bson_t *step,
                           int64_t matches)
{
    const bson_t *result = call_write(caller, step);
    return result && expect(caller,
                            group->deletes.attempted > 0 ||
                                number_at(result, "reply.matchedCount") == matches,
                            "%s gave %s", json_text(step), json_text(result));
}

static bool raise_all(caller_t *caller, group_t *group, int64_t number)
{
    group->increments.attempted++;
    const bool is_done =
        expect_matches(caller, group,
                       json("{'op': 'update_many', 'filter': %s, 'doc': {'$inc': {'v': 1}}}",
                            filter_of(caller, number)),
                       GROUP_SIZE);
    group->increments.acknowledged += is_done;
    return is_done;
}

static bool delete_all(caller_t *caller, group_t *group, int64_t number)
{
    group->deletes.attempted++;
    if (!call_write(caller,
                    json("{'op': 'delete_many', 'filter': %s}", filter_of(caller, number)))) {
        return false;
    }
    group->deletes.acknowledged++;
    return true;
}

static bool take_turn(caller_t *caller, int64_t turn)
{
    const int64_t number = turn / TURNS_PER_GROUP;
    group_t *group = (group_t *)caller->ledger + number;
    if (!make_sure_of_group(caller, group, number)) {
        return false;
    }
    if (turn % TURNS_PER_GROUP == TURNS_PER_GROUP - 1 && number % 2 == 1) {
        return delete_all(caller, group, number);
    }
    if (turn % 2 == 0) {
        move_some(caller, number);
        return false;
    }
    /* No query table has `w`, so these two do not wait for the movers' rows. */
    const char *filter = choose(caller, 2) ? filter_of(caller, number) : NULL;
    const bson_t *step =
        filter ? json("{'op': 'update_many', 'filter': %s, 'doc': {'$inc': {'w': 1}}}", filter)
               : json("{'op': 'update_one', 'filter': {'name': '%s'}, 'doc': {'$inc': {'w': 1}}}",
                      any_name(caller, number));
    return expect_matches(caller, group, step, filter ? GROUP_SIZE : 1) &&
           raise_all(caller, group, number);
}

static void check_groups(caller_t *caller, int64_t turns)
{
    const int64_t count = turns / TURNS_PER_GROUP * GROUP_SIZE;
    stored_t *stored = read_stored(caller, KIND, count);
    for (int64_t i = 0; i < count; i++) {
        const group_t *group = (const group_t *)caller->ledger + i / GROUP_SIZE;
        const int64_t fewest = group->is_stored && group->deletes.attempted == 0;
        const int64_t most = group->deletes.acknowledged == 0;
        const int64_t acknowledged = fewest > 0 ? group->increments.acknowledged : 0;
        expect(caller,
               stored[i].copies >= fewest && stored[i].copies <= most &&
                   stored[i].v >= acknowledged && stored[i].v <= group->increments.attempted,
               "%s is stored %" PRId64 " times and is %" PRId64 ", after %" PRId64
               " acknowledged increments and %" PRId64 " acknowledged deletes",
               name_of(KIND, i), stored[i].copies, stored[i].v,
               (int64_t)group->increments.acknowledged, (int64_t)group->deletes.acknowledged);
    }
    bson_free(stored);
}

const workload_t SWEEPS = {"a write meets each moving document once", sizeof(group_t), take_turn,
                           check_groups};
