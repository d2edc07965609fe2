#include "ddl/listing.h"

#include "config/lookup.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "server/commands.h"

/* The entry of the first collection of the record's log, under the logical name; or NULL. */
static const bson_t *logical_entry(call_t *call, const bson_t *record, const docs_t *entries)
{
    scratch_t *scratch = &call->scratch;
    const char *logical = doc_string(record, "_id");
    const layout_t *configured =
        logical ? config_lookup(&call->target.shard->config, call->target.database, logical).layout
                : NULL;
    layout_t stored;
    if (!configured ||
        !tables_decode(scratch, doc_child(scratch, record, "tables"), configured, &stored)) {
        return NULL;
    }
    VEC_EACH (i, *entries) {
        cell_t cell;
        if (name_is_cell(doc_string(entries->items[i], "name"), logical, layout_log(&stored),
                         &cell)) {
            bson_t *entry = DOC(scratch, "name", BCON_UTF8(logical));
            doc_append_except(entry, entries->items[i], NAMES("name"));
            return entry;
        }
    }
    return NULL;
}

static bool read_entries(call_t *call, const bson_t *command, list_t *shown)
{
    scratch_t *scratch = &call->scratch;
    const target_t *target = &call->target;
    docs_t entries = {0};
    const bson_t *records;
    if (!wire_list_collections(call, scratch_doc(scratch), doc_flag(command, "nameOnly"),
                               &entries) ||
        !wire_own_read(call, target->database,
                       DOC(scratch, "find", LAYOUTS_COLLECTION, "projection", "{", "tables",
                           BCON_INT32(1), "}", "batchSize", BCON_INT32(INT32_MAX), "singleBatch",
                           BCON_BOOL(true)),
                       &records)) {
        return false;
    }
    strings_t logical_names = {0};
    DOC_EACH (record, doc_child(scratch, records, "cursor.firstBatch")) {
        const bson_t *entry = logical_entry(call, iter_doc(scratch, &record), &entries);
        if (entry) {
            list_add(shown, entry);
            VEC_PUSH(scratch, logical_names, doc_string(entry, "name"));
        }
    }
    VEC_EACH (i, entries) {
        const char *name = doc_string(entries.items[i], "name");
        if (!config_owns(&target->shard->config, target->database, name) &&
            !strings_contain(&logical_names, name)) {
            list_add(shown, entries.items[i]);
        }
    }
    return true;
}

bool listing_run(call_t *call, const bson_t *command, const bson_t **reply)
{
    scratch_t *scratch = &call->scratch;
    list_t shown = list_new(scratch);
    if (!read_entries(call, command, &shown)) {
        return false;
    }
    const bson_t *batch = shown.doc;
    const bson_t *filter = doc_child(scratch, command, "filter");
    if (!doc_is_empty(filter)) {
        if (!wire_own_read(call, call->target.database,
                           DOC(scratch, "aggregate", BCON_INT32(1), "pipeline", "[", "{",
                               "$documents", "{", "$literal", BCON_ARRAY(batch), "}", "}", "{",
                               "$match", BCON_DOCUMENT(filter), "}", "]", "cursor", "{",
                               "batchSize", BCON_INT32(INT32_MAX), "}"),
                           reply)) {
            return false;
        }
        batch = doc_child(scratch, *reply, "cursor.firstBatch");
    }
    *reply = DOC(scratch, "cursor", "{", "id", BCON_INT64(0), "ns",
                 BCON_UTF8(call_namespace(call, "$cmd.listCollections")), "firstBatch",
                 BCON_ARRAY(batch), "}", "ok", BCON_DOUBLE(1));
    return true;
}
