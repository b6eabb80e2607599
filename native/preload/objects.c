/* The executable and the libraries that are loaded.
 *
 * dlsym is no help while an object is still being loaded: it would disturb the program's dlerror,
 * and needs a handle, which would keep the object from being unloaded.
 */
#include "preload.h"

#include <execinfo.h>
#include <sys/mman.h>

static const ElfW(Phdr) * segment_at(const Object *object, uintptr_t address) {
    for (size_t index = 0; index < object->header_count; index++) {
        const ElfW(Phdr) *header = &object->headers[index];
        if (header->p_type == PT_LOAD && address - object->base - header->p_vaddr < header->p_memsz)
            return header;
    }
    return NULL;
}

static const ElfW(Phdr) * header_of_type(const Object *object, ElfW(Word) type) {
    for (size_t index = 0; index < object->header_count; index++)
        if (object->headers[index].p_type == type) return &object->headers[index];
    return NULL;
}

typedef struct {
    const void *address;
    Object *found;
} Search;

static int holds_address(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Search *search = data;
    *search->found = (Object){info->dlpi_addr, info->dlpi_name, info->dlpi_phdr, info->dlpi_phnum};
    return segment_at(search->found, (uintptr_t)search->address) != NULL;
}

bool object_at(const void *address, Object *object) {
    return dl_iterate_phdr(holds_address, &(Search){address, object});
}

static const void *dynamic_table(const Object *object, ElfW(Sxword) tag) {
    const ElfW(Phdr) *header = header_of_type(object, PT_DYNAMIC);
    if (!header) return NULL;
    for (const ElfW(Dyn) *entry = (void *)(object->base + header->p_vaddr); entry->d_tag; entry++) {
        /* The loader has made most of these addresses absolute, but not on every processor. */
        uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag == tag)
            return (void *)(address < object->base ? object->base + address : address);
    }
    return NULL;
}

static bool is_defined_function(const ElfW(Sym) * symbol) {
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

void *exported_function(const Object *object, const char *name) {
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const uint32_t *gnu = dynamic_table(object, DT_GNU_HASH),
                   *plain = dynamic_table(object, DT_HASH);
    if (!symbols || !names) return NULL;
    uint32_t first = 0, end = plain ? plain[1] : 0;
    if (gnu && gnu[0]) {
        /* Only one bucket's chain can hold the name. The lowest bit of a hash ends a chain. */
        uint32_t hash = 5381;
        for (const char *letter = name; *letter; letter++) hash = hash * 33 + (uint8_t)*letter;
        const uint32_t *buckets = gnu + 4 + gnu[2] * (sizeof(ElfW(Addr)) / 4);
        first = end = buckets[hash % gnu[0]];
        if (!first || first < gnu[1]) return NULL;
        while (!(buckets[gnu[0] + end++ - gnu[1]] & 1)) continue;
    }
    for (uint32_t index = first; index < end; index++) {
        const ElfW(Sym) *symbol = &symbols[index];
        if (is_defined_function(symbol) && !strcmp(names + symbol->st_name, name))
            return (void *)(object->base + symbol->st_value);
    }
    return NULL;
}

static bool lies_within(uint64_t offset, uint64_t size, size_t file_size) {
    return offset <= file_size && size <= file_size - offset;
}

static uintptr_t value_in_symbol_table(const char *file, size_t size, const Object *executable,
                                       const char *name) {
    const ElfW(Ehdr) *header = (const void *)file;
    size_t headers_size = executable->header_count * sizeof(ElfW(Phdr));
    /* Where a program was started by naming the loader, the file is the loader's. */
    if (!lies_within(header->e_phoff, headers_size, size) ||
        memcmp(file + header->e_phoff, executable->headers, headers_size) ||
        !lies_within(header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)), size))
        return 0;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (size_t index = 0; index < header->e_shnum; index++) {
        const ElfW(Shdr) *table = &sections[index];
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum) continue;
        const ElfW(Shdr) *strings = &sections[table->sh_link];
        if (!lies_within(table->sh_offset, table->sh_size, size) ||
            !lies_within(strings->sh_offset, strings->sh_size, size))
            return 0;
        const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
        size_t length = strlen(name) + 1;
        for (size_t number = 0; number < table->sh_size / sizeof *symbols; number++) {
            const ElfW(Sym) *symbol = &symbols[number];
            /* The function only returns an address. Its size spares reading most of the names. */
            if (symbol->st_size <= 64 && is_defined_function(symbol) &&
                lies_within(symbol->st_name, length, strings->sh_size) &&
                !memcmp(file + strings->sh_offset + symbol->st_name, name, length))
                return symbol->st_value;
        }
    }
    return 0;
}

void *function_in_executable(const Object *executable, const char *name) {
    int descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    off_t size = lseek(descriptor, 0, SEEK_END);
    /* Even the smallest build of the runtime is larger than this. */
    void *file = size < 1 << 20 ? MAP_FAILED
                                : mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED) return NULL;
    uintptr_t value = value_in_symbol_table(file, (size_t)size, executable, name);
    munmap(file, (size_t)size);
    return value ? (void *)(executable->base + value) : NULL;
}

bool overwrite(const Object *object, void **place, void *value) {
    const ElfW(Phdr) *segment = segment_at(object, (uintptr_t)place);
    if (!segment || !(segment->p_flags & PF_W)) return false;
    uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)place & -page_size;
    /* After relocating, the loader has protected each page that lies wholly before this end. */
    const ElfW(Phdr) *relro = header_of_type(object, PT_GNU_RELRO);
    uintptr_t start = relro ? object->base + relro->p_vaddr : 0;
    bool is_protected =
        relro && page >= (start & -page_size) && page < ((start + relro->p_memsz) & -page_size);
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE)) return false;
    *place = value;
    if (is_protected) mprotect((void *)page, page_size, PROT_READ);
    return true;
}

void add_path_of(Text *text, const Object *object) {
    char path[PATH_MAX] = {0};
    if (*object->path) add_absolute_path(text, object->path);
    else if (readlink("/proc/self/exe", path, sizeof path - 1) > 0) add_format(text, "%s", path);
}

static void add_caller(Text *facts, const Object *object) {
    Text path = {0};
    add_path_of(&path, object);
    const char *name = basename(text_of(&path));
    bool is_listed = false;
    for (Line line = {0}; next_line(facts, "caller", &line);)
        is_listed |= !strcmp(line.field[1], name);
    if (!is_listed) ADD_LINE(facts, "caller", name);
    clear(&path);
}

void add_callers(Text *facts, const Runtime *runtime) {
    void *frames[128];
    int count = backtrace(frames, COUNT_OF(frames));
    Object ours, theirs, caller;
    if (!object_at(&run, &ours) || !object_at(runtime->table, &theirs)) return;
    for (int index = 0; index < count; index++) {
        if (object_at(frames[index], &caller) && caller.headers != ours.headers &&
            (caller.headers != theirs.headers || !*caller.path))
            add_caller(facts, &caller);
    }
    add_caller(facts, &(Object){.path = ""});
}

static int add_if_provider(struct dl_phdr_info *info, size_t size, void *facts) {
    (void)size;
    static const char prefix[] = "libonnxruntime_providers_";
    const char *name = basename(info->dlpi_name);
    if (!strncmp(name, prefix, strlen(prefix)))
        ADD_LINE(facts, "provider_library", name + strlen(prefix));
    return 0;
}

void add_provider_libraries(Text *facts) { dl_iterate_phdr(add_if_provider, facts); }

typedef struct {
    Text *text;
    const char *name;
} Needed;

static int add_if_needed(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    const Needed *needed = data;
    if (strcmp(basename(info->dlpi_name), needed->name)) return 0;
    ADD_LINE(needed->text, "needed", needed->name, info->dlpi_name);
    return 1;
}

void add_needed_libraries(Text *text, const Object *object) {
    const ElfW(Phdr) *header = header_of_type(object, PT_DYNAMIC);
    const char *names = dynamic_table(object, DT_STRTAB);
    if (!header || !names) return;
    for (const ElfW(Dyn) *entry = (void *)(object->base + header->p_vaddr); entry->d_tag; entry++)
        if (entry->d_tag == DT_NEEDED)
            dl_iterate_phdr(add_if_needed, &(Needed){text, names + entry->d_un.d_val});
}
