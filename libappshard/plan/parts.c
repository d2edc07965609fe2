#include "plan/parts.h"

#include "base/doc.h"
#include "layout/period.h"

enum {
    PART_SIZE = 256,
    /* The server prepares every branch of a union, even one that a limit keeps it from reading. So
     * a read in the order of time, which seldom needs a second part, has small ones. */
    TIME_PART_SIZE = 32
};

int sort_time_direction(const table_t *table, const bson_t *sort)
{
    bson_iter_t first = doc_iter(sort);
    if (!table || table->period == PERIOD_NONE || !bson_iter_next(&first) ||
        !iter_is(&first, table->time_field) || !BSON_ITER_HOLDS_NUMBER(&first)) {
        return 0;
    }
    return bson_iter_as_double(&first) < 0 ? -1 : 1;
}

int time_direction(const collection_set_t *collections, const bson_t *sort)
{
    const bool knows_partitions = collections->partitions.count == collections->names.count;
    return knows_partitions ? sort_time_direction(collections->table, sort) : 0;
}

typedef struct {
    int64_t rank;
    size_t position;
} ranked_t;

static int compare_ranks(const void *left, const void *right)
{
    const ranked_t *a = left;
    const ranked_t *b = right;
    if (a->rank != b->rank) {
        return a->rank < b->rank ? -1 : 1;
    }
    return (a->position > b->position) - (a->position < b->position);
}

static collection_set_t empty_like(const collection_set_t *collections)
{
    return (collection_set_t){.table = collections->table,
                              .filter = collections->filter,
                              .collated = collections->collated};
}

static void add_collection(arena_t *arena, collection_set_t *set, const collection_set_t *from,
                           size_t position)
{
    VEC_PUSH(arena, set->names, from->names.items[position]);
    if (from->partitions.count > 0) {
        VEC_PUSH(arena, set->partitions, from->partitions.items[position]);
    }
}

collection_set_t collections_by_time(arena_t *arena, const collection_set_t *collections,
                                     int direction)
{
    const size_t count = collections->names.count;
    ranked_t *order = arena_alloc(arena, count * sizeof *order);
    for (size_t i = 0; i < count; i++) {
        const int32_t period = collections->partitions.items[i].period;
        order[i] =
            (ranked_t){period == PERIOD_UNDATED ? INT64_MAX : (int64_t)period * direction, i};
    }
    qsort(order, count, sizeof *order, compare_ranks);
    collection_set_t ordered = empty_like(collections);
    ordered.fetch = collections->fetch;
    ordered.is_window = collections->is_window;
    for (size_t i = 0; i < count; i++) {
        add_collection(arena, &ordered, collections, order[i].position);
    }
    return ordered;
}

static int32_t period_at(const collection_set_t *collections, size_t position)
{
    return collections->partitions.items[position].period;
}

size_t count_whole_periods(const collection_set_t *collections)
{
    size_t count = 0;
    while (count < collections->partitions.count &&
           period_at(collections, count) != PERIOD_UNDATED) {
        if (count > 0 && period_at(collections, count) == period_at(collections, count - 1)) {
            return 0;
        }
        count++;
    }
    return count;
}

static bool has_several_periods(const collection_set_t *collections)
{
    VEC_EACH (i, collections->partitions) {
        if (period_at(collections, i) != period_at(collections, 0)) {
            return true;
        }
    }
    return false;
}

bool needs_parts(const collection_set_t *collections, int direction)
{
    const size_t count = collections->names.count;
    return count > MAX_COLLECTIONS_IN_ONE_PART ||
           (direction != 0 && count > (size_t)TIME_PART_SIZE * 2 &&
            has_several_periods(collections));
}

static bool starts_part(const collection_set_t *collections, size_t position, size_t part_size,
                        int direction)
{
    if (position == 0 || part_size == PART_SIZE) {
        return true;
    }
    if (direction == 0 ||
        period_at(collections, position) == period_at(collections, position - 1)) {
        return false;
    }
    return part_size >= TIME_PART_SIZE || period_at(collections, position) == PERIOD_UNDATED;
}

parts_t parts_of(arena_t *arena, const collection_set_t *collections, int direction)
{
    parts_t parts = {0};
    size_t part_size = 0;
    VEC_EACH (i, collections->names) {
        if (starts_part(collections, i, part_size, direction)) {
            VEC_PUSH(arena, parts, empty_like(collections));
            part_size = 0;
        }
        add_collection(arena, &parts.items[parts.count - 1], collections, i);
        part_size++;
    }
    return parts;
}
