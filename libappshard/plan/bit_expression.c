/* The arithmetic is in decimals, which hold any unsigned number of 64 bits exactly. */
#include "plan/bit_expression.h"

static const bson_t *decimal(arena_t *arena, uint64_t number)
{
    return DOC(arena, "$toDecimal", BCON_UTF8(arena_printf(arena, "%" PRIu64, number)));
}

/* Returns the expression for `value & operand`, as a sum over the operand's bits. */
static const bson_t *shared_bits(arena_t *arena, uint64_t operand)
{
    list_t bits = list_new(arena);
    for (uint64_t bit = 1; bit != 0; bit <<= 1U) {
        if (operand & bit) {
            list_add(&bits, decimal(arena, bit));
        }
    }
    const bson_t *value_of_bit = DOC(arena, "$subtract", "[", "{", "$mod", "[", "$$value", "{",
                                     "$multiply", "[", "$$this", BCON_INT32(2), "]", "}", "]", "}",
                                     "{", "$mod", "[", "$$value", "$$this", "]", "}", "]");
    return DOC(arena, "$sum", "{", "$map", "{", "input", BCON_ARRAY(bits.doc), "in",
               BCON_DOCUMENT(value_of_bit), "}", "}");
}

/* A sum counts the shared bits twice. `or` needs them once, and `xor` not at all. */
static const bson_t *unsigned_result(arena_t *arena, const char *operation, uint64_t operand)
{
    const bson_t *shared = shared_bits(arena, operand);
    if (strcmp(operation, "and") == 0) {
        return shared;
    }
    const int32_t times = strcmp(operation, "or") == 0 ? -1 : -2;
    return DOC(arena, "$add", "[", "$$value", BCON_DOCUMENT(decimal(arena, operand)), "{",
               "$multiply", "[", BCON_DOCUMENT(shared), BCON_INT32(times), "]", "}", "]");
}

/* Returns the expression for a number modulo 2^64. The number must be above -2^64. */
static const bson_t *wrapped(arena_t *arena, const bson_t *number)
{
    const bson_t *range = DOC(arena, "$toDecimal", "18446744073709551616");
    return DOC(arena, "$mod", "[", "{", "$add", "[", BCON_DOCUMENT(number), BCON_DOCUMENT(range),
               "]", "}", BCON_DOCUMENT(range), "]");
}

const bson_t *bit_expression(arena_t *arena, const char *operation, const char *field,
                             int64_t operand)
{
    const bson_t *half = decimal(arena, UINT64_C(1) << 63U);
    const bson_t *value =
        wrapped(arena, DOC(arena, "$ifNull", "[", BCON_UTF8(field), BCON_INT32(0), "]"));
    const bson_t *result =
        DOC(arena, "$let", "{", "vars", "{", "value", BCON_DOCUMENT(value), "}", "in",
            BCON_DOCUMENT(unsigned_result(arena, operation, (uint64_t)operand)), "}");
    const bson_t *shifted =
        wrapped(arena, DOC(arena, "$add", "[", BCON_DOCUMENT(result), BCON_DOCUMENT(half), "]"));
    return DOC(arena, "$toLong", "{", "$subtract", "[", BCON_DOCUMENT(shifted), BCON_DOCUMENT(half),
               "]", "}");
}
