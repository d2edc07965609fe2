/* Says for each job which side won, and how each layout did against the one collection. */
#include "verdict.h"

#include "terminal/terminal.h"

/* Two runs differ by about this factor, so a smaller difference is called a tie. */
static const double TIE_FACTOR = 1.15;

static void print_winners(const demo_t *demo, const double costs[SIDE_COUNT])
{
    double least = costs[0];
    for (side_id_t id = 1; id < SIDE_COUNT; id++) {
        least = BSON_MIN(least, costs[id]);
    }
    int winners = 0;
    for (side_id_t id = 0; id < SIDE_COUNT; id++) {
        if (costs[id] <= least * TIE_FACTOR) {
            printf("%s%s", winners++ > 0 ? " and " : "", demo->sides[id].title);
        }
    }
    printf(winners > 1 ? " tied.\n" : " won.\n");
}

static void print_job(const demo_t *demo, const char *job, double (*cost_of)(const side_t *side))
{
    double costs[SIDE_COUNT];
    for (side_id_t id = 0; id < SIDE_COUNT; id++) {
        costs[id] = cost_of(&demo->sides[id]);
    }
    printf("  %s: ", job);
    print_winners(demo, costs);
    printf("    Against one collection");
    for (side_id_t id = SIDE_SHIPPED; id < SIDE_COUNT; id++) {
        const double ratio = costs[id] / costs[SIDE_ONE_COLLECTION];
        printf("%s %s took ", id == SIDE_SHIPPED ? "," : ", and", demo->sides[id].title);
        if (ratio > TIE_FACTOR) {
            printf("%.1f times as much", ratio);
        } else if (ratio < 1 / TIE_FACTOR) {
            printf("%.0f%% as much", 100 * ratio);
        } else {
            printf("about as much");
        }
    }
    printf(".\n");
}

/* The load was of two days and the night of one, so a day's life is half a load and a night. */
static double cpu_of(const side_t *side)
{
    return side->load.usage.cpu_seconds / 2 + side->night.usage.cpu_seconds;
}

static double written_of(const side_t *side)
{
    return side->load.usage.bytes_written / 2 + side->night.usage.bytes_written;
}

static double night_of(const side_t *side)
{
    return side->night.seconds;
}

static double report_of(const side_t *side)
{
    return side->report_seconds;
}

static double find_of(const side_t *side)
{
    return side->find_seconds;
}

void verdict_print(const demo_t *demo)
{
    if (demo->has_usage) {
        print_job(demo, "Server CPU for a click, from insert to expiry", cpu_of);
        print_job(demo, "Bytes written for it", written_of);
    }
    print_job(demo, "Time for the night", night_of);
    print_job(demo, "Time for the report", report_of);
    print_job(demo, "Time to find a visitor's clicks", find_of);
    printf("\n  These are single runs with %s. docs/performance.md has the full job.\n",
           figure_of(demo->log.count, "click").text);
}
