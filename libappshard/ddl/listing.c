#include "ddl/listing.h"

#include "config/lookup.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "server/commands.h"

/* The entry of the first collection of the record's log, under the logical name; or NULL. */
static const bson_t *logical_entry(call_t *call, const bson_t *record, const docs_t *entries)
{
    arena_t *arena = &call->arena;
    const char *logical = doc_string(record, "_id");
    const layout_t *configured =
        logical ? config_lookup(&call->target.router->config, call->target.database, logical).layout
                : NULL;
    layout_t stored;
    if (!configured ||
        !tables_decode(arena, doc_child(arena, record, "tables"), configured, &stored)) {
        return NULL;
    }
    VEC_EACH (i, *entries) {
        partition_t partition;
        if (name_is_partition(doc_string(entries->items[i], "name"), logical, layout_log(&stored),
                              &partition)) {
            bson_t *entry = DOC(arena, "name", BCON_UTF8(logical));
            doc_append_except(entry, entries->items[i], NAMES("name"));
            return entry;
        }
    }
    return NULL;
}

static bool read_entries(call_t *call, const bson_t *command, list_t *shown)
{
    arena_t *arena = &call->arena;
    const target_t *target = &call->target;
    docs_t entries = {0};
    const bson_t *records;
    if (!server_list_collections(call, arena_doc(arena), doc_flag(command, "nameOnly"), &entries) ||
        !run_internal_command(call, target->database,
                              DOC(arena, "find", LAYOUTS_COLLECTION, "projection", "{", "tables",
                                  BCON_INT32(1), "}", "batchSize", BCON_INT32(INT32_MAX),
                                  "singleBatch", BCON_BOOL(true)),
                              &records)) {
        return false;
    }
    strings_t logical_names = {0};
    DOC_EACH (record, doc_child(arena, records, "cursor.firstBatch")) {
        const bson_t *entry = logical_entry(call, iter_doc(arena, &record), &entries);
        if (entry) {
            list_add(shown, entry);
            VEC_PUSH(arena, logical_names, doc_string(entry, "name"));
        }
    }
    VEC_EACH (i, entries) {
        const char *name = doc_string(entries.items[i], "name");
        if (!config_owns(&target->router->config, target->database, name) &&
            !strings_contain(&logical_names, name)) {
            list_add(shown, entries.items[i]);
        }
    }
    return true;
}

bool listing_run(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    list_t shown = list_new(arena);
    if (!read_entries(call, command, &shown)) {
        return false;
    }
    const bson_t *batch = shown.doc;
    const bson_t *filter = doc_child(arena, command, "filter");
    if (!doc_is_empty(filter)) {
        if (!run_internal_command(call, call->target.database,
                                  DOC(arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{",
                                      "$documents", "{", "$literal", BCON_ARRAY(batch), "}", "}",
                                      "{", "$match", BCON_DOCUMENT(filter), "}", "]", "cursor", "{",
                                      "batchSize", BCON_INT32(INT32_MAX), "}"),
                                  reply)) {
            return false;
        }
        batch = doc_child(arena, *reply, "cursor.firstBatch");
    }
    *reply = DOC(arena, "cursor", "{", "id", BCON_INT64(0), "ns",
                 BCON_UTF8(call_namespace(call, "$cmd.listCollections")), "firstBatch",
                 BCON_ARRAY(batch), "}", "ok", BCON_DOUBLE(1));
    return true;
}
