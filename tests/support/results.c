/* Turns a step's result into text, without what may differ between two correct answers. */
#include "support/results.h"

#include "support/json.h"

static const char *write_errors_text(const bson_t *errors)
{
    const char *text = errors ? "" : "none";
    for (size_t i = 0; item(errors, i); i++) {
        text = text_of("%s%" PRId64 " at %" PRId64 "; ", text, number_at(item(errors, i), "code"),
                       number_at(item(errors, i), "index"));
    }
    return text;
}

static const char *reply_text(const bson_t *step, const bson_t *reply, unsigned leniency)
{
    if (!reply || (has(reply, "ok") && !number_at(reply, "ok"))) {
        return text_of("code %" PRId64, number_at(reply, "code"));
    }
    bson_t *rest = blank();
    bson_copy_to_excluding_noinit(reply, rest, "$clusterTime", "operationTime", "electionId",
                                  "opTime", "recoveryToken", "raw", "shards", "errorLabels", "ns",
                                  "writeErrors", "errorReplies", "values", NULL);
    /* Only the code of an error reply is compared, because its cluster times differ. */
    if (has(reply, "errorReplies")) {
        BSON_APPEND_INT64(rest, "errorReplies", number_at(reply, "errorReplies.0.code"));
    }
    /* `distinct` may return any one of several values that compare equal, such as 1 and 1.0. Under
     * a collation that goes for strings too, so only the number of values is compared. */
    const bson_t *values = part(reply, "values");
    const char *values_text = values && has(step, "doc.collation")
                                  ? text_of("%" PRIu32, bson_count_keys(values))
                                  : comparable(values, ANY_ORDER | ANY_NUMBER_TYPE);
    return text_of("{%s} errors: %s values: %s", comparable(rest, ANY_ORDER | leniency),
                   write_errors_text(part(reply, "writeErrors")), values_text);
}

static const char *docs_text(const bson_t *step, const bson_t *docs, unsigned leniency)
{
    const char *text = json_text(step);
    const bool sorted =
        has(step, "opts.sort") || has(step, "doc.sort") || strstr(text, "\"$sort\"");
    const bool windowed =
        has(step, "opts.limit") || has(step, "opts.skip") || has(step, "set_limit");
    if (docs && !sorted && windowed) {
        return text_of("any %" PRIu32, bson_count_keys(docs));
    }
    return comparable(docs, leniency | (sorted ? IN_ORDER : ANY_ORDER) |
                                (strstr(text, "\"$group\"") ? ANY_NUMBER_TYPE : IN_ORDER));
}

static const char *result_text(const bson_t *step, const bson_t *result, unsigned leniency)
{
    const char *text = text_of(
        "ok: %" PRId64 " error: %" PRId64 "/%" PRId64 " count: %" PRId64 " docs: [%s] reply: %s",
        number_at(result, "ok"), number_at(result, "domain"), number_at(result, "code"),
        number_at(result, "count"), docs_text(step, part(result, "docs"), leniency),
        reply_text(step, part(result, "reply"), leniency));
    const bson_t *inner = part(result, "steps");
    for (size_t i = 0; item(inner, i); i++) {
        text = text_of("%s\n    %s", text,
                       result_text(item(part(step, "steps"), i), item(inner, i), leniency));
    }
    return text;
}

unsigned step_leniency(const bson_t *step)
{
    return strstr(json_text(step), "\"upsert\" : true") ? ANY_FIELD_ORDER : IN_ORDER;
}

const char *answer_in_any_field_order(const bson_t *step, const bson_t *result)
{
    return result_text(step, result, ANY_FIELD_ORDER);
}

const char *answer_text(const bson_t *step, const bson_t *result)
{
    return result_text(step, result, step_leniency(step));
}
