#include "plan/write_plan.h"

#include "base/path.h"
#include "plan/condition.h"
#include "plan/cover.h"
#include "plan/update_effect.h"

/* A write of many by more ids than this is not tried in one transaction. */
enum { MAX_IDS_IN_SNAPSHOT = 500 };

/* Whether equal ids always meet in one collection of the table. */
static bool keeps_ids_together(arena_t *arena, const table_t *table)
{
    const strings_t paths = table_partition_key(arena, table);
    return paths.count == 0 || (paths.count == 1 && strcmp(paths.items[0], "_id") == 0);
}

static bool rows_keep_ids_unique(arena_t *arena, const layout_t *layout)
{
    if (keeps_ids_together(arena, layout_log(layout))) {
        return false;
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        if (keeps_ids_together(arena, &layout->tables.items[t])) {
            return true;
        }
    }
    return false;
}

static bool cannot_write_rows(const write_setting_t *setting)
{
    return (setting->has_row_constraints || setting->client_decrypts) && !setting->has_transactions;
}

static write_atomicity_t choose_atomicity(const write_setting_t *setting, bool wants_transaction,
                                          bool changes_rows)
{
    if (setting->in_callers_transaction) {
        return ATOMICITY_CALLERS_TRANSACTION;
    }
    if (wants_transaction && setting->has_transactions) {
        return ATOMICITY_OWN_TRANSACTION;
    }
    return changes_rows ? ATOMICITY_LOG_FIRST : ATOMICITY_LOG_ONLY;
}

write_plan_t write_plan_for_insert(arena_t *arena, const layout_t *layout,
                                   const write_setting_t *setting)
{
    const bool has_rows = layout_has_query_tables(layout);
    const bool asks_for_atomic =
        setting->insert_mode == INSERTS_ATOMIC || setting->client_decrypts ||
        (setting->insert_mode == INSERTS_AS_CONFIGURED && !layout->inserts_log_first);
    if (has_rows && cannot_write_rows(setting)) {
        return (write_plan_t){.strategy = WRITE_REFUSED};
    }
    write_plan_t plan = {.strategy = WRITE_INSERT};
    /* A rejected row can undo its document only in a transaction, so uniqueness overrides a wish to
     * go log first. */
    plan.rows_enforce_uniqueness =
        setting->has_transactions &&
        (setting->has_row_constraints || rows_keep_ids_unique(arena, layout));
    plan.atomicity = choose_atomicity(
        setting, has_rows && (asks_for_atomic || plan.rows_enforce_uniqueness), has_rows);
    plan.log_in_transaction =
        setting->has_transactions && table_is_partitioned(layout_log(layout)) &&
        (plan.atomicity == ATOMICITY_LOG_ONLY || plan.atomicity == ATOMICITY_LOG_FIRST);
    plan.needs_lease = plan.log_in_transaction && has_rows;
    return plan;
}

/* ---- What the operation shows by itself ---- */

typedef struct {
    arena_t *arena;
    const layout_t *layout;
    const write_setting_t *setting;
    const operation_t *op;
    const read_plan_t *search;
} planner_t;

static bool is_upsert(const operation_t *op)
{
    return doc_flag(op->opts, "upsert");
}

static bool assigns(const assignments_t *assignments, const char *path)
{
    VEC_EACH (i, *assignments) {
        if (path_within(path, assignments->items[i].path)) {
            return true;
        }
    }
    return false;
}

static bool lands_in(const table_t *log, const assignments_t *assignments, partition_t partition)
{
    partition_t landing;
    return place_new(log, NULL, assignments, &landing, NULL) &&
           partition_compare(&landing, &partition) == 0;
}

/* Only an update that sets the whole partition key shows where it leaves an unseen document. */
static bool update_stays(const planner_t *planner, const strings_t *paths, partition_t partition)
{
    assignments_t assignments = {0};
    if (!update_assignments(planner->arena, planner->op->body, paths, false, &assignments)) {
        return false;
    }
    VEC_EACH (i, *paths) {
        if (!assigns(&assignments, paths->items[i])) {
            return false;
        }
    }
    return lands_in(layout_log(planner->layout), &assignments, partition);
}

static bool upsert_stays(const planner_t *planner, const strings_t *paths, partition_t partition)
{
    assignments_t assignments = upsert_seed(planner->arena, planner->op->filter);
    if (!update_assignments(planner->arena, planner->op->body, paths, true, &assignments)) {
        return false;
    }
    /* An id that the server makes up could belong in any partition. */
    if (strings_contain(paths, "_id") && !assigns(&assignments, "_id")) {
        return false;
    }
    return lands_in(layout_log(planner->layout), &assignments, partition);
}

/* Whether every document that the operation writes belongs in this partition of the log. The caller
 * has shown that every match lies there. */
static bool stays_in(const planner_t *planner, bool may_move, partition_t partition)
{
    const strings_t paths = table_partition_key(planner->arena, layout_log(planner->layout));
    if (may_move && !update_stays(planner, &paths, partition)) {
        return false;
    }
    return !is_upsert(planner->op) || upsert_stays(planner, &paths, partition);
}

/* Whether the search reads one partition of the log, whichever periods exist. */
static bool searches_one_partition(const planner_t *planner, partition_t *partition)
{
    const prune_result_t *pruned = &planner->search->pruned;
    if (planner->search->access != ACCESS_DIRECT || pruned_partitions_per_period(pruned) > 1) {
        return false;
    }
    const table_t *log = layout_log(planner->layout);
    int32_t possible[] = {PERIOD_UNDATED, pruned->first_period};
    const bool is_dated = pruned->first_period <= pruned->last_period;
    if (log->period != PERIOD_NONE && is_dated &&
        (pruned->undated || pruned->first_period != pruned->last_period)) {
        return false;
    }
    const periods_t periods = {.items = possible, .count = is_dated ? 2 : 1};
    *partition = read_plan_partitions(planner->arena, planner->search, &periods).items[0];
    return true;
}

/* Returns how many ids the filter names at most, or SIZE_MAX if it does not limit them. */
static size_t count_named_ids(const planner_t *planner)
{
    const conjunction_t all = conjunction_of(planner->arena, planner->op->filter, false);
    size_t fewest = SIZE_MAX;
    VEC_EACH (i, all.conditions) {
        const condition_t *condition = &all.conditions.items[i];
        if (strcmp(condition->path, "_id") != 0 || !condition_has_points(condition)) {
            continue;
        }
        size_t count = 0;
        bson_value_t id;
        for (uint32_t position = 0; condition_next_point(condition, &position, &id);) {
            count++;
        }
        fewest = BSON_MIN(fewest, count);
    }
    return fewest;
}

/* Whether an upsert may take its `_id` from the filter or the update, and not from the server. */
static bool may_upsert_own_id(const planner_t *planner)
{
    const char *id = "_id";
    const strings_t paths = {.items = &id, .count = 1};
    assignments_t assignments = upsert_seed(planner->arena, planner->op->filter);
    if (!update_assignments(planner->arena, planner->op->body, &paths, true, &assignments)) {
        return true;
    }
    VEC_EACH (i, assignments) {
        if (path_within(assignments.items[i].path, "_id")) {
            return true;
        }
    }
    return false;
}

/* ---- The decisions ---- */

static void plan_effects(const planner_t *planner, write_plan_t *plan)
{
    arena_t *arena = planner->arena;
    const layout_t *layout = planner->layout;
    if (operation_removes(planner->op)) {
        plan->changes_rows = layout_has_query_tables(layout);
        return;
    }
    const strings_t all_keys = layout_partition_keys(arena, layout);
    const strings_t log_key = table_partition_key(arena, layout_log(layout));
    const strings_t copied = layout_copied_fields(arena, layout);
    plan->changes_partition_key = update_touches(planner->op->body, &all_keys);
    plan->may_move = update_touches(planner->op->body, &log_key);
    plan->changes_rows = update_touches(planner->op->body, &copied);
}

static bool can_send_directly(const planner_t *planner, const write_plan_t *plan,
                              bool in_one_partition)
{
    const operation_t *op = planner->op;
    const bool is_multi = operation_is_multi(op);
    if (planner->search->access != ACCESS_DIRECT || plan->changes_rows) {
        return false;
    }
    /* A switch may cut a write of many short, and only one that goes in batches can go on. */
    if (planner->setting->is_resharding && is_multi) {
        return false;
    }
    /* Each collection is sharded on `_id`, and mongos needs the shard key to write one document. */
    if (planner->setting->on_cluster && (is_upsert(op) || !is_multi)) {
        return false;
    }
    if (!is_upsert(op) && !plan->may_move) {
        return in_one_partition || is_multi;
    }
    return in_one_partition && !layout_has_query_tables(planner->layout) &&
           stays_in(planner, plan->may_move, plan->partition);
}

/* A read of several collections is no snapshot, so it misses a document that moves from a later one
 * to an earlier one. Only a transaction moves a document, and the caller's own has a snapshot. */
static bool search_may_miss_a_move(const planner_t *planner, bool in_one_partition)
{
    const write_setting_t *setting = planner->setting;
    return setting->has_transactions && !setting->in_callers_transaction && !in_one_partition &&
           !keeps_ids_together(planner->arena, layout_log(planner->layout)) &&
           !filter_is_random(planner->op->filter);
}

static void plan_guarded(const planner_t *planner, write_plan_t *plan)
{
    const write_setting_t *setting = planner->setting;
    const bool is_multi = operation_is_multi(planner->op);
    const bool removes = operation_removes(planner->op);
    /* During a reshard, a transaction also leaves each batch either done or not begun. */
    const bool wants_transaction = plan->may_move || plan->changes_rows ||
                                   plan->strategy == WRITE_GUARDED_IN_SNAPSHOT ||
                                   (is_multi && (removes || setting->is_resharding));
    plan->atomicity = choose_atomicity(setting, wants_transaction, plan->changes_rows);
    /* Without a transaction, a failure midway hides which documents of a batch were changed. That
     * must be known where a document may need a second try, or a switch may cut the batch short. */
    plan->one_by_one = is_multi && !setting->has_transactions &&
                       (plan->changes_partition_key || (setting->is_resharding && !removes));
}

static void plan_upsert(const planner_t *planner, write_plan_t *plan)
{
    const write_setting_t *setting = planner->setting;
    plan->checks_id = !keeps_ids_together(planner->arena, layout_log(planner->layout)) &&
                      may_upsert_own_id(planner);
    /* Between a switch's rename and its fence, a direct upsert would make the collection again. */
    const bool may_meet_switch = setting->is_resharding && !setting->in_callers_transaction;
    if (plan->strategy == WRITE_DIRECT && !plan->checks_id && !may_meet_switch) {
        plan->upsert = UPSERT_DIRECT;
        plan->upsert_atomicity = plan->atomicity;
        return;
    }
    plan->upsert = UPSERT_GUARDED;
    plan->upsert_atomicity =
        choose_atomicity(setting, true, layout_has_query_tables(planner->layout));
    /* Upserts with the same `_id` in their filters exclude each other without this lock. The
     * caller's transaction would hold the lock for long, and its snapshot hides a concurrent
     * upsert anyway. */
    const assignments_t seed = upsert_seed(planner->arena, planner->op->filter);
    plan->locks_filter = seed.count > 0 && !assigns(&seed, "_id") &&
                         !setting->in_callers_transaction && !filter_is_random(planner->op->filter);
}

static bool row_finds_match(const planner_t *planner)
{
    const strings_t *fields = &planner->search->table->fields;
    if (planner->search->access != ACCESS_FETCH || operation_is_multi(planner->op) ||
        !rows_decide_matches(planner->arena, fields, planner->op)) {
        return false;
    }
    const strings_t keys = layout_partition_keys(planner->arena, planner->layout);
    VEC_EACH (i, keys) {
        if (!path_within_any(keys.items[i], fields)) {
            return false;
        }
    }
    return true;
}

/* A guarded batch needs a transaction of its own, whose abort takes back a wrong guess. */
static bool can_join_batches(const planner_t *planner, const write_plan_t *plan,
                             bool in_one_partition)
{
    const write_setting_t *setting = planner->setting;
    if (setting->is_resharding || planner->op->kind == OP_FIND_AND_MODIFY) {
        return false;
    }
    if (plan->strategy == WRITE_DIRECT) {
        return in_one_partition && plan->upsert != UPSERT_GUARDED;
    }
    return !operation_is_multi(planner->op) && setting->has_transactions &&
           !setting->in_callers_transaction;
}

write_plan_t write_plan_for_modification(arena_t *arena, const layout_t *layout,
                                         const write_setting_t *setting, const operation_t *op,
                                         const read_plan_t *search)
{
    const planner_t planner = {arena, layout, setting, op, search};
    write_plan_t plan = {.strategy = WRITE_GUARDED};
    plan_effects(&planner, &plan);
    const bool writes_rows = is_upsert(op) || (plan.changes_rows && !operation_removes(op));
    /* The rows of an upsert are found by the id in its reply, and nothing shows whether the driver
     * has decrypted that id. */
    const bool may_miss_row = setting->client_decrypts && op->kind == OP_FIND_AND_MODIFY &&
                              is_upsert(op) && may_upsert_own_id(&planner);
    if (layout_has_query_tables(layout) &&
        ((writes_rows && cannot_write_rows(setting)) || may_miss_row)) {
        return (write_plan_t){.strategy = WRITE_REFUSED};
    }
    const bool in_one_partition = searches_one_partition(&planner, &plan.partition);
    const size_t ids =
        search_may_miss_a_move(&planner, in_one_partition) ? count_named_ids(&planner) : SIZE_MAX;
    plan.confirms_miss = ids != SIZE_MAX && (!operation_is_multi(op) || is_upsert(op));
    if (operation_is_multi(op) && ids <= MAX_IDS_IN_SNAPSHOT) {
        plan.strategy = WRITE_GUARDED_IN_SNAPSHOT;
    } else if (can_send_directly(&planner, &plan, in_one_partition)) {
        plan.strategy = WRITE_DIRECT;
    }
    if (plan.strategy == WRITE_DIRECT) {
        plan.atomicity = choose_atomicity(setting, false, false);
    } else {
        plan_guarded(&planner, &plan);
    }
    if (is_upsert(op)) {
        plan_upsert(&planner, &plan);
    }
    plan.is_found_by_row = row_finds_match(&planner);
    plan.joins_batches = can_join_batches(&planner, &plan, in_one_partition);
    return plan;
}

/* ---- In print ---- */

static const char *const STRATEGY_WORDS[] = {[WRITE_INSERT] = "insert",
                                             [WRITE_DIRECT] = "direct",
                                             [WRITE_GUARDED] = "guarded",
                                             [WRITE_GUARDED_IN_SNAPSHOT] = "guarded in a snapshot",
                                             [WRITE_REFUSED] = "refused"};

static const char *const ATOMICITY_WORDS[] = {[ATOMICITY_LOG_ONLY] = "log only",
                                              [ATOMICITY_OWN_TRANSACTION] = "transaction",
                                              [ATOMICITY_CALLERS_TRANSACTION] =
                                                  "caller's transaction",
                                              [ATOMICITY_LOG_FIRST] = "log first"};

void write_plan_report(arena_t *arena, const write_plan_t *plan, bson_t *report)
{
    const struct {
        bool applies;
        const char *words;
    } notes[] = {{plan->log_in_transaction, "log in a transaction"},
                 {plan->rows_enforce_uniqueness, "rows enforce uniqueness"},
                 {plan->changes_rows, "changes rows"},
                 {plan->may_move, "may move"},
                 {plan->one_by_one, "one by one"},
                 {plan->confirms_miss, "confirms a miss"},
                 {plan->is_found_by_row, "found by its row"},
                 {plan->joins_batches, "joins batches"},
                 {plan->checks_id, "checks the id"},
                 {plan->locks_filter, "locks the filter"}};
    list_t applying = list_new(arena);
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        if (notes[i].applies) {
            list_add_string(&applying, notes[i].words);
        }
    }
    bson_t *write = DOC(arena, "strategy", BCON_UTF8(STRATEGY_WORDS[plan->strategy]), "atomicity",
                        BCON_UTF8(ATOMICITY_WORDS[plan->atomicity]));
    if (plan->upsert != UPSERT_NONE) {
        BSON_APPEND_UTF8(write, "upsert", plan->upsert == UPSERT_DIRECT ? "direct" : "guarded");
        BSON_APPEND_UTF8(write, "upsert_atomicity", ATOMICITY_WORDS[plan->upsert_atomicity]);
    }
    BSON_APPEND_ARRAY(write, "notes", applying.doc);
    BSON_APPEND_DOCUMENT(report, "write", write);
}
