/* Proposes a whole layout: a query table for each key that many queries have, and a log that
 * expires by period. It also says where one collection with indexes would do better. */
#include "analysis/analysis.h"

#include "base/path.h"

#include <ctype.h>

enum {
    MAX_PROPOSED_TABLES = 3, /* Each costs every insert another write. */
    MIN_PERCENT_FOR_TABLE = 5,
    MAX_INDEX_FIELDS = 16,
    /* The indexes of fewer documents fit in any server's cache, where one collection is as cheap.
     */
    MIN_DOCUMENTS_TO_SPLIT = 1000000,
    MAX_SECONDS_BY_HOUR = 12 * 3600,
    MAX_SECONDS_BY_DAY = 60 * 86400,
    MAX_SECONDS_BY_WEEK = 420 * 86400,
    /* From here on, what the inserts save without a query table outweighs what the finds lose. */
    MIN_INSERTS_FOR_EACH_QUERY = 10,
};

/* The queries whose best key is the same one. */
typedef struct {
    const char *key;
    bool needs_xxh3;
    double cardinality;
    VEC(const query_t *) queries;
} group_t;

typedef struct {
    arena_t *arena;
    const appshard_analysis_t *analysis;
    const char *time_field; /* NULL if the documents have none. */
    VEC(group_t) groups;    /* Those that get a query table. */
    size_t served;          /* The queries of those groups. */
    size_t covered;         /* Those of them that a query table answers alone. */
    list_t notes;
} proposer_t;

/* ---- The fields ---- */

static field_summary_t summary_of(const appshard_analysis_t *analysis, const char *name)
{
    VEC_EACH (i, analysis->fields) {
        if (strcmp(analysis->fields.items[i].name, name) == 0) {
            return analysis->fields.items[i];
        }
    }
    return (field_summary_t){.name = name};
}

static size_t count_uses(const appshard_analysis_t *analysis, const char *name)
{
    size_t uses = 0;
    VEC_EACH (i, analysis->queries) {
        const query_t *query = &analysis->queries.items[i];
        if (strings_contain(&query->sorted, name) || strings_contain(&query->matched, name)) {
            uses++;
        }
    }
    return uses;
}

/* Of the fields that are a date in nine documents of ten, takes the one that queries use most. */
static void choose_time_field(proposer_t *proposer)
{
    const appshard_analysis_t *analysis = proposer->analysis;
    proposer->time_field = analysis->time_field;
    size_t dated = 0;
    for (size_t i = 0; !analysis->time_field && i < analysis->fields.count; i++) {
        const field_summary_t *field = &analysis->fields.items[i];
        if (10 * field->dates < 9 * analysis->summarized || !path_is_plain(field->name) ||
            strchr(field->name, '.')) {
            continue;
        }
        dated++;
        if (!proposer->time_field ||
            count_uses(analysis, field->name) > count_uses(analysis, proposer->time_field)) {
            proposer->time_field = field->name;
        }
    }
    if (dated > 1) {
        list_add_string(&proposer->notes,
                        arena_printf(proposer->arena,
                                     "Several fields are dates. Unless %s is the one by which "
                                     "documents expire, give --time-field.",
                                     proposer->time_field));
    }
}

/* A row with over half of its document's bytes saves too little, so the proposal does not cover a
 * query that needs one. */
static bool is_covered(const appshard_analysis_t *analysis, const query_t *query)
{
    int64_t bytes = 0;
    VEC_EACH (i, query->returned) {
        bytes += summary_of(analysis, query->returned.items[i]).bytes;
    }
    return !query->needs_document && 2 * bytes <= analysis->summarized_bytes;
}

/* ---- The tables ---- */

static bool has_flag(arena_t *arena, const bson_t *entry, const char *flag)
{
    DOC_EACH (element, doc_child(arena, entry, "flags")) {
        if (strcmp(iter_string(&element), flag) == 0) {
            return true;
        }
    }
    return false;
}

static void add_usable_keys(proposer_t *proposer, const bson_t *keys)
{
    DOC_EACH (element, keys) {
        const bson_t *entry = iter_doc(proposer->arena, &element);
        if (strcmp(doc_string(entry, "verdict"), "poor") == 0) {
            continue;
        }
        const group_t group = {.key = doc_string(entry, "key"),
                               .needs_xxh3 = strcmp(doc_string(entry, "method"), "xxh3") == 0 ||
                                             has_flag(proposer->arena, entry, "uneven_charsum"),
                               .cardinality = (double)doc_int(entry, "cardinality")};
        VEC_PUSH(proposer->arena, proposer->groups, group);
    }
}

/* The key with the most values leaves a query the fewest rows. */
static void assign_query(const proposer_t *proposer, const query_t *query)
{
    group_t *best = NULL;
    VEC_EACH (i, proposer->groups) {
        group_t *group = &proposer->groups.items[i];
        if (strings_contain(&query->equalities, group->key) &&
            (!best || group->cardinality > best->cardinality)) {
            best = group;
        }
    }
    if (best && !strings_contain(&query->equalities, "_id")) {
        VEC_PUSH(proposer->arena, best->queries, query);
    }
}

static int compare_larger_first(const void *left, const void *right)
{
    const group_t *a = left;
    const group_t *b = right;
    if (a->queries.count != b->queries.count) {
        return a->queries.count > b->queries.count ? -1 : 1;
    }
    return strcmp(a->key, b->key);
}

static void choose_groups(proposer_t *proposer, const bson_t *keys)
{
    const appshard_analysis_t *analysis = proposer->analysis;
    add_usable_keys(proposer, keys);
    if (proposer->groups.count == 0) {
        return;
    }
    VEC_EACH (i, analysis->queries) {
        assign_query(proposer, &analysis->queries.items[i]);
    }
    qsort(proposer->groups.items, proposer->groups.count, sizeof(group_t), compare_larger_first);
    size_t kept = 0;
    while (kept < BSON_MIN(proposer->groups.count, (size_t)MAX_PROPOSED_TABLES) &&
           100 * proposer->groups.items[kept].queries.count >=
               MIN_PERCENT_FOR_TABLE * analysis->queries.count) {
        const group_t *group = &proposer->groups.items[kept];
        proposer->served += group->queries.count;
        VEC_EACH (i, group->queries) {
            proposer->covered += is_covered(analysis, group->queries.items[i]) ? 1 : 0;
        }
        kept++;
    }
    proposer->groups.count = kept;
}

static void add_each_once(arena_t *arena, strings_t *fields, const strings_t *more)
{
    VEC_EACH (i, *more) {
        strings_add_once(arena, fields, more->items[i]);
    }
}

/* The order is the index's: after the key come the sorts, so that the index gives their order. */
static strings_t fields_of(const proposer_t *proposer, const group_t *group, bool with_returned)
{
    arena_t *arena = proposer->arena;
    strings_t fields = {0};
    VEC_PUSH(arena, fields, path_root(arena, group->key));
    VEC_EACH (i, group->queries) {
        add_each_once(arena, &fields, &group->queries.items[i]->sorted);
    }
    if (proposer->time_field && with_returned) {
        strings_add_once(arena, &fields, path_root(arena, proposer->time_field));
    }
    VEC_EACH (i, group->queries) {
        const query_t *query = group->queries.items[i];
        add_each_once(arena, &fields, &query->matched);
        if (with_returned && is_covered(proposer->analysis, query)) {
            add_each_once(arena, &fields, &query->returned);
        }
    }
    return fields;
}

/* An index on two fields that hold arrays would reject documents, and one on a subdocument is no
 * covering index for the subdocument's fields. So nested fields are left out. */
static strings_t index_of(const proposer_t *proposer, const group_t *group, const strings_t *fields)
{
    strings_t index = {0};
    VEC_PUSH(proposer->arena, index, group->key);
    for (size_t i = 1; i < fields->count && index.count < MAX_INDEX_FIELDS; i++) {
        if (!summary_of(proposer->analysis, fields->items[i]).is_nested) {
            VEC_PUSH(proposer->arena, index, fields->items[i]);
        }
    }
    return index;
}

/* ---- In words ---- */

static const char *comma_list(arena_t *arena, const strings_t *items)
{
    const char *text = items->items[0];
    for (size_t i = 1; i < items->count; i++) {
        text = arena_printf(arena, "%s, %s", text, items->items[i]);
    }
    return text;
}

static const char *as_section_name(arena_t *arena, const char *text)
{
    char *name = arena_printf(arena, "%s", text);
    for (char *letter = name; *letter; letter++) {
        if (!isalnum((unsigned char)*letter)) {
            *letter = '_';
        }
    }
    return name;
}

static const char *period_word(const proposer_t *proposer)
{
    const int64_t seconds = proposer->analysis->retain_seconds;
    if (!proposer->time_field) {
        return NULL;
    }
    if (seconds > MAX_SECONDS_BY_DAY) {
        return seconds > MAX_SECONDS_BY_WEEK ? "month" : "week";
    }
    return seconds > 0 && seconds <= MAX_SECONDS_BY_HOUR ? "hour" : "day";
}

static bool is_log_only(const proposer_t *proposer)
{
    const appshard_analysis_t *analysis = proposer->analysis;
    return analysis->retain && proposer->time_field && proposer->groups.count > 0 &&
           analysis->inserts >= MIN_INSERTS_FOR_EACH_QUERY * (int64_t)analysis->queries.count;
}

static const char *collection_section(const proposer_t *proposer, const char *section,
                                      const char *namespace)
{
    arena_t *arena = proposer->arena;
    const bson_value_t as_text = {
        .value_type = BSON_TYPE_UTF8,
        .value.v_utf8 = {.str = (char *)namespace, .len = (uint32_t)strlen(namespace)}};
    const char *text =
        arena_printf(arena, "[collection %s]\nnamespace = %s\n", section,
                     path_is_plain(namespace) ? namespace : values_as_json(arena, &as_text, 1));
    if (proposer->time_field) {
        text = arena_printf(arena, "%stime_field = %s\n", text, proposer->time_field);
    }
    if (proposer->time_field && proposer->analysis->retain) {
        text = arena_printf(arena, "%sretain = %s\n", text, proposer->analysis->retain);
    }
    if (period_word(proposer)) {
        text = arena_printf(arena, "%speriod = %s\nview = yes\nindex = %s\n", text,
                            period_word(proposer), proposer->time_field);
    }
    return text;
}

static const char *ini_text(const proposer_t *proposer, const char *namespace)
{
    arena_t *arena = proposer->arena;
    const char *dot = strchr(namespace, '.');
    const char *section = as_section_name(arena, dot ? dot + 1 : namespace);
    const char *text = collection_section(proposer, section, namespace);
    strings_t names = {0};
    VEC_EACH (i, proposer->groups) {
        const group_t *group = &proposer->groups.items[i];
        const strings_t fields = fields_of(proposer, group, true);
        const strings_t index = index_of(proposer, group, &fields);
        if (is_log_only(proposer)) {
            text = arena_printf(arena, "%sindex = %s\n", text, comma_list(arena, &index));
            continue;
        }
        const char *name = as_section_name(arena, group->key);
        if (strings_contain(&names, name)) {
            name = arena_printf(arena, "%s%zu", name, i + 1);
        }
        VEC_PUSH(arena, names, name);
        text = arena_printf(arena,
                            "%s\n[query %s.by_%s]\nkey = %s\nhash = %s\nbuckets = %" PRIu32
                            "\nfields = %s\nindex = %s, _id\n",
                            text, section, name, group->key, group->needs_xxh3 ? "xxh3" : "charsum",
                            proposer->analysis->buckets, comma_list(arena, &fields),
                            comma_list(arena, &index));
    }
    return text;
}

/* An index serves as well as any that it starts with. */
static bool has_index(const proposer_t *proposer, const strings_t *wanted)
{
    DOC_EACH (index, proposer->analysis->indexes) {
        bson_iter_t field = iter_children(&index);
        size_t same = 0;
        while (same < wanted->count && bson_iter_next(&field) && BSON_ITER_HOLDS_NUMBER(&field) &&
               iter_is(&field, wanted->items[same])) {
            same++;
        }
        if (same == wanted->count) {
            return true;
        }
    }
    return false;
}

/* Returns the key patterns that one collection would still need for the same queries. */
static const bson_t *plain_indexes(const proposer_t *proposer)
{
    list_t indexes = list_new(proposer->arena);
    VEC_EACH (i, proposer->groups) {
        const group_t *group = &proposer->groups.items[i];
        const strings_t fields = fields_of(proposer, group, proposer->covered > 0);
        const strings_t index = index_of(proposer, group, &fields);
        if (!has_index(proposer, &index)) {
            list_add(&indexes, projection_of(proposer->arena, &index));
        }
    }
    return indexes.doc;
}

static const bson_t *reasons_for_one_collection(const proposer_t *proposer, int64_t documents)
{
    const appshard_analysis_t *analysis = proposer->analysis;
    const bool expires = analysis->retain && period_word(proposer);
    list_t reasons = list_new(proposer->arena);
    if (!expires && proposer->groups.count == 0) {
        list_add_string(&reasons,
                        "No key with many values is in the queries, and nothing expires.");
    } else if (!expires && 2 * proposer->covered < analysis->queries.count) {
        list_add_string(&reasons, "Most queries read whole documents or lack a key, which a layout "
                                  "makes slower, and nothing expires.");
    }
    if (documents < MIN_DOCUMENTS_TO_SPLIT) {
        list_add_string(&reasons, "The indexes of under a million documents fit in the server's "
                                  "cache. A layout pays only once the collection is larger.");
    }
    return reasons.doc;
}

static void add_notes(proposer_t *proposer)
{
    const appshard_analysis_t *analysis = proposer->analysis;
    if (analysis->retain && !proposer->time_field) {
        list_add_string(&proposer->notes,
                        "No field is a date in nearly all documents, so none can expire. Give "
                        "--time-field, or --dates for a file that has its dates as text.");
    } else if (!analysis->retain && proposer->time_field) {
        list_add_string(&proposer->notes, "Most of what a layout saves is the cost of expiry. Give "
                                          "--retain if documents expire.");
    }
    if (is_log_only(proposer)) {
        list_add_string(&proposer->notes, "Inserts far outnumber the queries, so the log gets the "
                                          "indexes itself, and has no query table.");
    }
    const size_t unserved = analysis->queries.count - proposer->served;
    if (unserved > 0) {
        list_add_string(
            &proposer->notes,
            arena_printf(proposer->arena,
                         "Queries that have no query table, and read the log: %zu of %zu. "
                         "Keep the indexes that they use.",
                         unserved, analysis->queries.count));
    }
}

const bson_t *propose_layout(arena_t *arena, const appshard_analysis_t *analysis,
                             const bson_t *keys, int64_t documents, const char *namespace)
{
    proposer_t proposer = {.arena = arena, .analysis = analysis, .notes = list_new(arena)};
    choose_time_field(&proposer);
    choose_groups(&proposer, keys);
    add_notes(&proposer);
    bson_t *proposal =
        DOC(arena, "queries", BCON_INT64((int64_t)analysis->queries.count), "targeted",
            BCON_INT64((int64_t)proposer.served), "covered", BCON_INT64((int64_t)proposer.covered),
            "one_collection_because", BCON_ARRAY(reasons_for_one_collection(&proposer, documents)),
            "plain_indexes", BCON_ARRAY(plain_indexes(&proposer)), "notes",
            BCON_ARRAY(proposer.notes.doc));
    if (proposer.groups.count > 0 || (analysis->retain && period_word(&proposer))) {
        BSON_APPEND_UTF8(proposal, "ini", ini_text(&proposer, namespace));
    }
    return proposal;
}
