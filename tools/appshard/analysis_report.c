/* Puts the report of an analysis into words, and prints it as text. */
#include "appshard/analysis_report.h"

#include "terminal/report.h"

#include <math.h>

enum { MAX_VALUE_BYTES_SHOWN = 70, MAX_BOUNDS_SHOWN = 3 };

/* The correlation with the order of insertion from which a key is said to rise or fall. */
static const double MIN_TREND_CORRELATION = 0.7;

char *analysis_summary(const bson_t *report)
{
    const figure_t documents = figure_count(report_int(report, "documents"));
    if (!report_int(report, "estimated")) {
        return bson_strdup_printf("The analysis read everything, %s, so the figures are exact.",
                                  figure_of(report_int(report, "documents"), "document").text);
    }
    return bson_strdup_printf("A sample of %s from %s documents. Every count, share and "
                              "chart below is an estimate.",
                              figure_count(report_int(report, "sampled")).text, documents.text);
}

static void show_and_free(fact_fn show, void *context, const char *label, char *text)
{
    show(label, text, context);
    bson_free(text);
}

/* How many bytes of a value to show. A long one is cut, but never within a UTF-8 character. */
static int shown_length(const char *text)
{
    size_t length = strnlen(text, MAX_VALUE_BYTES_SHOWN);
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
    report_child(key, "types", &types);
    for (bson_iter_init(&field, &types);
         bson_iter_next(&field) && bson_iter_recurse(&field, &type);) {
        while (bson_iter_next(&type)) {
            show_and_free(show, context, "type",
                          bson_strdup_printf("%s: %s in %s", bson_iter_key(&field),
                                             bson_iter_key(&type),
                                             figure_count(bson_iter_as_int64(&type)).text));
        }
    }
}

static const char *trend_word(double correlation)
{
    if (fabs(correlation) < MIN_TREND_CORRELATION) {
        return "neither rises nor falls";
    }
    return correlation > 0 ? "rises" : "falls";
}

void analysis_facts(const bson_t *report, const bson_t *key, fact_fn show, void *context)
{
    const char *about = report_int(report, "estimated") ? "about " : "";
    bson_t item;
    show_and_free(
        show, context, "values",
        bson_strdup_printf("%s%s", about, figure_count(report_int(key, "cardinality")).text));
    for (size_t i = 0; report_item(key, "most_frequent", i, &item); i++) {
        const char *value = report_text(&item, "value");
        show_and_free(show, context, i == 0 ? "most frequent" : "",
                      bson_strdup_printf("%.*s%s: %s%s (%.3g%%)", shown_length(value), value,
                                         value[shown_length(value)] ? "..." : "", about,
                                         figure_count(report_int(&item, "documents")).text,
                                         100 * report_double(&item, "share")));
    }
    show_and_free(show, context, "order",
                  bson_strdup_printf("%s with insertion (correlation %.2f)",
                                     trend_word(report_double(key, "correlation")),
                                     report_double(key, "correlation")));
    show_and_free(show, context, "missing or null",
                  bson_strdup_printf("%s%s", about, figure_count(report_int(key, "missing")).text));
    show_and_free(show, context, "arrays",
                  bson_strdup_printf("%s%s", about, figure_count(report_int(key, "arrays")).text));
    show_types(key, show, context);
    show_and_free(
        show, context, "even spread",
        bson_strdup_printf(
            "by chance alone, the fullest bucket would show up to about %.2f times the mean",
            report_double(key, "even_skew")));
}

static void print_fact(const char *label, const char *text, void *context)
{
    (void)context;
    printf("  %-16s %s\n", label, text);
}

/* Prints one element of a key's "spreads": the documents in each bucket under one method. */
static void print_histogram(const bson_t *histogram)
{
    printf("\n  Under %s", report_text(histogram, "method"));
    if (report_has(histogram, "targeted_share")) {
        printf(", %.0f%% of the filters are targeted",
               100 * report_double(histogram, "targeted_share"));
    }
    putchar('\n');
    report_chart(histogram, "buckets");
    bson_t bounds;
    bson_iter_t bound;
    report_child(histogram, "bounds", &bounds);
    bson_iter_init(&bound, &bounds);
    for (size_t i = 0; i <= MAX_BOUNDS_SHOWN && bson_iter_next(&bound); i++) {
        const char *text = bson_iter_utf8(&bound, NULL);
        if (i < MAX_BOUNDS_SHOWN) {
            printf("  bounds = %.*s\n", shown_length(text), text);
        } else {
            printf("  ... and %" PRIu32 " more, which --json and --html give\n",
                   bson_count_keys(&bounds) - MAX_BOUNDS_SHOWN);
        }
    }
}

static void print_key(const bson_t *report, const bson_t *key)
{
    printf("\nKey %s\n\n", report_text(key, "key"));
    analysis_facts(report, key, print_fact, NULL);
    bson_t histogram;
    for (size_t i = 0; report_item(key, "spreads", i, &histogram); i++) {
        print_histogram(&histogram);
    }
    printf("\n  Verdict: a %s key.\n", report_text(key, "verdict"));
    bson_t advice;
    bson_iter_t line;
    report_child(key, "advice", &advice);
    for (bson_iter_init(&line, &advice); bson_iter_next(&line);) {
        printf("  - %s\n", bson_iter_utf8(&line, NULL));
    }
    if (strcmp(report_text(key, "verdict"), "poor") != 0) {
        printf("\n%s", report_text(key, "section"));
    }
}

static void print_verdicts(const bson_t *report)
{
    fputs("\nIn short\n\n", stdout);
    bson_t key;
    for (size_t i = 0; report_item(report, "keys", i, &key); i++) {
        printf("  %-5s %s\n", report_text(&key, "verdict"), report_text(&key, "key"));
    }
}

static void write_comments(FILE *to, const bson_t *proposal, const char *path)
{
    const char *text;
    for (size_t i = 0; (text = report_text_item(proposal, path, i)); i++) {
        fprintf(to, "# %s\n", text);
    }
}

void analysis_write_proposal(FILE *to, const bson_t *report)
{
    bson_t proposal;
    report_child(report, "proposal", &proposal);
    fprintf(to, "# Queries: %s. A query table would serve %s, and answer %s alone.\n",
            figure_count(report_int(&proposal, "queries")).text,
            figure_count(report_int(&proposal, "targeted")).text,
            figure_count(report_int(&proposal, "covered")).text);
    write_comments(to, &proposal, "notes");
    if (report_has(&proposal, "one_collection_because.0")) {
        fputs("#\n# One indexed collection is the better choice for this data.\n", to);
        write_comments(to, &proposal, "one_collection_because");
        bson_t keys;
        for (size_t i = 0; report_item(&proposal, "plain_indexes", i, &keys); i++) {
            char *json = bson_as_relaxed_extended_json(&keys, NULL);
            fprintf(to, "# Give it the index %s.\n", json);
            bson_free(json);
        }
        if (report_has(&proposal, "ini")) {
            fputs("# If you split all the same, use this layout.\n", to);
        }
    }
    if (report_has(&proposal, "ini")) {
        fprintf(to, "\n%s", report_text(&proposal, "ini"));
    }
}

void analysis_print_proposal(const bson_t *report)
{
    analysis_write_proposal(stdout, report);
}

void analysis_print(const bson_t *report)
{
    char *summary = analysis_summary(report);
    puts(summary);
    bson_free(summary);
    bson_t key;
    for (size_t i = 0; report_item(report, "keys", i, &key); i++) {
        print_key(report, &key);
    }
    const bool has_several_keys = report_has(report, "keys.1");
    if (has_several_keys) {
        print_verdicts(report);
    }
    if (report_has(report, "proposal")) {
        putchar('\n');
        analysis_print_proposal(report);
    }
}
