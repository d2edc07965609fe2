#include "read/stage_reference.h"

#include "config/lookup.h"
#include "plan/filter.h"

static const char *first_string(const bson_t *stage, const char *const *paths)
{
    for (size_t i = 0; paths[i]; i++) {
        const char *text = doc_string(stage, paths[i]);
        if (text) {
            return text;
        }
    }
    return NULL;
}

stage_reference_t stage_reference(const char *database, const bson_t *stage)
{
    const char *other_database = first_string(stage, NAMES("$out.db", "$merge.into.db"));
    const char *name = first_string(stage, NAMES("$lookup.from", "$graphLookup.from", "$unionWith",
                                                 "$unionWith.coll", "$out", "$out.coll", "$merge",
                                                 "$merge.into", "$merge.into.coll"));
    return (stage_reference_t){other_database ? other_database : database, name};
}

bool stage_reference_is_logical(const config_t *config, stage_reference_t reference)
{
    return reference.name && config_lookup(config, reference.database, reference.name).layout;
}

const char *stage_reserved_output(const config_t *config, const char *database, const bson_t *stage)
{
    if (!name_in(doc_first_key(stage), NAMES("$out", "$merge"))) {
        return NULL;
    }
    const stage_reference_t output = stage_reference(database, stage);
    return output.name && config_reserves(config, output.database, output.name) ? output.name
                                                                                : NULL;
}

static bool any_stage_names_logical(arena_t *arena, const config_t *config, const char *database,
                                    const bson_t *pipeline)
{
    DOC_EACH (stage, pipeline) {
        if (stage_names_logical(arena, config, database, iter_doc(arena, &stage))) {
            return true;
        }
    }
    return false;
}

bool stage_names_logical(arena_t *arena, const config_t *config, const char *database,
                         const bson_t *stage)
{
    const char *name = doc_first_key(stage);
    if (!name_in(name,
                 NAMES("$lookup", "$graphLookup", "$unionWith", "$out", "$merge", "$facet"))) {
        return false;
    }
    if (stage_reference_is_logical(config, stage_reference(database, stage)) ||
        stage_reserved_output(config, database, stage)) {
        return true;
    }
    DOC_EACH (field, doc_child(arena, stage, name)) {
        if (BSON_ITER_HOLDS_ARRAY(&field) &&
            any_stage_names_logical(arena, config, database, iter_doc(arena, &field))) {
            return true;
        }
    }
    return false;
}

bool pipeline_names_logical(const config_t *config, const char *database, const bson_t *pipeline)
{
    /* The server rejects a deeper pipeline anyway, and walking it could overrun the stack. */
    if (doc_deeper_than(pipeline, MAX_FILTER_DEPTH)) {
        return false;
    }
    arena_t arena = {0};
    const bool found = any_stage_names_logical(&arena, config, database, pipeline);
    arena_free(&arena);
    return found;
}

const char *pipeline_join_warning(arena_t *arena, const config_t *config, const char *database,
                                  const bson_t *pipeline)
{
    DOC_EACH (element, pipeline) {
        const bson_t *stage = iter_doc(arena, &element);
        const stage_reference_t reference = stage_reference(database, stage);
        const char *field = doc_string(stage, "$lookup.foreignField");
        if ((field || doc_has(stage, "$lookup.let")) &&
            stage_reference_is_logical(config, reference)) {
            return arena_printf(arena,
                                "for each document, $lookup searches every collection of the log "
                                "of %s, and no query "
                                "table; give the log an index on %s, or find with $in instead",
                                reference.name, field ? field : "the joined field");
        }
    }
    return NULL;
}
