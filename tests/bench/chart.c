/* The headline as a bar chart: one row for each contender, and one panel for each figure. */
#include "bench/bench.h"

#include "terminal/terminal.h"

enum {
    MARGIN = 20,
    LABEL_WIDTH = 265,
    PANEL_WIDTH = 180,
    BAR_ROOM = 120,
    ROWS_TOP = 108,
    ROW_HEIGHT = 30,
    BAR_HEIGHT = 18,
};

typedef struct {
    const char *heading;
    const char *unit;
    int decimals;
    double (*value)(const contender_t *contender);
} panel_t;

static double cpu_of(const contender_t *contender)
{
    return contender->steady.cpu_microseconds;
}

static double disk_of(const contender_t *contender)
{
    return contender->steady.disk_bytes;
}

static double report_of(const contender_t *contender)
{
    return contender->report_milliseconds / 1000;
}

static double find_of(const contender_t *contender)
{
    return contender->warm_find_milliseconds;
}

static const panel_t PANELS[] = {
    {"Server CPU for a click", "\u00b5s, from insert to expiry", 0, cpu_of},
    {"Disk for a click", "bytes of files", 0, disk_of},
    {"The top uids", "seconds", 1, report_of},
    {"Four fields by uid", "ms, warm", 2, find_of},
};

static void draw_text(FILE *file, int x, int y, const char *attributes, const char *text)
{
    fprintf(file, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, text);
}

static void draw_panel(FILE *file, const lineup_t *lineup, const panel_t *panel, int left)
{
    draw_text(file, left, ROWS_TOP - 28, "font-weight=\"bold\"", panel->heading);
    draw_text(file, left, ROWS_TOP - 11, "fill=\"#59636e\"", panel->unit);
    double largest = 0;
    for (size_t i = 0; i < lineup->count; i++) {
        const double value = panel->value(lineup->contenders[i]);
        largest = BSON_MAX(largest, value);
    }
    for (size_t i = 0; i < lineup->count; i++) {
        const contender_t *contender = lineup->contenders[i];
        const double value = panel->value(contender);
        const int width = (int)(value / largest * BAR_ROOM) + 1;
        const int top = ROWS_TOP + (int)i * ROW_HEIGHT;
        fprintf(file, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", left,
                top, width, BAR_HEIGHT, contender->layout ? "#0969da" : "#9aa4af");
        char figure[32];
        bson_snprintf(figure, sizeof figure, "%.*f", panel->decimals, value);
        draw_text(file, left + width + 6, top + BAR_HEIGHT - 4, "", figure);
    }
}

void chart_write(const lineup_t *lineup, const char *path)
{
    FILE *file = fopen(path, "we");
    require(file, path, NULL);
    const int width = MARGIN + LABEL_WIDTH + (int)COUNT_OF(PANELS) * PANEL_WIDTH;
    const int height = ROWS_TOP + (int)lineup->count * ROW_HEIGHT + MARGIN / 2;
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
            "%d\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"13\" "
            "fill=\"#1f2328\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
            width, height, width, height);
    char title[96];
    bson_snprintf(title, sizeof title, "A click log of %s clicks in its steady state",
                  figure_count(lineup->log.count).text);
    draw_text(file, MARGIN, 28, "font-size=\"16\" font-weight=\"bold\"", title);
    draw_text(file, MARGIN, 48, "fill=\"#59636e\"",
              "Two days are stored, a third arrives and the first expires. Shorter is better.");
    for (size_t i = 0; i < lineup->count; i++) {
        const int baseline = ROWS_TOP + (int)i * ROW_HEIGHT + BAR_HEIGHT - 4;
        draw_text(file, MARGIN, baseline, "", lineup->contenders[i]->title);
    }
    for (size_t i = 0; i < COUNT_OF(PANELS); i++) {
        draw_panel(file, lineup, &PANELS[i], MARGIN + LABEL_WIDTH + (int)i * PANEL_WIDTH);
    }
    require(fputs("</svg>\n", file) >= 0, path, NULL);
    require(fclose(file) == 0, path, NULL);
    printf("\nThe chart: %s\n", path);
}
