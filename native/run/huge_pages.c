/* An allocator that puts large tensors on transparent huge pages.
 *
 * A session that gives its memory back after each run spends much of the next one in page faults,
 * one for every 4 KiB. A huge page takes one fault for 2 MiB. During a run, freed blocks are used
 * again, as in an arena. When it ends, they go back to the system.
 */
#include "run.h"

#ifdef __linux__
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    SMALLEST_BLOCK = 256 << 10, /* ORT's default allocator serves anything smaller. */
    GRANULE = 64 << 10,         /* Blocks are multiples of this, which every page size divides. */
    OVERRUN = 64,               /* Some kernels read a few bytes past the end of a tensor. */
};

/* The start of ORT's OrtAllocator, as of the version below. `make abi` proves the layout. */
typedef struct Allocator {
    uint32_t version;
    void *(*allocate)(struct Allocator *, size_t);
    void (*release)(struct Allocator *, void *);
    const OrtMemoryInfo *(*info)(const struct Allocator *);
    void *(*reserve)(struct Allocator *, size_t); /* ORT allocates weights with this one. */
} Allocator;
enum { ALLOCATOR_VERSION = 18 };

typedef struct Block {
    char *start;
    size_t size;
    bool is_free;
    struct Block *next;
} Block;

/* The lock guards the two variables after it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Block *blocks; /* in the order of their addresses */
static size_t runs_under_way;

static Allocator *default_allocator(void) { return (Allocator *)ort.allocator; }

static size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

static void unmap_free_blocks(void) {
    Block **link = &blocks;
    while (*link) {
        Block *block = *link;
        if (block->is_free) {
            munmap(block->start, block->size);
            *link = block->next;
            free(block);
        } else {
            link = &block->next;
        }
    }
}

static void merge_free_neighbours(void) {
    Block *block = blocks;
    while (block && block->next) {
        Block *next = block->next;
        if (block->is_free && next->is_free && block->start + block->size == next->start) {
            block->size += next->size;
            block->next = next->next;
            free(next);
        } else {
            block = next;
        }
    }
}

static Block *smallest_free_block(size_t size) {
    Block *best = NULL;
    for (Block *block = blocks; block; block = block->next)
        if (block->is_free && block->size >= size && (!best || block->size < best->size))
            best = block;
    return best;
}

/* `size` is a multiple of HUGE_PAGE. The kernel uses huge pages only at aligned addresses, so this
 * maps one more than it needs, and cuts off both ends. */
static char *map_aligned(size_t size) {
    char *mapped =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    size_t before = round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    char *start = mapped + before;
    if (before > 0) munmap(mapped, before);
    munmap(start + size, HUGE_PAGE - before);
    madvise(start, size, MADV_HUGEPAGE); /* If it fails, ordinary pages do the job. */
    return start;
}

static Block *map_block(size_t size) {
    Block *block = malloc(sizeof *block);
    if (!block) return NULL;
    block->size = round_up(size, HUGE_PAGE);
    block->start = map_aligned(block->size);
    if (!block->start) {
        free(block);
        return NULL;
    }
    Block **link = &blocks;
    while (*link && (uintptr_t)(*link)->start < (uintptr_t)block->start) link = &(*link)->next;
    block->next = *link;
    *link = block;
    return block;
}

/* Make a free block of all that lies past the first `size` bytes. */
static void split(Block *block, size_t size) {
    if (block->size == size) return;
    Block *rest = malloc(sizeof *rest);
    if (!rest) return;
    *rest = (Block){block->start + size, block->size - size, .is_free = true, .next = block->next};
    block->size = size;
    block->next = rest;
}

/* The result is NULL outside a run, so that what a load keeps is not padded to huge pages. */
static void *take_block(size_t size) {
    if (runs_under_way == 0) return NULL;
    Block *block = smallest_free_block(size);
    if (!block) {
        unmap_free_blocks(); /* They are all too small, and would only add to the peak. */
        block = map_block(size);
    }
    if (!block) return NULL;
    block->is_free = false;
    split(block, size);
    return block->start;
}

/* The result is false if the memory is not one of the blocks. */
static bool return_block(void *memory) {
    Block *block = blocks;
    while (block && block->start != memory) block = block->next;
    if (!block) return false;
    block->is_free = true;
    if (runs_under_way > 0)
        merge_free_neighbours();
    else
        unmap_free_blocks();
    return true;
}

/* When memory runs out, the default allocator throws the C++ exception that ORT expects. It
 * passes through these functions, so they must not hold the lock when they call it. */
static void *reserve(Allocator *Py_UNUSED(self), size_t size) {
    return default_allocator()->allocate(default_allocator(), size);
}

static void *allocate(Allocator *self, size_t size) {
    void *memory = NULL;
    if (size >= SMALLEST_BLOCK && size < SIZE_MAX / 2) {
        pthread_mutex_lock(&lock);
        memory = take_block(round_up(size + OVERRUN, GRANULE));
        pthread_mutex_unlock(&lock);
    }
    return memory ? memory : reserve(self, size);
}

static void release(Allocator *Py_UNUSED(self), void *memory) {
    bool was_block = false;
    if ((uintptr_t)memory % GRANULE == 0) {
        pthread_mutex_lock(&lock);
        was_block = return_block(memory);
        pthread_mutex_unlock(&lock);
    }
    if (!was_block) default_allocator()->release(default_allocator(), memory);
}

static const OrtMemoryInfo *info(const Allocator *Py_UNUSED(self)) {
    return default_allocator()->info(default_allocator());
}

void huge_pages_begin_run(void) {
    pthread_mutex_lock(&lock);
    runs_under_way++;
    pthread_mutex_unlock(&lock);
}

void huge_pages_end_run(void) {
    pthread_mutex_lock(&lock);
    runs_under_way--;
    unmap_free_blocks();
    pthread_mutex_unlock(&lock);
}

/* The thread that forks holds the lock meanwhile, so the child finds the list whole. */
static void before_fork(void) { pthread_mutex_lock(&lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

static void after_fork_in_child(void) {
    runs_under_way = 0;
    pthread_mutex_unlock(&lock);
}

static void register_fork_handlers(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

OrtAllocator *huge_page_allocator(void) {
    static Allocator allocator = {ALLOCATOR_VERSION, allocate, release, info, reserve};
    /* With pthread_once, a wheel built on a recent system would need glibc 2.34. */
    static atomic_flag has_handlers = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_handlers)) register_fork_handlers();
    return (OrtAllocator *)&allocator;
}

#else /* Only Linux has transparent huge pages. */
OrtAllocator *huge_page_allocator(void) { return NULL; }
void huge_pages_begin_run(void) {}
void huge_pages_end_run(void) {}
#endif
