/* Flattens a filter into the conditions that pruning can use. */
#include "plan/condition.h"

#include "base/doc.h"
#include "layout/order.h"

bool operand_has_operators(const bson_iter_t *operand)
{
    if (!BSON_ITER_HOLDS_DOCUMENT(operand)) {
        return false;
    }
    /* A DBRef starts with a `$` too, but it is a document to equal. */
    bson_iter_t first = iter_children(operand);
    return bson_iter_next(&first) && bson_iter_key(&first)[0] == '$' &&
           !name_in(bson_iter_key(&first), NAMES("$ref", "$id", "$db"));
}

/* A point is a value that matches only values which are placed as it is. A regular expression is
 * not one, and neither is a string under a collation. A document or an array is one even under a
 * collation, because the text inside it does not affect its placement. */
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

/* Fills in the condition's kind and value. Returns false where pruning cannot use the operator. */
static bool read_operator(const bson_iter_t *operator, bool collated, condition_t *condition)
{
    /* These are in the order of condition_kind_t. */
    static const char *const OPERATOR_NAMES[] = {"$eq", "$in", "$gt", "$gte", "$lt", "$lte"};
    size_t kind = 0;
    while (kind < COUNT_OF(OPERATOR_NAMES) && !iter_is(operator, OPERATOR_NAMES[kind])) {
        kind++;
    }
    if (kind == COUNT_OF(OPERATOR_NAMES)) {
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

static void add_field(arena_t *arena, const bson_iter_t *field, bool collated,
                      conjunction_t *conjunction)
{
    condition_t condition = {bson_iter_key(field), CONDITION_EQUAL, iter_value(field)};
    if (!operand_has_operators(field)) {
        if (is_point(&condition.value, collated)) {
            VEC_PUSH(arena, conjunction->conditions, condition);
        }
        return;
    }
    ITER_EACH (operation, field) {
        if (read_operator(&operation, collated, &condition)) {
            VEC_PUSH(arena, conjunction->conditions, condition);
        }
    }
}

static void add_filter(arena_t *arena, const bson_t *filter, bool collated,
                       conjunction_t *conjunction)
{
    DOC_EACH (field, filter) {
        if (bson_iter_key(&field)[0] != '$') {
            add_field(arena, &field, collated, conjunction);
        } else if (iter_is(&field, "$and")) {
            ITER_EACH (branch, &field) {
                add_filter(arena, iter_doc(arena, &branch), collated, conjunction);
            }
        } else if (iter_is(&field, "$or") && !doc_is_empty(iter_doc(arena, &field))) {
            VEC_PUSH(arena, conjunction->alternatives, iter_doc(arena, &field));
        }
    }
}

conjunction_t conjunction_of(arena_t *arena, const bson_t *filter, bool collated)
{
    conjunction_t conjunction = {0};
    add_filter(arena, filter, collated, &conjunction);
    return conjunction;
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
    /* The position is the byte offset of the next element. The first follows the array's length. */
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
