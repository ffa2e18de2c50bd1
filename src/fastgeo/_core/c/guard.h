/* Keeps a truncated index file from killing the process.
 *
 * Reading a mapped page past the end of its file raises SIGBUS. For our own maps, the handler
 * puts zeros in their place and lets the read go on; the caller then finds its stamp gone.
 * Every other fault goes to whichever handler was there before.
 *
 * Callers hold the GIL. The handler may run at any time, so entries are reused, never freed. */
#include <stddef.h>

typedef struct fg_guard {
    char *volatile start;
    volatile size_t length;
    struct fg_guard *next;
} fg_guard;

#ifdef _WIN32
/* Windows refuses to truncate a mapped file. */
static fg_guard unused_guard;
static fg_guard *fg_guard_map(const void *start, size_t length) { return &unused_guard; }
#else
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static fg_guard *volatile guards;
static struct sigaction earlier_action;
static volatile sig_atomic_t rescues;

/* A handler installed after ours, such as Python's faulthandler, hands a fault back by raising
 * the signal again, without its address. Touching each map's end shows whether it was ours. */
static int rescue_by_touching(void) {
    sig_atomic_t before = rescues;
    for (fg_guard *guard = guards; guard; guard = guard->next) {
        volatile char *start = guard->start;
        if (start) (void)start[guard->length - 1];
    }
    return rescues != before;
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    if (info->si_code <= 0 && info->si_pid == getpid() && rescue_by_touching()) return;
    for (fg_guard *guard = guards; guard; guard = guard->next) {
        char *start = guard->start;
        size_t length = guard->length;
        if (info->si_code > 0 && start && (size_t)((char *)info->si_addr - start) < length && start == guard->start &&
            mmap(start, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) != MAP_FAILED) {
            rescues++;
            errno = saved_errno;
            return;
        }
    }
    if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, info, context);
    } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
        earlier_action.sa_handler(number);
    } else {
        sigaction(SIGBUS, &earlier_action, NULL);
        raise(SIGBUS);
    }
}

/* NULL if out of memory. Clearing `start` gives the entry back. */
static fg_guard *fg_guard_map(const void *start, size_t length) {
    fg_guard *guard = guards;
    while (guard && guard->start) guard = guard->next;
    if (!guard) {
        if (!(guard = calloc(1, sizeof *guard))) return NULL;
        if (!guards) {
            struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
            sigaction(SIGBUS, &action, &earlier_action);
        }
        guard->next = guards;
        __atomic_store_n(&guards, guard, __ATOMIC_RELEASE);
    }
    guard->length = length;
    __atomic_store_n(&guard->start, (char *)start, __ATOMIC_RELEASE);
    return guard;
}
#endif
