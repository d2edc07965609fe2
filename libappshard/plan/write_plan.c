#include "plan/write_plan.h"

#include "base/path.h"
#include "plan/condition.h"
#include "plan/cover.h"
#include "plan/update_effect.h"

/* Whether equal ids always meet in one collection of the table. */
static bool keeps_ids_together(arena_t *arena, const table_t *table)
{
    const strings_t paths = table_partition_key(arena, table);
    return paths.count == 0 || (paths.count == 1 && strcmp(paths.items[0], "_id") == 0);
}

static bool is_keyed_on_id(const table_t *table)
{
    return table->key.count == 1 && strcmp(table->key.items[0], "_id") == 0;
}

static bool rows_keep_ids_together(arena_t *arena, const layout_t *layout)
{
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

insert_plan_t plan_insert(arena_t *arena, const layout_t *layout, const write_setting_t *setting,
                          insert_mode_t mode)
{
    const table_t *log = layout_log(layout);
    const bool has_rows = layout_has_query_tables(layout);
    const bool asks_for_atomic = mode == INSERTS_ATOMIC || setting->client_decrypts ||
                                 (mode == INSERTS_AS_CONFIGURED && !layout->inserts_log_first);
    if (has_rows && cannot_write_rows(setting)) {
        return (insert_plan_t){.is_refused = true};
    }
    insert_plan_t plan = {.has_id_table = setting->has_transactions &&
                                          !keeps_ids_together(arena, log) &&
                                          rows_keep_ids_together(arena, layout)};
    /* A rejected row can undo its document only in a transaction, so uniqueness overrides a wish to
     * go log first. */
    plan.rows_enforce_uniqueness =
        plan.has_id_table || (setting->has_transactions && setting->has_row_constraints);
    plan.atomicity = choose_atomicity(
        setting, has_rows && (asks_for_atomic || plan.rows_enforce_uniqueness), has_rows);
    plan.log_in_transaction =
        setting->has_transactions && table_is_partitioned(log) &&
        (plan.atomicity == ATOMICITY_LOG_ONLY || plan.atomicity == ATOMICITY_LOG_FIRST);
    plan.checks_other_periods = log->period != PERIOD_NONE && !plan.has_id_table;
    /* Text that the collation holds equal may hash to different buckets. */
    plan.checks_text_ids = setting->is_collated && (plan.has_id_table || is_keyed_on_id(log));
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

/* Whether the search reads one partition of its table, whichever periods exist. */
static bool searches_one_partition(const planner_t *planner, partition_t *partition)
{
    const prune_result_t *pruned = &planner->search->pruned;
    if (pruned_partitions_per_period(pruned) > 1) {
        return false;
    }
    int32_t possible[] = {PERIOD_UNDATED, pruned->first_period};
    const bool is_dated = pruned->first_period <= pruned->last_period;
    if (planner->search->table->period != PERIOD_NONE && is_dated &&
        (pruned->undated || pruned->first_period != pruned->last_period)) {
        return false;
    }
    const periods_t periods = {.items = possible, .count = is_dated ? 2 : 1};
    *partition = read_plan_partitions(planner->arena, planner->search, &periods).items[0];
    return true;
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

static write_effects_t effects_of(const planner_t *planner)
{
    arena_t *arena = planner->arena;
    const layout_t *layout = planner->layout;
    const bool removes = operation_removes(planner->op);
    write_effects_t effects = {0};
    for (size_t t = 1; t < layout->tables.count; t++) {
        if (removes || update_touches(planner->op->body, &layout->tables.items[t].fields)) {
            effects.changed_tables |= UINT32_C(1) << t;
        }
    }
    if (!removes) {
        const strings_t all_keys = layout_partition_keys(arena, layout);
        const strings_t log_key = table_partition_key(arena, layout_log(layout));
        effects.changes_partition_key = update_touches(planner->op->body, &all_keys);
        effects.may_move = update_touches(planner->op->body, &log_key);
    }
    return effects;
}

static bool starts_transactions(const planner_t *planner)
{
    const write_setting_t *setting = planner->setting;
    return setting->has_transactions && !setting->in_callers_transaction &&
           (layout_spans_collections(planner->layout) || setting->is_resharding);
}

static bool can_send_directly(const planner_t *planner, const modification_plan_t *plan,
                              bool in_one_partition)
{
    const operation_t *op = planner->op;
    const bool is_multi = operation_is_multi(op);
    if (planner->search->access != ACCESS_DIRECT || plan->effects.changed_tables != 0) {
        return false;
    }
    /* A write of many cannot be sent again, so it could neither go on after a switch nor get past
     * the transaction of a dead writer. It would also meet a moving document twice, or never. */
    if (is_multi && (planner->setting->is_resharding || starts_transactions(planner))) {
        return false;
    }
    /* Each collection is sharded on `_id`, and mongos needs the shard key to write one document. */
    if (planner->setting->on_cluster && (is_upsert(op) || !is_multi)) {
        return false;
    }
    if (!is_upsert(op) && !plan->effects.may_move) {
        return in_one_partition || is_multi;
    }
    return in_one_partition && !layout_has_query_tables(planner->layout) &&
           stays_in(planner, plan->effects.may_move, plan->partition);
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

/* A read of several collections is no snapshot, so it misses a document or a row that moves from a
 * later one to an earlier one. The caller's own transaction has a snapshot. */
static bool search_may_miss_a_move(const planner_t *planner, const modification_plan_t *plan,
                                   bool in_one_partition)
{
    arena_t *arena = planner->arena;
    const bool first_read_may_miss =
        !in_one_partition && !keeps_ids_together(arena, planner->search->table);
    const bool fetch_may_miss = planner->search->access == ACCESS_FETCH && !plan->is_found_by_row &&
                                !keeps_ids_together(arena, layout_log(planner->layout));
    return starts_transactions(planner) && (first_read_may_miss || fetch_may_miss) &&
           !filter_is_random(planner->op->filter);
}

static void plan_guarded(const planner_t *planner, modification_plan_t *plan)
{
    const write_setting_t *setting = planner->setting;
    const write_effects_t *effects = &plan->effects;
    const bool is_multi = operation_is_multi(planner->op);
    const bool changes_rows = effects->changed_tables != 0;
    plan->atomicity =
        choose_atomicity(setting, is_multi || effects->may_move || changes_rows, changes_rows);
    /* Without a transaction, a failure midway hides which documents of a batch were changed. That
     * must be known where a document may need a second try, or a switch may cut the batch short. */
    const bool must_know_each =
        !setting->has_transactions && (effects->changes_partition_key ||
                                       (setting->is_resharding && !operation_removes(planner->op)));
    /* Documents that move together would swap their unique values unseen. */
    const bool may_swap = effects->may_move && setting->has_log_constraints;
    plan->one_by_one = is_multi && (must_know_each || may_swap);
}

static upsert_plan_t plan_upsert(const planner_t *planner, const modification_plan_t *plan)
{
    const write_setting_t *setting = planner->setting;
    const table_t *log = layout_log(planner->layout);
    const bool log_sees_equal_ids =
        keeps_ids_together(planner->arena, log) && !(setting->is_collated && is_keyed_on_id(log));
    const bool checks_id = !log_sees_equal_ids && may_upsert_own_id(planner);
    /* Between a switch's rename and its fence, a direct upsert would make the collection again. */
    const bool may_meet_switch = setting->is_resharding && !setting->in_callers_transaction;
    if (plan->strategy == WRITE_DIRECT && !checks_id && !may_meet_switch) {
        return (upsert_plan_t){.strategy = UPSERT_DIRECT, .atomicity = plan->atomicity};
    }
    /* Upserts with the same `_id` in their filters exclude each other without a claim on the
     * filter. The caller's transaction would hold that for long, and its snapshot hides a
     * concurrent upsert anyway. */
    const assignments_t seed = upsert_seed(planner->arena, planner->op->filter);
    return (upsert_plan_t){
        .strategy = UPSERT_GUARDED,
        .atomicity = choose_atomicity(setting, true, layout_has_query_tables(planner->layout)),
        .checks_id = checks_id,
        .locks_filter = seed.count > 0 && !assigns(&seed, "_id") &&
                        !setting->in_callers_transaction && !filter_is_random(planner->op->filter)};
}

/* A guarded group needs a transaction of its own, whose abort takes back a wrong guess. */
static bool can_join_groups(const planner_t *planner, const modification_plan_t *plan,
                            bool in_one_partition)
{
    const write_setting_t *setting = planner->setting;
    if (setting->is_resharding || planner->op->kind == OP_FIND_AND_MODIFY) {
        return false;
    }
    if (plan->strategy == WRITE_DIRECT) {
        return in_one_partition && plan->upsert.strategy != UPSERT_GUARDED;
    }
    return !operation_is_multi(planner->op) && starts_transactions(planner);
}

modification_plan_t plan_modification(arena_t *arena, const layout_t *layout,
                                      const write_setting_t *setting, const operation_t *op,
                                      const read_plan_t *search)
{
    const planner_t planner = {arena, layout, setting, op, search};
    modification_plan_t plan = {.strategy = WRITE_GUARDED, .effects = effects_of(&planner)};
    const bool writes_rows =
        is_upsert(op) || (plan.effects.changed_tables != 0 && !operation_removes(op));
    /* The rows of an upsert are found by the id in its reply, and nothing shows whether the driver
     * has decrypted that id. */
    const bool may_miss_row = setting->client_decrypts && op->kind == OP_FIND_AND_MODIFY &&
                              is_upsert(op) && may_upsert_own_id(&planner);
    if (layout_has_query_tables(layout) &&
        ((writes_rows && cannot_write_rows(setting)) || may_miss_row)) {
        return (modification_plan_t){.strategy = WRITE_REFUSED};
    }
    const bool in_one_partition = searches_one_partition(&planner, &plan.partition);
    plan.is_found_by_row = row_finds_match(&planner);
    /* A write of many lists its matches in a snapshot to begin with. */
    plan.confirms_miss = search_may_miss_a_move(&planner, &plan, in_one_partition) &&
                         (!operation_is_multi(op) || is_upsert(op));
    if (can_send_directly(&planner, &plan, in_one_partition)) {
        plan.strategy = WRITE_DIRECT;
        plan.atomicity = choose_atomicity(setting, false, false);
    } else {
        plan_guarded(&planner, &plan);
    }
    if (is_upsert(op)) {
        plan.upsert = plan_upsert(&planner, &plan);
    }
    plan.joins_groups = can_join_groups(&planner, &plan, in_one_partition);
    return plan;
}

/* ---- In print ---- */

static const char *const STRATEGY_WORDS[] = {
    [WRITE_DIRECT] = "direct", [WRITE_GUARDED] = "guarded", [WRITE_REFUSED] = "refused"};
static const char *const ATOMICITY_WORDS[] = {[ATOMICITY_LOG_ONLY] = "log only",
                                              [ATOMICITY_OWN_TRANSACTION] = "transaction",
                                              [ATOMICITY_CALLERS_TRANSACTION] =
                                                  "caller's transaction",
                                              [ATOMICITY_LOG_FIRST] = "log first"};

typedef struct {
    bool applies;
    const char *words;
} note_t;

static void append_report(arena_t *arena, bson_t *write, const note_t *notes, size_t count,
                          bson_t *report)
{
    list_t applying = list_new(arena);
    for (size_t i = 0; i < count; i++) {
        if (notes[i].applies) {
            list_add_string(&applying, notes[i].words);
        }
    }
    BSON_APPEND_ARRAY(write, "notes", applying.doc);
    BSON_APPEND_DOCUMENT(report, "write", write);
}

void insert_plan_report(arena_t *arena, const insert_plan_t *plan, bson_t *report)
{
    const note_t notes[] = {{plan->log_in_transaction, "log in a transaction"},
                            {plan->rows_enforce_uniqueness, "rows enforce uniqueness"},
                            {plan->checks_other_periods || plan->checks_text_ids, "checks the id"}};
    bson_t *write = DOC(arena, "strategy", BCON_UTF8(plan->is_refused ? "refused" : "insert"),
                        "atomicity", BCON_UTF8(ATOMICITY_WORDS[plan->atomicity]));
    append_report(arena, write, notes, COUNT_OF(notes), report);
}

void modification_plan_report(arena_t *arena, const modification_plan_t *plan, bson_t *report)
{
    const upsert_plan_t *upsert = &plan->upsert;
    const note_t notes[] = {{plan->effects.changed_tables != 0, "changes rows"},
                            {plan->effects.may_move, "may move"},
                            {plan->one_by_one, "one by one"},
                            {plan->confirms_miss, "confirms a miss"},
                            {plan->is_found_by_row, "found by its row"},
                            {plan->joins_groups, "joins batches"},
                            {upsert->checks_id, "checks the id"},
                            {upsert->locks_filter, "locks the filter"}};
    bson_t *write = DOC(arena, "strategy", BCON_UTF8(STRATEGY_WORDS[plan->strategy]), "atomicity",
                        BCON_UTF8(ATOMICITY_WORDS[plan->atomicity]));
    if (upsert->strategy != UPSERT_NONE) {
        BSON_APPEND_UTF8(write, "upsert", upsert->strategy == UPSERT_DIRECT ? "direct" : "guarded");
        BSON_APPEND_UTF8(write, "upsert_atomicity", ATOMICITY_WORDS[upsert->atomicity]);
    }
    append_report(arena, write, notes, COUNT_OF(notes), report);
}
