#include "differential/step_parts.h"

#include "differential/draw.h"
#include "differential/values.h"
#include "support/json.h"

const char *collation(void)
{
    return chance(10) ? "'collation': {'locale': 'en', 'strength': 2}, " : "";
}

const char *sort(void)
{
    return text_of("{%s'_id': %s}",
                   PICK("", "'v': 1, ", "'v': -1, ", "'uid': 1, ", "'ts': -1, 'w': 1, ",
                        "'v.b': 1, ", "'big': 1, "),
                   PICK("1", "-1"));
}

static const char *command_route(void)
{
    return PICK("collection", "client", "database");
}

const char *raw_step(const char *command)
{
    return text_of("{'op': 'command', 'via': '%s', 'doc': %s}", command_route(), object(command));
}
