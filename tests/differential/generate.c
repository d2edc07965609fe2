/* Makes a history of reads, writes, index changes and transactions. Its steps have the form that
 * support/steps.h describes. */
#include "differential/generate.h"

#include "differential/draw.h"
#include "differential/reads.h"
#include "differential/step_parts.h"
#include "differential/writes.h"
#include "support/json.h"

static const char *schema_step(void)
{
    if (chance(50)) {
        return raw_step(text_of(
            "'createIndexes': 'things', 'indexes': [%s], ",
            PICK("{'key': {'v': 1}, 'name': 'v_1'}", "{'key': {'uid': 1}, 'name': 'uid_1'}",
                 "{'key': {'ts': 1}, 'name': 'ts_1'}", "{'key': {'w': 1}, 'name': 'v_1'}",
                 "{'key': {'uid': 1, 'kind': 1, 'ts': 1, 'w': 1}, 'name': 'u', 'unique': true}",
                 "{'key': {'v': 'bad'}, 'name': 'bad'}",
                 "{'key': {'ts': 1.0}, 'name': 'ts_1', 'background': 1}, {'key': {'v': 'bad'}, "
                 "'name': 'bad'}",
                 "{'key': {'x': 1}, 'name': 'x', 'sparse': 1, 'collation': {'locale': 'en', "
                 "'strength': 2}}, "
                 "{'key': {'y': -1}, 'name': 'y', 'collation': {'locale': 'simple'}}")));
    }
    return chance(6)
               ? "{'op': 'drop'}"
               : PICK("{'op': 'list_indexes'}",
                      "{'op': 'command', 'doc': {'collMod': 'things', 'index': {'name': 'x', "
                      "'hidden': 1}}}",
                      "{'op': 'drop_index', 'name': 'v_1'}",
                      "{'op': 'drop_index', 'name': 'uid_1'}", "{'op': 'drop_index', 'name': '*'}");
}

/* Adds steps that hint at a sparse index of the program's by its key pattern. The layout's own
 * index has the same pattern and is not sparse, so using it could match other documents. */
static void add_hint_by_key_pattern(bson_t *history)
{
    push(history, json("{'op': 'drop_index', 'name': 'uid_1'}"));
    push(history, json("%s", raw_step("'createIndexes': 'things', 'indexes': [{'key': {'uid': 1}, "
                                      "'name': 'some', 'sparse': true}], ")));
    const char *op = PICK("'op': 'find'", "'op': 'update_many', 'doc': {'$inc': {'big': 1}}");
    push(history, json("{%s, 'filter': {'uid': %s}, 'opts': {'hint': {'uid': 1}}}", op,
                       PICK("'a'", "'b'", "7")));
    push(history, json("{'op': 'drop_index', 'name': 'some'}"));
}

static const char *any_step(void)
{
    const unsigned roll = random_below(100);
    if (roll < 44) {
        return read_step();
    }
    if (roll < 58) {
        return insert_step();
    }
    if (roll < 60) {
        return upsert_by_id_step();
    }
    if (roll < 79) {
        return change_step();
    }
    if (roll < 86) {
        return find_and_modify_step();
    }
    if (roll < 91) {
        return bulk_step();
    }
    if (roll < 94) {
        return raw_change_step();
    }
    if (must_be_deterministic) {
        return read_step();
    }
    return roll < 98 ? old_change_step() : schema_step();
}

static const char *transaction_step(void)
{
    must_be_deterministic = true;
    const char *steps = any_step();
    for (unsigned count = random_below(4); count > 0; count--) {
        steps = text_of("%s, %s", steps, any_step());
    }
    must_be_deterministic = false;
    return text_of("{'op': 'transaction', 'steps': [%s], 'commit': %s}", steps,
                   PICK("true", "true", "false"));
}

bson_t *generate_history(uint64_t seed, size_t length, bool with_transactions)
{
    draw_from_seed(seed);
    bson_t *history = bson_new();
    for (size_t i = 0; i < length; i++) {
        const bool in_transaction = with_transactions && chance(6);
        if (i < 2) { /* Later steps need documents to match. */
            push(history, json("%s", insert_step()));
        } else if (in_transaction) {
            push(history, json("%s", transaction_step()));
        } else if (chance(1)) {
            add_hint_by_key_pattern(history);
        } else {
            push(history, json("%s", any_step()));
        }
        json_release();
    }
    return history;
}
