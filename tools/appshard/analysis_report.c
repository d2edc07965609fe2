#include "appshard/analysis_report.h"

#include "terminal/report.h"

#include <math.h>

enum { LONGEST_VALUE = 70, SHOWN_BOUNDS = 3 };

char *analysis_summary(const bson_t *report)
{
    const figure_t documents = figure_count(report_count(report, "documents"));
    return report_count(report, "estimated")
               ? bson_strdup_printf("A sample of %s from %s documents. Every count, share and "
                                    "chart below is an estimate.",
                                    figure_count(report_count(report, "sampled")).text,
                                    documents.text)
               : bson_strdup_printf("All %s documents were read, so the figures are exact.",
                                    documents.text);
}

static void show_owned(fact_fn show, void *context, const char *label, char *text)
{
    show(label, text, context);
    bson_free(text);
}

/* Cut between characters. */
static int shown_length(const char *text)
{
    size_t length = strnlen(text, LONGEST_VALUE);
    while (length > 0 && ((unsigned char)text[length] & 0xC0U) == 0x80) {
        length--;
    }
    return (int)length;
}

static void show_types(const bson_t *key, fact_fn show, void *context)
{
    bson_t types;
    bson_iter_t field;
    bson_iter_t type;
    report_part(key, "types", &types);
    for (bson_iter_init(&field, &types);
         bson_iter_next(&field) && bson_iter_recurse(&field, &type);) {
        while (bson_iter_next(&type)) {
            show_owned(show, context, "type",
                       bson_strdup_printf("%s: %s in %s", bson_iter_key(&field),
                                          bson_iter_key(&type),
                                          figure_count(bson_iter_as_int64(&type)).text));
        }
    }
}

static const char *trend_word(double correlation)
{
    if (fabs(correlation) < 0.7) {
        return "neither rises nor falls";
    }
    return correlation > 0 ? "rises" : "falls";
}

void analysis_facts(const bson_t *report, const bson_t *key, fact_fn show, void *context)
{
    const char *about = report_count(report, "estimated") ? "about " : "";
    bson_t item;
    show_owned(
        show, context, "values",
        bson_strdup_printf("%s%s", about, figure_count(report_count(key, "cardinality")).text));
    for (size_t i = 0; report_item(key, "most_frequent", i, &item); i++) {
        const char *value = report_text(&item, "value");
        show_owned(show, context, i == 0 ? "most frequent" : "",
                   bson_strdup_printf("%.*s%s: %s%s (%.3g%%)", shown_length(value), value,
                                      value[shown_length(value)] ? "..." : "", about,
                                      figure_count(report_count(&item, "documents")).text,
                                      100 * report_number(&item, "share")));
    }
    show_owned(show, context, "order",
               bson_strdup_printf("%s with insertion (correlation %.2f)",
                                  trend_word(report_number(key, "correlation")),
                                  report_number(key, "correlation")));
    show_owned(show, context, "missing or null",
               bson_strdup_printf("%s%s", about, figure_count(report_count(key, "missing")).text));
    show_owned(show, context, "arrays",
               bson_strdup_printf("%s%s", about, figure_count(report_count(key, "arrays")).text));
    show_types(key, show, context);
    show_owned(show, context, "even spread",
               bson_strdup_printf(
                   "by chance alone, the fullest bucket would show up to about %.2f times the mean",
                   report_number(key, "even_skew")));
}

static void print_fact(const char *label, const char *text, void *context)
{
    (void)context;
    printf("  %-16s %s\n", label, text);
}

static void print_spread(const bson_t *spread)
{
    printf("\n  Under %s", report_text(spread, "method"));
    if (report_has(spread, "targeted_share")) {
        printf(", %.0f%% of the filters are targeted",
               100 * report_number(spread, "targeted_share"));
    }
    putchar('\n');
    report_chart(spread, "buckets");
    bson_t bounds;
    bson_iter_t bound;
    report_part(spread, "bounds", &bounds);
    bson_iter_init(&bound, &bounds);
    for (size_t i = 0; i <= SHOWN_BOUNDS && bson_iter_next(&bound); i++) {
        const char *text = bson_iter_utf8(&bound, NULL);
        if (i < SHOWN_BOUNDS) {
            printf("  bounds = %.*s\n", shown_length(text), text);
        } else {
            printf("  ... and %" PRIu32 " more, which --json and --html give\n",
                   bson_count_keys(&bounds) - SHOWN_BOUNDS);
        }
    }
}

void analysis_print(const bson_t *report)
{
    char *summary = analysis_summary(report);
    puts(summary);
    bson_free(summary);
    bson_t key;
    bson_t item;
    for (size_t k = 0; report_item(report, "keys", k, &key); k++) {
        printf("\nKey %s\n\n", report_text(&key, "key"));
        analysis_facts(report, &key, print_fact, NULL);
        for (size_t i = 0; report_item(&key, "spreads", i, &item); i++) {
            print_spread(&item);
        }
        printf("\n  Verdict: a %s key.\n", report_text(&key, "verdict"));
        bson_iter_t advice;
        report_part(&key, "advice", &item);
        for (bson_iter_init(&advice, &item); bson_iter_next(&advice);) {
            printf("  - %s\n", bson_iter_utf8(&advice, NULL));
        }
        if (strcmp(report_text(&key, "verdict"), "poor") != 0) {
            printf("\n%s", report_text(&key, "section"));
        }
    }
    for (size_t k = 0; report_has(report, "keys.1") && report_item(report, "keys", k, &key); k++) {
        printf("%s  %-5s %s\n", k == 0 ? "\nIn short\n\n" : "", report_text(&key, "verdict"),
               report_text(&key, "key"));
    }
}
