#include "serve/ledger.h"

#include "serve/replies.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_SESSIONS = 100000, IDLE_SECONDS = 1800, PAGE_BYTES = 4096 };

/* A file starts with this, and the reply follows. The head is written last, and in one piece. */
typedef struct {
    int64_t number;
    int64_t reply_bytes;
} head_t;

static char *folder;
static int directory = -1;
static _Atomic int64_t sessions;

/* The folder's name can be guessed, so another user may have made it. A cleaner of /tmp may remove
 * it. */
static int open_folder(void)
{
    if (mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) {
        return -1;
    }
    const int file = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (file >= 0 && (fstat(file, &status) != 0 || status.st_uid != geteuid() ||
                      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)) {
        close(file);
        errno = EPERM;
        return -1;
    }
    return file;
}

const char *ledger_start(void)
{
    static char fault[BSON_ERROR_BUFFER_SIZE];
    const char *temporary = getenv("TMPDIR");
    folder = bson_strdup_printf("%s/appshard-front-%u",
                                temporary && *temporary ? temporary : "/tmp", geteuid());
    directory = open_folder();
    if (directory < 0) {
        bson_snprintf(
            fault, sizeof fault,
            "%s must be a folder that only this user may open (%s); remove it, or set TMPDIR",
            folder, strerror(errno));
        return fault;
    }
    ledger_sweep();
    return NULL;
}

static const bson_t *file_error(arena_t *arena)
{
    return reply_error(arena, CODE_INTERNAL_ERROR,
                       "nothing was written, because the front cannot use %s: %s", folder,
                       strerror(errno));
}

static int create_file(const char *name)
{
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC;
    const int file = openat(directory, name, flags, S_IRUSR | S_IWUSR);
    const int remade = file < 0 && errno == ENOENT ? open_folder() : -1;
    if (remade < 0) {
        return file;
    }
    dup3(remade, directory, O_CLOEXEC);
    close(remade);
    return openat(directory, name, flags, S_IRUSR | S_IWUSR);
}

static void read_entry(arena_t *arena, entry_t *entry, int64_t wanted_number)
{
    head_t head;
    if (pread(entry->file, &head, sizeof head, 0) != sizeof head) {
        return;
    }
    entry->number = head.number;
    if (head.number == wanted_number && head.reply_bytes > 0 &&
        head.reply_bytes <= WIRE_MAX_MESSAGE_BYTES) {
        uint8_t *bytes = arena_alloc(arena, (size_t)head.reply_bytes);
        if (pread(entry->file, bytes, (size_t)head.reply_bytes, sizeof head) == head.reply_bytes) {
            entry->reply = arena_view(arena, bytes, (uint32_t)head.reply_bytes);
        }
    }
    /* A large reply must not keep its room for the session's whole life. */
    if (head.number < wanted_number && head.reply_bytes > PAGE_BYTES) {
        head.reply_bytes = 0;
        (void)!(pwrite(entry->file, &head, sizeof head, 0) == sizeof head &&
                ftruncate(entry->file, sizeof head) == 0);
    }
}

const bson_t *ledger_open(const exchange_t *exchange, entry_t *entry)
{
    const char *name = session_id_text(exchange->arena, &exchange->session);
    *entry = (entry_t){.file = openat(directory, name, O_RDWR | O_CLOEXEC), .number = -1};
    if (entry->file < 0 && errno == ENOENT) {
        if (sessions >= MAX_SESSIONS) {
            return refuse_for_limit(exchange->arena, "sessions that have written", MAX_SESSIONS);
        }
        entry->file = create_file(name);
        sessions++;
    }
    if (entry->file < 0) {
        return file_error(exchange->arena);
    }
    if (flock(entry->file, LOCK_EX) != 0) {
        const bson_t *failure = file_error(exchange->arena);
        ledger_close(entry);
        return failure;
    }
    read_entry(exchange->arena, entry, doc_int(exchange->request->envelope, "txnNumber"));
    return NULL;
}

const bson_t *ledger_note_begun(const exchange_t *exchange, const entry_t *entry, int64_t number)
{
    const head_t head = {number, 0};
    return pwrite(entry->file, &head, sizeof head, 0) == sizeof head ? NULL
                                                                     : file_error(exchange->arena);
}

/* A kill cannot cut short a write within one page. */
void ledger_note_reply(const entry_t *entry, int64_t number, const bson_t *reply)
{
    const head_t head = {number, reply->len};
    const struct iovec parts[] = {{(void *)&head, sizeof head},
                                  {(void *)bson_get_data(reply), reply->len}};
    if (sizeof head + reply->len <= PAGE_BYTES) {
        (void)!pwritev(entry->file, parts, COUNT_OF(parts), 0);
    } else if (pwritev(entry->file, &parts[1], 1, sizeof head) == reply->len) {
        (void)!pwritev(entry->file, parts, 1, 0);
    }
}

void ledger_close(const entry_t *entry)
{
    close(entry->file);
}

void ledger_forget(arena_t *arena, const session_id_t *session)
{
    sessions -= unlinkat(directory, session_id_text(arena, session), 0) == 0;
}

void ledger_sweep(void)
{
    const int file = open_folder();
    DIR *listing = file >= 0 ? fdopendir(file) : NULL;
    if (!listing) {
        return;
    }
    int64_t kept = 0;
    const time_t now = time(NULL);
    for (const struct dirent *found; (found = readdir(listing));) {
        struct stat status;
        if (fstatat(file, found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode)) {
            kept += status.st_mtime + IDLE_SECONDS > now || unlinkat(file, found->d_name, 0) != 0;
        }
    }
    closedir(listing);
    sessions = kept;
}

int64_t ledger_count(void)
{
    return sessions;
}
