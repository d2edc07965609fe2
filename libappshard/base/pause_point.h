/* Named points at which a test can stop a call, to let another caller go first or to end the
 * process. Only a test that links the library's objects can set the handler. */
#ifndef APPSHARD_BASE_PAUSE_POINT_H
#define APPSHARD_BASE_PAUSE_POINT_H

typedef enum {
    PAUSE_BEFORE_LOG,    /* A unit has found its documents, and is about to write the log. */
    PAUSE_BEFORE_ROWS,   /* The log has the write, and the rows do not. */
    PAUSE_BEFORE_COMMIT, /* A transaction of the library's own has done all its work. */
    PAUSE_AFTER_LISTING, /* A write of many has listed its matches, and has changed none. */
} pause_point_t;

/* It is NULL outside the tests. Each thread has its own. */
extern _Thread_local void (*pause_handler)(pause_point_t point);

void pause_at(pause_point_t point);

#endif
