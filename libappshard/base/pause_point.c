#include "base/pause_point.h"

_Thread_local void (*pause_handler)(pause_point_t point);

void pause_at(pause_point_t point)
{
    if (pause_handler) {
        pause_handler(point);
    }
}
