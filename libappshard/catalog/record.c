#include "catalog/record.h"

#include "base/invariant.h"

static const char *const LOCK_WORDS[LOCK_UNKNOWN] = {[LOCK_DROP] = "drop",
                                                     [LOCK_RENAME] = "renameCollection",
                                                     [LOCK_ADOPT] = "adopt",
                                                     [LOCK_RESHARD] = "reshard"};

static const char *const PHASE_WORDS[] = {[RESHARD_COPYING] = "copying",
                                          [RESHARD_VERIFYING] = "verifying",
                                          [RESHARD_SWITCHING] = "switching",
                                          [RESHARD_HOLDING] = "holding",
                                          [RESHARD_SETTLING] = "settling"};

const char *record_lock_word(record_lock_t lock)
{
    INVARIANT(lock != LOCK_NONE && lock != LOCK_UNKNOWN);
    return LOCK_WORDS[lock];
}

const char *reshard_phase_word(reshard_phase_t phase)
{
    INVARIANT(phase != RESHARD_NONE);
    return PHASE_WORDS[phase];
}

const char *record_migration_word(const record_t *record)
{
    if (record->is_plain || record->lock == LOCK_ADOPT) {
        return "adopt";
    }
    return record->reshard.is_unsplit ? "unsplit" : "reshard";
}

static record_lock_t decode_lock(const char *word)
{
    if (!word) {
        return LOCK_NONE;
    }
    for (record_lock_t lock = LOCK_DROP; lock < LOCK_UNKNOWN; lock++) {
        if (strcmp(word, LOCK_WORDS[lock]) == 0) {
            return lock;
        }
    }
    return LOCK_UNKNOWN;
}

static reshard_phase_t decode_phase(const char *word)
{
    for (reshard_phase_t phase = RESHARD_COPYING; word && phase <= RESHARD_SETTLING; phase++) {
        if (strcmp(word, PHASE_WORDS[phase]) == 0) {
            return phase;
        }
    }
    return RESHARD_NONE;
}

static reshard_state_t decode_reshard(arena_t *arena, const bson_t *stored)
{
    /* In format 2 a flag marks the part of the switch that cannot be taken back. */
    const char *phase = doc_flag(stored, "moving_home") ? "settling" : doc_string(stored, "phase");
    return (reshard_state_t){.phase = decode_phase(phase),
                             .from = doc_child(arena, stored, "from"),
                             .to = doc_child(arena, stored, "tables"),
                             .has_owner = doc_has(stored, "owner"),
                             .owner_only_mends = doc_flag(stored, "mending"),
                             .heartbeat = doc_int(stored, "beat"),
                             .checkpoint = {.collection = doc_string(stored, "copied.collection"),
                                            .last_id = doc_child(arena, stored, "copied.last"),
                                            .documents = doc_int(stored, "copied.documents")},
                             .schema = doc_child(arena, stored, "schema"),
                             .found_rows = doc_flag(stored, "found_rows"),
                             .is_unsplit = doc_flag(stored, "unsplit"),

                             .goes_home = doc_flag(stored, "home"),
                             .is_freeing_name = doc_flag(stored, "freeing"),
                             .settings = doc_child(arena, stored, "settings")};
}

static periods_t decode_periods(arena_t *arena, const bson_t *stored, const char *list,
                                period_unit_t unit)
{
    periods_t periods = {0};
    DOC_EACH (element, doc_child(arena, doc_child(arena, stored, list), PERIOD_WORDS[unit])) {
        const char *label = iter_string(&element);
        int32_t period;
        if (label && period_parse(unit, label, strlen(label), &period)) {
            periods_insert(arena, &periods, period);
        }
    }
    return periods;
}

/* Version 1.1 stored `hidden` as the caller of collMod spelled it, which createIndexes rejects. */
static const bson_t *decode_indexes(arena_t *arena, const bson_t *stored)
{
    list_t indexes = list_new(arena);
    DOC_EACH (element, doc_child(arena, stored, "indexes")) {
        const bson_t *index = iter_doc(arena, &element);
        bson_t *decoded = doc_except(arena, index, NAMES("hidden"));
        if (doc_flag(index, "hidden")) {
            BSON_APPEND_BOOL(decoded, "hidden", true);
        }
        list_add(&indexes, decoded);
    }
    return indexes.doc;
}

record_t record_decode(arena_t *arena, const bson_t *stored)
{
    if (!stored) {
        return (record_t){0};
    }
    record_t record = {
        .stored = stored,
        .logical = doc_string(stored, "_id"),
        .format = doc_int(stored, "format"),
        .revision = doc_int(stored, "revision"),
        .switches = doc_int(stored, "switches"),
        .misses = doc_int(stored, "misses"),
        .lock_beat = doc_int(stored, "beat"),
        .rename_options = doc_child(arena, stored, "rename_options"),
        .is_left_to_next_purge = doc_flag(stored, "leaving.left"),
        .is_plain = doc_flag(stored, "plain"),
        .has_view = doc_flag(stored, "view"),
        .tables = doc_child(arena, stored, "tables"),
        .schema = {decode_indexes(arena, stored), doc_child(arena, stored, "options")},
        .building = doc_child(arena, stored, "building"),
        .own_indexes = doc_child(arena, stored, "own_indexes"),
        .is_changing = doc_flag(stored, "changing"),
        .places_on_shards = doc_flag(stored, "spread"),
        .history = doc_child(arena, stored, "history"),
        .lock_word = doc_string(stored, "busy"),
        .rename = doc_child(arena, stored, "rename"),
        .reshard = decode_reshard(arena, doc_child(arena, stored, "reshard"))};
    record.lock = decode_lock(record.lock_word);
    const bson_value_t epoch = doc_value(stored, "epoch");
    if (epoch.value_type == BSON_TYPE_OID) {
        record.epoch = epoch.value.v_oid;
    }
    const bson_value_t switched_at = doc_value(stored, "switched_at");
    if (switched_at.value_type == BSON_TYPE_DATE_TIME) {
        record.switched_at = switched_at.value.v_datetime;
    }
    docs_add_array(arena, &record.earlier, doc_child(arena, stored, "earlier"));
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        record.periods[unit] = decode_periods(arena, stored, "periods", unit);
        record.leaving[unit] = decode_periods(arena, stored, "leaving", unit);
        record.emptied[unit] = decode_periods(arena, stored, "emptied", unit);
    }
    if (doc_int(stored, "provisioned.revision") == record.revision) {
        record.digests = doc_child(arena, stored, "provisioned.digests");
    }
    const bool has_unknown_phase = doc_has(stored, "reshard") && !record_is_resharding(&record);
    record.is_damaged = record.format < 1 || has_unknown_phase;
    return record;
}

const char *record_periods_path(arena_t *arena, const char *list, period_unit_t unit)
{
    return arena_printf(arena, "%s.%s", list, PERIOD_WORDS[unit]);
}

const bson_t *record_period_labels(arena_t *arena, period_unit_t unit, const periods_t *periods)
{
    list_t labels = list_new(arena);
    VEC_EACH (i, *periods) {
        char label[PERIOD_LABEL_BYTES];
        period_label(unit, periods->items[i], label);
        list_add_string(&labels, label);
    }
    return labels.doc;
}

bool record_exists(const record_t *record)
{
    return record->stored != NULL;
}

bool record_is_resharding(const record_t *record)
{
    return record->reshard.phase != RESHARD_NONE;
}

bool record_is_near_switch(const record_t *record)
{
    return record->reshard.phase >= RESHARD_VERIFYING;
}

int64_t record_heartbeat(const record_t *record)
{
    return record->lock_beat + record->switches + record->reshard.heartbeat;
}

bool record_has_period(const record_t *record, period_unit_t unit, int32_t period)
{
    return periods_contain(&record->periods[unit], period);
}

bool record_has_leaving(const record_t *record)
{
    return doc_has(record->stored, "leaving");
}

bool record_is_leaving(const record_t *record, period_unit_t unit, int32_t period)
{
    return periods_contain(&record->leaving[unit], period) &&
           !record_has_period(record, unit, period);
}

bool record_knows_period(const record_t *record, period_unit_t unit, int32_t period)
{
    return record_has_period(record, unit, period) ||
           periods_contain(&record->leaving[unit], period) ||
           periods_contain(&record->emptied[unit], period);
}

bool record_has_digest(const record_t *record, int64_t digest)
{
    DOC_EACH (element, record->digests) {
        if (bson_iter_as_int64(&element) == digest) {
            return true;
        }
    }
    return false;
}

const bson_t *record_schema(arena_t *arena, const record_t *record)
{
    const bson_t *finished = indexes_except(arena, record->schema.indexes, record->building);
    return DOC(arena, "indexes", BCON_ARRAY(finished), "options",
               BCON_DOCUMENT(record->schema.options));
}

bool record_same_epoch(const record_t *left, const record_t *right)
{
    return bson_oid_equal(&left->epoch, &right->epoch);
}

static const bson_t *without_progress(arena_t *arena, const record_t *record)
{
    const bson_t *reshard = doc_child(arena, record->stored, "reshard");
    bson_t *rest = doc_except(arena, record->stored, NAMES("reshard", "misses"));
    BSON_APPEND_DOCUMENT(rest, "reshard", doc_except(arena, reshard, NAMES("beat", "copied")));
    return rest;
}

bool record_differs_only_in_progress(arena_t *arena, const record_t *left, const record_t *right)
{
    return bson_equal(without_progress(arena, left), without_progress(arena, right));
}

const bson_t *record_epoch_filter(arena_t *arena, const record_t *record)
{
    /* Without a record the filter would be empty, and match that of another collection. */
    INVARIANT(record_exists(record));
    return doc_only(arena, record->stored, NAMES("_id", "epoch"));
}

const bson_t *record_switch_filter(arena_t *arena, const record_t *record)
{
    INVARIANT(record_exists(record));
    return doc_only(arena, record->stored, NAMES("_id", "epoch", "switches"));
}

const bson_t *record_unchanged_filter(arena_t *arena, const record_t *record)
{
    INVARIANT(record_exists(record));
    bson_t *filter =
        doc_only(arena, record->stored, NAMES("_id", "epoch", "revision", "periods", "switches"));
    const bson_t *absent = DOC(arena, "$exists", BCON_BOOL(false));
    BSON_APPEND_DOCUMENT(filter, "busy", absent);
    if (!doc_has(filter, "switches")) {
        BSON_APPEND_DOCUMENT(filter, "switches", absent);
    }
    return filter;
}

const bson_t *record_other_period_filter(arena_t *arena, const char *logical, period_unit_t unit,
                                         const periods_t *known)
{
    return DOC(arena, "_id", BCON_UTF8(logical),
               BCON_UTF8(record_periods_path(arena, "periods", unit)), "{", "$elemMatch", "{",
               "$nin", BCON_ARRAY(record_period_labels(arena, unit, known)), "}", "}");
}

/* Documents are compared field by field, so a range of `_id` holds them all, and has an index. */
const bson_t *record_companions_filter(arena_t *arena, const char *logical)
{
    return DOC(arena, "_id", "{", "$gt", "{", "collection", BCON_UTF8(logical), "}", "$lt", "{",
               "collection", BCON_UTF8(arena_printf(arena, "%s\x01", logical)), "}", "}");
}

const bson_t *record_unusual_filter(arena_t *arena, const bson_t *usual_tables)
{
    return DOC(arena, "_id", "{", "$gte", "", "}", "$or", "[", "{", "switches", "{", "$gt",
               BCON_INT32(0), "}", "}", "{", "reshard", "{", "$exists", BCON_BOOL(true), "}", "}",
               "{", "tables", "{", "$nin", BCON_ARRAY(usual_tables), "}", "plain", BCON_NULL, "}",
               "]");
}
