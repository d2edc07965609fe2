#include "plan/stages.h"

#include "plan/filter.h"

const bson_t *pipeline_stages_after(arena_t *arena, const bson_t *pipeline, size_t skipped)
{
    list_t rest = list_new(arena);
    size_t position = 0;
    DOC_EACH (stage, pipeline) {
        if (position >= skipped) {
            list_add_iter(&rest, &stage);
        }
        position++;
    }
    return rest.doc;
}

const bson_t *pipeline_stage_at(arena_t *arena, const bson_t *stages, size_t index)
{
    return doc_child(arena, stages, arena_printf(arena, "%zu", index));
}

const bson_t *drivers_count_stage(arena_t *arena)
{
    return DOC(arena, "$group", "{", "_id", BCON_INT32(1), "n", "{", "$sum", BCON_INT32(1), "}",
               "}");
}

bool is_accumulator_name(const char *name)
{
    return name && name[0] != '\0' && !strpbrk(name, "$.") && strcmp(name, "_id") != 0;
}

bool stage_only_counts(arena_t *arena, const bson_t *stage)
{
    return stage && (doc_has(stage, "$count") || bson_equal(stage, drivers_count_stage(arena)));
}

bool pipeline_is_drivers_count(arena_t *arena, const bson_t *pipeline)
{
    size_t matches;
    (void)pipeline_leading_match(arena, pipeline, &matches);
    const bson_t *stage = pipeline_stage_at(arena, pipeline, matches);
    return stage && bson_count_keys(pipeline) == matches + 1 &&
           bson_equal(stage, drivers_count_stage(arena));
}

int64_t window_end(int64_t skip, int64_t limit)
{
    return limit > 0 && skip >= 0 && skip < INT64_MAX - limit ? skip + limit : 0;
}

leading_window_t pipeline_leading_window(arena_t *arena, const bson_t *stages)
{
    leading_window_t window = {.sort =
                                   doc_child(arena, pipeline_stage_at(arena, stages, 0), "$sort")};
    window.stages = window.sort ? 1 : 0;
    window.skip = doc_int(pipeline_stage_at(arena, stages, window.stages), "$skip");
    window.stages += window.skip > 0 ? 1 : 0;
    window.limit = doc_int(pipeline_stage_at(arena, stages, window.stages), "$limit");
    window.stages += window.limit > 0 ? 1 : 0;
    return window;
}
