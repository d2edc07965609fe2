/* Reads and prints the fields of the library's replies. */
#include "terminal/report.h"

#include "terminal/terminal.h"

static bool find_path(const bson_t *report, const char *path, bson_iter_t *found)
{
    bson_iter_t iter;
    return bson_iter_init(&iter, report) && bson_iter_find_descendant(&iter, path, found);
}

bool report_has(const bson_t *report, const char *path)
{
    bson_iter_t iter;
    return find_path(report, path, &iter);
}

const char *report_text(const bson_t *report, const char *path)
{
    bson_iter_t iter;
    return find_path(report, path, &iter) && BSON_ITER_HOLDS_UTF8(&iter)
               ? bson_iter_utf8(&iter, NULL)
               : "";
}

int64_t report_int(const bson_t *report, const char *path)
{
    bson_iter_t iter;
    return find_path(report, path, &iter) ? bson_iter_as_int64(&iter) : 0;
}

double report_double(const bson_t *report, const char *path)
{
    bson_iter_t iter;
    return find_path(report, path, &iter) ? bson_iter_as_double(&iter) : 0;
}

bool report_child(const bson_t *report, const char *path, bson_t *part)
{
    bson_iter_t iter;
    if (find_path(report, path, &iter) &&
        (BSON_ITER_HOLDS_DOCUMENT(&iter) || BSON_ITER_HOLDS_ARRAY(&iter))) {
        const bson_value_t *value = bson_iter_value(&iter);
        return bson_init_static(part, value->value.v_doc.data, value->value.v_doc.data_len);
    }
    bson_init(part);
    return false;
}

bool report_item(const bson_t *report, const char *path, size_t index, bson_t *item)
{
    char *item_path = bson_strdup_printf("%s.%zu", path, index);
    const bool found = report_child(report, item_path, item);
    bson_free(item_path);
    return found;
}

const char *report_text_item(const bson_t *report, const char *path, size_t index)
{
    char *item = bson_strdup_printf("%s.%zu", path, index);
    const char *text = report_has(report, item) ? report_text(report, item) : NULL;
    bson_free(item);
    return text;
}

void report_chart(const bson_t *report, const char *path)
{
    bson_t array;
    bson_iter_t iter;
    if (!report_child(report, path, &array) || !bson_iter_init(&iter, &array)) {
        return;
    }
    int64_t *counts = bson_malloc0((bson_count_keys(&array) + 1) * sizeof *counts);
    size_t count = 0;
    while (bson_iter_next(&iter)) {
        counts[count++] = bson_iter_as_int64(&iter);
    }
    chart_buckets(counts, count);
    bson_free(counts);
}

figure_t report_date(const bson_t *report, const char *path)
{
    bson_iter_t iter;
    figure_t figure = {{0}};
    if (find_path(report, path, &iter) && BSON_ITER_HOLDS_DATE_TIME(&iter)) {
        const time_t seconds = bson_iter_time_t(&iter);
        struct tm time;
        strftime(figure.text, sizeof figure.text, "%Y-%m-%d %H:%M:%S UTC",
                 gmtime_r(&seconds, &time));
    }
    return figure;
}

void print_prometheus_label(FILE *out, const char *before, const char *name, const char *value)
{
    fprintf(out, "%s%s=\"", before, name);
    for (; *value; value++) {
        if (strchr("\"\\\n", *value)) {
            fputc('\\', out);
        }
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}
