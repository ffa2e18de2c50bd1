#ifdef _WIN32
#include <windows.h>

static inline double fg_coarse_seconds(void) { return GetTickCount64() / 1e3; }
#else
#include <time.h>

/* Read on every lookup of a reloading index; the coarse clock takes a fifth of the time. */
static inline double fg_coarse_seconds(void) {
    struct timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return now.tv_sec + now.tv_nsec * 1e-9;
}
#endif
