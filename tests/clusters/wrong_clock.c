/* Preloaded, it moves the time of day by CLOCK_ERROR seconds. libfaketime breaks Python's timed waits. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int failed = syscall(SYS_clock_gettime, clock, now);
    const char *error = getenv("CLOCK_ERROR");
    if (clock == CLOCK_REALTIME && error) now->tv_sec += atol(error);
    return failed;
}

time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy) *copy = now.tv_sec;
    return now.tv_sec;
}
