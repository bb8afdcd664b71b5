/* Shared by the recorder's test programs. Each holds several cases, and runs the one named by its first argument. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static inline long checked(long result, int good, const char *text) {
    if (!good) {
        fprintf(stderr, "%s gave %ld: %s\n", text, result, strerror(errno));
        _exit(1);
    }
    return result;
}

#define OK(call) ({ long result_ = (long)(call); checked(result_, result_ != -1, #call); })
#define FAILS(code, call) ({ long result_ = (long)(call); checked(result_, result_ == -1 && errno == (code), #call); })
#define TRUE(test) checked(0, (test), #test)
#define CASE(name) if (argc > 1 && strcmp(argv[1], name) == 0)

static inline int create(const char *path) { return OK(open(path, O_RDWR | O_CREAT, 0644)); }
static inline void put(int fd, const char *text) { OK(write(fd, text, strlen(text))); }
static inline void join(pid_t child) {
    int status;
    OK(waitpid(child, &status, 0));
    TRUE(status == 0);
}
