/* A preloaded library that asks for a newer glibc than a process has would keep it from starting.
 * These functions got new versions between 2.32 and 2.34, and a wheel must serve 2.28. */
#include <signal.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

/* A sanitizer has its own of these functions, and must see their calls. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define OLDEST_VERSION_OF(name) __asm__(".symver " #name ", " #name "@" FIRST_GLIBC)
OLDEST_VERSION_OF(pthread_create);
OLDEST_VERSION_OF(pthread_detach);
OLDEST_VERSION_OF(pthread_join);
OLDEST_VERSION_OF(pthread_mutex_timedlock);
OLDEST_VERSION_OF(pthread_sigmask);
#endif

/* On both processors, glibc's `struct stat` is the kernel's. */
#define stat(path, result) syscall(SYS_newfstatat, AT_FDCWD, path, result, 0)
#define fstat(descriptor, result) syscall(SYS_fstat, descriptor, result)
