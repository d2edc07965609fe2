/* Says for each measurement whether the layout won, lost or tied. */
#include "verdict.h"

#include "terminal/terminal.h"

/* Two runs differ by about this factor, so a smaller difference is called a tie. */
static const double TIE_FACTOR = 1.15;

static void print_comparison(const char *work, const char *measure, double layout,
                             double one_collection)
{
    printf("  - %s ", work);
    if (layout > one_collection * TIE_FACTOR) {
        printf("takes more %s: %.1f times as much.\n", measure, layout / one_collection);
    } else if (one_collection > layout * TIE_FACTOR) {
        printf("takes less %s: %.0f%% as much.\n", measure, 100 * layout / one_collection);
    } else {
        printf("takes about the same %s.\n", measure);
    }
}

/* The load was of two days and the night of one, so a day's life is half a load and a night. */
static usage_t life_of_a_day(const side_t *side)
{
    const usage_t *load = &side->load.usage;
    const usage_t *night = &side->night.usage;
    return (usage_t){.cpu_seconds = load->cpu_seconds / 2 + night->cpu_seconds,
                     .bytes_written = load->bytes_written / 2 + night->bytes_written};
}

void verdict_print(const demo_t *demo)
{
    const side_t *layout = &demo->layout;
    const side_t *one = &demo->one_collection;
    printf("  With %s clicks, in the shipped layout and against one collection with a covering "
           "index:\n\n",
           figure_count(demo->log.count).text);
    print_comparison("A find", "time", layout->find_seconds, one->find_seconds);
    print_comparison("Loading", "time", layout->load.seconds, one->load.seconds);
    print_comparison("Expiring a day", "time", layout->night.seconds, one->night.seconds);
    if (demo->has_usage) {
        const char *life = "A click, from insert to expiry,";
        const usage_t ours = life_of_a_day(layout);
        const usage_t theirs = life_of_a_day(one);
        print_comparison(life, "server CPU", ours.cpu_seconds, theirs.cpu_seconds);
        print_comparison(life, "writing to disk", ours.bytes_written, theirs.bytes_written);
    }
    printf(
        "\n  The costs change once the indexes outgrow the server's cache. `make bench` measures "
        "that.\n");
}
