#include "preload/plugin_file.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#if __ELF_NATIVE_CLASS == 64
#define NATIVE_CLASS ELFCLASS64
#define RELOCATED_SYMBOL ELF64_R_SYM
#else
#define NATIVE_CLASS ELFCLASS32
#define RELOCATED_SYMBOL ELF32_R_SYM
#endif

/* Every version of the driver contains this message, and a plugin that only calls the driver has no
 * reason to. */
static const char DRIVERS_OWN_TEXT[] = "Cannot advance a completed or failed cursor.";
/* libappshard has that message too, and this one beside it. */
static const char OUR_OWN_TEXT[] = "appshard_layouts";

/* A part of the mapped file. Whatever would lie outside its parent is empty. */
typedef struct {
    const char *start;
    size_t size;
} bytes_t;

static bytes_t bytes_at(bytes_t parent, size_t offset, size_t size)
{
    if (offset > parent.size || size > parent.size - offset) {
        return (bytes_t){parent.start, 0};
    }
    return (bytes_t){parent.start + offset, size};
}

/* Copies one entry of a table. Past the table's end it gives zeros, and returns false. */
static bool read_entry(bytes_t table, size_t index, void *entry, size_t size)
{
    const bytes_t bytes = bytes_at(table, index * size, size);
    memset(entry, 0, size);
    memcpy(entry, bytes.start, bytes.size);
    return bytes.size > 0;
}

static bool string_starts_with(bytes_t strings, size_t offset, const char *prefix)
{
    const bytes_t start = bytes_at(strings, offset, strlen(prefix));
    return start.size > 0 && memcmp(start.start, prefix, start.size) == 0;
}

static bool holds_text(bytes_t bytes, const char *text)
{
    return memmem(bytes.start, bytes.size, text, strlen(text)) != NULL;
}

typedef struct {
    bytes_t file;
    bytes_t headers; /* The table of section headers. */
} elf_t;

typedef struct {
    ElfW(Shdr) header;
    bytes_t bytes;
} section_t;

static section_t section_at(const elf_t *elf, size_t index)
{
    section_t section;
    (void)read_entry(elf->headers, index, &section.header, sizeof section.header);
    section.bytes = bytes_at(elf->file, section.header.sh_offset, section.header.sh_size);
    return section;
}

/* Whether the loader resolves some mongoc_ symbol for the plugin. It resolves none for a bundled
 * driver that is linked with -Bsymbolic, or whose symbols are hidden. */
static bool relocates_driver_call(const elf_t *elf, const section_t *relocations)
{
    const section_t symbols = section_at(elf, relocations->header.sh_link);
    const bytes_t names = section_at(elf, symbols.header.sh_link).bytes;
    const size_t size =
        relocations->header.sh_type == SHT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
    ElfW(Rela) relocation;
    for (size_t i = 0; read_entry(relocations->bytes, i, &relocation, size); i++) {
        ElfW(Sym) symbol;
        (void)read_entry(symbols.bytes, RELOCATED_SYMBOL(relocation.r_info), &symbol,
                         sizeof symbol);
        if (string_starts_with(names, symbol.st_name, "mongoc_")) {
            return true;
        }
    }
    return false;
}

/* The prefix also fits libmongocxx, which stands on the driver. */
static bool needs_driver_library(const elf_t *elf, const section_t *dynamic)
{
    const bytes_t names = section_at(elf, dynamic->header.sh_link).bytes;
    ElfW(Dyn) entry;
    for (size_t i = 0; read_entry(dynamic->bytes, i, &entry, sizeof entry); i++) {
        if (entry.d_tag == DT_NEEDED && string_starts_with(names, entry.d_un.d_val, "libmongoc") &&
            !string_starts_with(names, entry.d_un.d_val, "libmongocrypt")) {
            return true;
        }
    }
    return false;
}

static plugin_traits_t traits_of(bytes_t file)
{
    plugin_traits_t traits = {0};
    ElfW(Ehdr) header;
    (void)read_entry(file, 0, &header, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != NATIVE_CLASS) {
        return traits;
    }
    const elf_t elf = {file, bytes_at(file, header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr)))};
    const bytes_t section_names = section_at(&elf, header.e_shstrndx).bytes;
    for (size_t i = 0; i < header.e_shnum; i++) {
        const section_t section = section_at(&elf, i);
        if (section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) {
            traits.binds_driver |= relocates_driver_call(&elf, &section);
        } else if (section.header.sh_type == SHT_DYNAMIC) {
            traits.binds_driver |= needs_driver_library(&elf, &section);
        } else if (string_starts_with(section_names, section.header.sh_name, ".rodata")) {
            traits.bundles_driver |= holds_text(section.bytes, DRIVERS_OWN_TEXT) &&
                                     !holds_text(section.bytes, OUR_OWN_TEXT);
        }
    }
    return traits;
}

plugin_traits_t plugin_file_traits(const char *path)
{
    plugin_traits_t traits = {0};
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return traits;
    }
    struct stat info;
    const size_t size = fstat(file, &info) == 0 ? (size_t)info.st_size : 0;
    void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (mapped != MAP_FAILED) {
        traits = traits_of((bytes_t){mapped, size});
        munmap(mapped, size);
    }
    return traits;
}
