#include "concurrent/at_rest.h"

#include "concurrent/workload.h"

enum { UIDS_PER_FIND = 50 };

/* A new process's first write finishes what log-first writers have left, even if it changes
 * nothing. Every other target must be right without it. */
static void finish_unfinished_writes(caller_t *caller)
{
    if (caller->history->target->goes_log_first) {
        call_write(caller, json("{'op': 'delete_one', 'filter': {'_id': 'none'}}"));
    }
}

static const char *row_text(const bson_t *doc)
{
    bson_t *id = blank();
    bson_copy_to_excluding_noinit(doc, id, "uid", "v", NULL);
    return text_of("%s %s %" PRId64 ";", json_text(id), string_at(doc, "uid"), number_at(doc, "v"));
}

/* Returns a document that is in the first array and not in the second, or NULL. */
static const bson_t *first_missing(const bson_t *docs, const bson_t *others)
{
    const char *text = "";
    for (size_t i = 0; item(others, i); i++) {
        text = text_of("%s%s", text, row_text(item(others, i)));
    }
    for (size_t i = 0; item(docs, i); i++) {
        if (!strstr(text, row_text(item(docs, i)))) {
            return item(docs, i);
        }
    }
    return NULL;
}

/* `$expr` hides the key from the planner, so the second find reads the log. */
static void compare_by_key(caller_t *caller, const bson_t *uids)
{
    const bson_t *by_key =
        call_find(caller, keep(BCON_NEW("uid", "{", "$in", BCON_ARRAY(uids), "}")), ROW_FIELDS);
    const bson_t *in_log =
        call_find(caller,
                  keep(BCON_NEW("name", "{", "$exists", BCON_BOOL(true), "}", "$expr", "{", "$in",
                                "[", "$uid", BCON_ARRAY(uids), "]", "}")),
                  ROW_FIELDS);
    const bson_t *missed = first_missing(in_log, by_key);
    const bson_t *extra = first_missing(by_key, in_log);
    expect(caller, !missed, "a find by key lacks %s", json_text(missed));
    expect(caller, !extra, "only a find by key gives %s", json_text(extra));
}

static void check_finds_by_key(caller_t *caller)
{
    const bson_t *docs = call_find(caller, json("{'name': {'$exists': true}}"), ROW_FIELDS);
    const size_t count = docs ? bson_count_keys(docs) : 0;
    expect(caller, count > 0, "the collection is empty");
    for (size_t first = 0; first < count; first += UIDS_PER_FIND) {
        bson_t *uids = blank();
        for (size_t i = first; i < BSON_MIN(count, first + UIDS_PER_FIND); i++) {
            BSON_APPEND_UTF8(uids, text_of("%zu", i - first), string_at(item(docs, i), "uid"));
        }
        compare_by_key(caller, uids);
    }
}

void check_at_rest(history_t *history)
{
    caller_t caller = {.history = history,
                       .side = target_open(history->target, history->deployment, "controller"),
                       .invariant = "at rest, a find by key agrees with the whole collection"};
    finish_unfinished_writes(&caller);
    check_finds_by_key(&caller);
    if (history->target->config) {
        const char *faults = target_verify(&caller.side);
        if (faults) {
            history_fail(history, "at rest, verify finds nothing", faults);
        }
    }
    workloads_check_at_rest(&caller);
    target_close(&caller.side);
}
