/* Writes the report of an analysis as one web page, with inline style and SVG charts. */
#include "appshard/analysis_report.h"

#include "terminal/report.h"

static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>"
    "<meta name=viewport content='width=device-width,initial-scale=1'>"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">"
    "<style>:root{color-scheme:light dark}"
    "body{font:16px/1.5 system-ui,sans-serif;max-width:66rem;margin:2rem auto;padding:0 "
    "1rem;overflow-wrap:anywhere}"
    "h2{border-top:1px solid #8886;padding-top:1.5rem}"
    "h2 span{font-size:.9rem;color:#fff;border-radius:1rem;padding:.15rem "
    ".7rem;vertical-align:middle}"
    ".good{background:#1a7f37}.fair{background:#9a6700}.poor{background:#cf222e}"
    "th{text-align:left;font-weight:400;opacity:.7;padding-right:1.5rem;white-space:nowrap;"
    "vertical-align:top}"
    ".charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(17rem,1fr));gap:1.5rem;"
    "margin:1.5rem 0}"
    "figure{margin:0}figcaption{font-size:.9rem}svg{width:100%;height:9rem;border-bottom:1px solid "
    "#888}"
    "rect{fill:#3b82c4}line{stroke:#d97706;vector-effect:non-scaling-stroke;stroke-dasharray:4}"
    "pre{background:#8882;padding:.8rem;overflow:auto;max-height:16rem}</style>\n";

/* Writes `text`, escaped, between two pieces of markup. All text that stems from the user's data
 * must go through here. */
static void write_escaped(FILE *page, const char *before, const char *text, const char *after)
{
    fputs(before, page);
    for (; *text; text++) {
        if (strchr("&<>\"'", *text)) {
            fprintf(page, "&#%d;", *text);
        } else {
            fputc(*text, page);
        }
    }
    fputs(after, page);
}

/* Does the same for each string of the array at `path`. */
static void write_each(FILE *page, const bson_t *holder, const char *path, const char *before,
                       const char *after)
{
    bson_t texts;
    bson_iter_t text;
    report_child(holder, path, &texts);
    for (bson_iter_init(&text, &texts); bson_iter_next(&text);) {
        write_escaped(page, before, bson_iter_utf8(&text, NULL), after);
    }
}

static void write_fact(const char *label, const char *text, void *page)
{
    write_escaped(page, "<tr><th>", label, "<td>");
    write_escaped(page, "", text, "\n");
}

typedef struct {
    int64_t fullest; /* at least 1, so that it can be divided by */
    int64_t total;
} bucket_sizes_t;

static bucket_sizes_t measure_buckets(const bson_t *histogram)
{
    bucket_sizes_t sizes = {.fullest = 1};
    bson_t buckets;
    bson_iter_t bucket;
    report_child(histogram, "buckets", &buckets);
    for (bson_iter_init(&bucket, &buckets); bson_iter_next(&bucket);) {
        sizes.fullest = BSON_MAX(sizes.fullest, bson_iter_as_int64(&bucket));
        sizes.total += bson_iter_as_int64(&bucket);
    }
    return sizes;
}

/* The chart is 100 units high, which stand for `scale` documents. */
static void write_chart(FILE *page, const bson_t *histogram, int64_t scale)
{
    bson_t buckets;
    bson_iter_t bucket;
    const bucket_sizes_t sizes = measure_buckets(histogram);
    report_child(histogram, "buckets", &buckets);
    const uint32_t count = bson_count_keys(&buckets);
    fprintf(page,
            "<figure><svg role=img aria-label='Documents in each bucket' viewBox='0 0 %" PRIu32
            " 100' preserveAspectRatio=none shape-rendering=crispEdges>",
            count);
    bson_iter_init(&bucket, &buckets);
    for (uint32_t i = 0; bson_iter_next(&bucket); i++) {
        const double height = 100 * (double)bson_iter_as_int64(&bucket) / (double)scale;
        fprintf(page,
                "<rect x=%" PRIu32 " y=%.2f width=1 height=%.2f><title>bucket %" PRIu32
                ": %s</title></rect>",
                i, 100 - height, height, i, figure_count(bson_iter_as_int64(&bucket)).text);
    }
    const double mean_y = 100 - 100 * (double)sizes.total / count / (double)scale;
    fprintf(page, "<line x2=%" PRIu32 " y1=%.2f y2=%.2f /></svg>", count, mean_y, mean_y);
    write_escaped(page, "<figcaption><b>", report_text(histogram, "method"), "</b>");
    fprintf(page, ", %s. The fullest has %s, %.2f times the dashed mean.",
            figure_of(count, "bucket").text, figure_count(sizes.fullest).text,
            sizes.total > 0 ? (double)sizes.fullest * count / (double)sizes.total : 0);
    if (report_has(histogram, "targeted_share")) {
        fprintf(page, " %.0f%% of the filters are targeted.",
                100 * report_double(histogram, "targeted_share"));
    }
    fputs("</figcaption></figure>\n", page);
}

static void write_key(FILE *page, const bson_t *report, const bson_t *key)
{
    write_escaped(page, "<h2>Key <code>", report_text(key, "key"), "</code> ");
    write_escaped(page, "<span class=", report_text(key, "verdict"), ">");
    write_escaped(page, "", report_text(key, "verdict"), "</span></h2>\n<ul>");
    write_each(page, key, "advice", "<li>", "\n");
    fputs("</ul><div class=charts>", page);
    bson_t histogram;
    int64_t scale = 1; /* the charts share one scale */
    for (size_t i = 0; report_item(key, "spreads", i, &histogram); i++) {
        const int64_t fullest = measure_buckets(&histogram).fullest;
        scale = BSON_MAX(scale, fullest);
    }
    for (size_t i = 0; report_item(key, "spreads", i, &histogram); i++) {
        write_chart(page, &histogram, scale);
    }
    fputs("</div><table>", page);
    analysis_facts(report, key, write_fact, page);
    write_escaped(page, "</table><p>For shard.ini:<pre>", report_text(key, "section"), "</pre>\n");
    /* The third method, after the two hashes, is ranges. */
    if (report_has(key, "spreads.2.bounds.0")) {
        fputs("<details><summary>The bounds of the ranges</summary><pre>", page);
        write_each(page, key, "spreads.2.bounds", "bounds = ", "\n");
        fputs("</pre></details>\n", page);
    }
}

static void write_proposal(FILE *page, const bson_t *report)
{
    char *text = NULL;
    size_t length;
    FILE *buffer = open_memstream(&text, &length);
    BSON_ASSERT(buffer);
    analysis_write_proposal(buffer, report);
    fclose(buffer);
    write_escaped(page, "<h2>The proposed shard.ini</h2><pre>", text, "</pre>\n");
    free(text);
}

void analysis_write_html(FILE *page, const char *title, const bson_t *report)
{
    char *summary = analysis_summary(report);
    fputs(HEAD, page);
    write_escaped(page, "<title>Keys for ", title, "</title>");
    write_escaped(page, "<h1>Keys for ", title, "</h1>");
    write_escaped(page, "<p>", summary, "\n");
    bson_free(summary);
    if (report_has(report, "proposal")) {
        write_proposal(page, report);
    }
    bson_t key;
    for (size_t i = 0; report_item(report, "keys", i, &key); i++) {
        write_key(page, report, &key);
    }
}
