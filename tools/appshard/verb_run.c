#include "appshard/cli.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

/* The preload library lies beside the library that this command runs with. */
static bool find_preload_library(char path[PATH_MAX])
{
    Dl_info library;
    if (!dladdr(appshard_version(), &library) || !strrchr(library.dli_fname, '/')) {
        return false;
    }
    char *beside = bson_strdup_printf("%.*s/libappshard-mongoc.so.1",
                                      (int)(strrchr(library.dli_fname, '/') - library.dli_fname),
                                      library.dli_fname);
    const bool found = realpath(beside, path) != NULL;
    bson_free(beside);
    return found;
}

/* The file that execvp() would start, for bson_free(). */
static char *find_program(const char *name)
{
    const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
    while (folders) {
        const int length = (int)strcspn(folders, ":");
        char *path = bson_strdup_printf("%.*s%s%s", length, folders, length ? "/" : "", name);
        if (access(path, X_OK) == 0) {
            return path;
        }
        bson_free(path);
        folders = folders[length] ? folders + length + 1 : NULL;
    }
    return bson_strdup(name);
}

static bool is_linked_statically(FILE *file)
{
    ElfW(Ehdr) header;
    if (fread(&header, sizeof header, 1, file) != 1 ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        fseek(file, (long)header.e_phoff, SEEK_SET) != 0) {
        return false;
    }
    ElfW(Phdr) segment;
    for (unsigned i = 0; i < header.e_phnum && fread(&segment, sizeof segment, 1, file) == 1; i++) {
        if (segment.p_type == PT_INTERP) {
            return false;
        }
    }
    return true;
}

/* Why the loader would start the program without the library and say nothing; or NULL. */
static const char *why_loader_ignores(const char *name)
{
    char *path = find_program(name);
    FILE *file = fopen(path, "rbe");
    struct stat facts;
    const char *reason = file && is_linked_statically(file) ? "is linked statically" : NULL;
    if (stat(path, &facts) == 0 && (((facts.st_mode & S_ISUID) && facts.st_uid != getuid()) ||
                                    ((facts.st_mode & S_ISGID) && facts.st_gid != getgid()))) {
        reason = "changes its user or group as it starts";
    }
    if (file) {
        fclose(file);
    }
    bson_free(path);
    return reason;
}

static exit_code_t run(cli_t *cli)
{
    const exit_code_t code = cli_load(cli);
    if (code != EXIT_OK) {
        return code;
    }
    char config[PATH_MAX];
    char library[PATH_MAX];
    if (!realpath(appshard_get_path(cli->shard), config)) {
        return cli_fail(cli, EXIT_CONFIG, "the program could not open %s again; give a file",
                        appshard_get_path(cli->shard));
    }
    if (!find_preload_library(library) || strpbrk(library, " :")) {
        return cli_fail(cli, EXIT_REFUSED,
                        "libappshard-mongoc.so must lie beside libappshard.so, in a path without "
                        "spaces and colons; install it again");
    }
    const char *reason = why_loader_ignores(cli->arguments[0]);
    if (reason) {
        return cli_fail(cli, EXIT_REFUSED,
                        "%s %s, so it would write around the library; link it with "
                        "-lappshard-mongoc ahead of the shared driver",
                        cli->arguments[0], reason);
    }
    const char *others = getenv("LD_PRELOAD");
    char *preload = bson_strdup_printf("%s%s%s", others ? others : "", others ? ":" : "", library);
    if (setenv("APPSHARD_CONFIG", config, 1) == 0 && setenv("LD_PRELOAD", preload, 1) == 0) {
        execvp(cli->arguments[0], cli->arguments);
    }
    const int cause = errno;
    bson_free(preload);
    return cli_fail(cli, EXIT_USAGE, "cannot start %s: %s", cli->arguments[0], strerror(cause));
}

const verb_t VERB_RUN = {
    "run",
    "-- PROGRAM [ARGUMENT...]",
    "start a libmongoc program, unchanged, with its collections split",
    "Checks shard.ini, and starts the program with APPSHARD_CONFIG and LD_PRELOAD set. The "
    "program\n"
    "keeps its own connection, and its exit code is the command's.\n\n"
    "Example:\n  appshard --config /etc/clicks/shard.ini run -- rsyslogd -n\n",
    0,
    1,
    INT_MAX,
    run,
};
