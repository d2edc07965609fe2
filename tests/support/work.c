#include "support/work.h"

#include "support/results.h"

static void set_profiling(live_t *live, int level)
{
    command_around(live, live->database, json("{'profile': %d}", level));
}

static void add_profile(live_t *live, work_t *work)
{
    const bson_t *profile =
        part(expect_done(
                 step_around(live, json("{'op': 'find', 'on': 'system.profile', 'filter': {'ns': "
                                        "{'$not': {'$regex': 'appshard_layouts'}}}}"))),
             "docs");
    for (size_t i = 0; item(profile, i); i++) {
        work->documents_examined += number_at(item(profile, i), "docsExamined");
        work->keys_examined += number_at(item(profile, i), "keysExamined");
    }
    command_around(live, live->database, json("{'drop': 'system.profile'}"));
}

static bool reads_the_record(const bson_t *command)
{
    const char *collection = string_at(command, "find");
    return collection && strcmp(collection, "appshard_layouts") == 0;
}

work_t work_of(live_t *live, const bson_t *step)
{
    const bson_t *expected = step_on_oracle(live, step);
    set_profiling(live, 2);
    commands_forget(live);
    work_t work = {.result = step_through(live, step)};
    work.commands = commands_sent(live);
    for (size_t i = 0; item(live->commands, i); i++) {
        work.command_count += reads_the_record(item(live->commands, i)) ? 0 : 1;
    }
    set_profiling(live, 0);
    add_profile(live, &work);
    assert_string_equal(answer_in_any_field_order(step, work.result),
                        answer_in_any_field_order(step, expected));
    return work;
}
