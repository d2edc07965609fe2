/* appshard run: starts a program with the preload library, once it is sure that the dynamic loader
 * will honour LD_PRELOAD for it. */
#include "appshard/cli.h"

#include "terminal/connect.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

/* The preload library lies beside the libappshard.so that this command runs with. That file is
 * found by the address of the version string, which is static data within it. */
static bool find_preload_library(char path[PATH_MAX])
{
    Dl_info library;
    if (!dladdr(appshard_version(), &library)) {
        return false;
    }
    const char *slash = strrchr(library.dli_fname, '/');
    if (!slash) {
        return false;
    }
    char *beside = bson_strdup_printf("%.*s/libappshard-mongoc.so.1",
                                      (int)(slash - library.dli_fname), library.dli_fname);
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

/* Whether the file is an ELF program that names no dynamic loader. A script is not. */
static bool is_static_elf(FILE *file)
{
    ElfW(Ehdr) header;
    if (fread(&header, sizeof header, 1, file) != 1) {
        return false;
    }
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        return false;
    }
    if (fseek(file, (long)header.e_phoff, SEEK_SET) != 0) {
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

static bool is_linked_statically(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return false;
    }
    const bool is_static = is_static_elf(file);
    fclose(file);
    return is_static;
}

static bool changes_user_or_group(const char *path)
{
    struct stat file_info;
    if (stat(path, &file_info) != 0) {
        return false;
    }
    return ((file_info.st_mode & S_ISUID) && file_info.st_uid != getuid()) ||
           ((file_info.st_mode & S_ISGID) && file_info.st_gid != getgid());
}

/* Some programs start without what LD_PRELOAD names, and nothing says so. Returns why this one
 * would, or NULL. */
static const char *why_preload_is_ignored(const char *name)
{
    char *path = find_program(name);
    const char *reason = NULL;
    if (changes_user_or_group(path)) {
        reason = "changes its user or group as it starts";
    } else if (is_linked_statically(path)) {
        reason = "is linked statically";
    }
    bson_free(path);
    return reason;
}

/* Replaces this process with the program, so it returns only on failure, with errno set. */
static void exec_with_environment(char *const *arguments, const char *config, const char *preload)
{
    if (setenv("APPSHARD_CONFIG", config, 1) != 0) {
        return;
    }
    if (setenv("LD_PRELOAD", preload, 1) != 0) {
        return;
    }
    /* The driver keeps its counters in a shared-memory file that is named by the process id. After
     * an exec, the next program would find that file and warn. So the program runs without those
     * counters, and this process removes its own file. */
    if (setenv("MONGOC_DISABLE_SHM", "1", 1) != 0) {
        return;
    }
    remove_driver_counters();
    execvp(arguments[0], arguments);
}

static exit_code_t run_program(cli_t *cli)
{
    const exit_code_t code = cli_load(cli);
    if (code != EXIT_OK) {
        return code;
    }
    char config[PATH_MAX];
    char library[PATH_MAX];
    if (!realpath(appshard_get_path(cli->router), config)) {
        return cli_fail(cli, EXIT_CONFIG, "the program could not open %s again; give a file",
                        appshard_get_path(cli->router));
    }
    /* LD_PRELOAD separates its paths by spaces and colons, and has no way to escape them. */
    if (!find_preload_library(library) || strpbrk(library, " :")) {
        return cli_fail(cli, EXIT_REFUSED,
                        "libappshard-mongoc.so must lie beside libappshard.so, in a path without "
                        "spaces and colons; install it again");
    }
    const char *reason = why_preload_is_ignored(cli->arguments[0]);
    if (reason) {
        return cli_fail(cli, EXIT_REFUSED,
                        "%s %s, so it would write around the library; link it with "
                        "-lappshard-mongoc ahead of the shared driver",
                        cli->arguments[0], reason);
    }
    const char *others = getenv("LD_PRELOAD");
    char *preload = bson_strdup_printf("%s%s%s", others ? others : "", others ? ":" : "", library);
    exec_with_environment(cli->arguments, config, preload);
    const int cause = errno;
    bson_free(preload);
    return cli_fail(cli, EXIT_USAGE, "cannot start %s: %s", cli->arguments[0], strerror(cause));
}

const verb_t VERB_RUN = {
    .name = "run",
    .arguments = "-- PROGRAM [ARGUMENT...]",
    .summary = "start a libmongoc program, unchanged, with its collections split",
    .help = "Checks shard.ini, and starts the program with APPSHARD_CONFIG and LD_PRELOAD set. The "
            "program\n"
            "keeps its own connection, and its exit code is the command's.\n\n"
            "Example:\n  appshard --config /etc/clicks/shard.ini run -- rsyslogd -n\n",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = run_program,
};
