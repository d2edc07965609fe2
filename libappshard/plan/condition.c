#include "plan/condition.h"

#include "base/doc.h"
#include "layout/order.h"

bool operand_has_operators(const bson_iter_t *operand)
{
    if (!BSON_ITER_HOLDS_DOCUMENT(operand)) {
        return false;
    }
    bson_iter_t first = iter_children(operand);
    return bson_iter_next(&first) && bson_iter_key(&first)[0] == '$' &&
           !name_in(bson_iter_key(&first), NAMES("$ref", "$id", "$db"));
}

/* Documents and arrays pass even under a collation: all of them are placed alike. */
static bool is_point(const bson_value_t *value, bool collated)
{
    return value->value_type != BSON_TYPE_REGEX && !(collated && value_rank(value) == RANK_STRING);
}

static bool all_points(const bson_iter_t *array, bool collated)
{
    ITER_EACH (element, array) {
        const bson_value_t value = iter_value(&element);
        if (!is_point(&value, collated)) {
            return false;
        }
    }
    return BSON_ITER_HOLDS_ARRAY(array);
}

static bool read_operator(const bson_iter_t *operator, bool collated, condition_t *condition)
{
    static const char *const OPERATORS[] = {"$eq", "$in", "$gt", "$gte", "$lt", "$lte"};
    size_t kind = 0;
    while (kind < COUNT_OF(OPERATORS) && !iter_is(operator, OPERATORS[kind])) {
        kind++;
    }
    if (kind == COUNT_OF(OPERATORS)) {
        return false;
    }
    condition->kind = (condition_kind_t)kind;
    condition->value = iter_value(operator);
    if (condition->kind == CONDITION_IN) {
        return all_points(operator, collated);
    }
    return is_point(&condition->value, collated) &&
           (condition->kind == CONDITION_EQUAL || value_is_orderable(&condition->value));
}

static void add_field(arena_t *arena, const bson_iter_t *field, bool collated, conjunction_t *all)
{
    condition_t condition = {bson_iter_key(field), CONDITION_EQUAL, iter_value(field)};
    if (!operand_has_operators(field)) {
        if (is_point(&condition.value, collated)) {
            VEC_PUSH(arena, all->conditions, condition);
        }
        return;
    }
    ITER_EACH (operation, field) {
        if (read_operator(&operation, collated, &condition)) {
            VEC_PUSH(arena, all->conditions, condition);
        }
    }
}

static void add_filter(arena_t *arena, const bson_t *filter, bool collated, conjunction_t *all)
{
    DOC_EACH (field, filter) {
        if (bson_iter_key(&field)[0] != '$') {
            add_field(arena, &field, collated, all);
        } else if (iter_is(&field, "$and")) {
            ITER_EACH (branch, &field) {
                add_filter(arena, iter_doc(arena, &branch), collated, all);
            }
        } else if (iter_is(&field, "$or") && !doc_is_empty(iter_doc(arena, &field))) {
            VEC_PUSH(arena, all->alternatives, iter_doc(arena, &field));
        }
    }
}

conjunction_t conjunction_of(arena_t *arena, const bson_t *filter, bool collated)
{
    conjunction_t all = {0};
    add_filter(arena, filter, collated, &all);
    return all;
}

bool condition_has_points(const condition_t *condition)
{
    return condition->kind == CONDITION_EQUAL || condition->kind == CONDITION_IN;
}

bool condition_next_point(const condition_t *condition, uint32_t *position, bson_value_t *point)
{
    if (condition->kind == CONDITION_EQUAL) {
        *point = condition->value;
        return (*position)++ == 0;
    }
    const uint8_t *data = condition->value.value.v_doc.data;
    const uint32_t length = condition->value.value.v_doc.data_len;
    const uint32_t offset = *position ? *position : sizeof(uint32_t);
    bson_iter_t element;
    if (offset + 1 >= length ||
        !bson_iter_init_from_data_at_offset(&element, data, length, offset, 0)) {
        return false;
    }
    *point = iter_value(&element);
    *position = bson_iter_next(&element) ? bson_iter_offset(&element) : length;
    return true;
}
