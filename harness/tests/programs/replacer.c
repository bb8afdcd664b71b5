// Replaces `f` by way of `t`. Its first argument says how it writes, and with a second it is careful of errors.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096
#define IS(name) (strcmp(argv[1], name) == 0)
#define MUST(call) ({ long result; while ((result = (long)(call)) < 0) if (errno != EINTR) exit(1); result; })

static char *map(int fd) { return (char *)MUST(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)); }

static char *sparse(int fd) { return MUST(ftruncate(fd, PAGE)), map(fd); }

int main(int argc, char **argv) {
    static char data[3 * PAGE];
    int careful = argc > 2, fd = MUST(open("t", O_CREAT | O_RDWR, 0644));
    memset(data, 'n', sizeof data);
    if (IS("scanned")) {
        if (careful) MUST(fallocate(fd, 0, 0, PAGE));
        volatile char *log = sparse(fd), *index = sparse(MUST(open("index", O_CREAT | O_RDWR, 0644)));
        index[0] = log[0] + 1;
        MUST(msync((char *)index, PAGE, MS_SYNC));
        log[0] = 'n';
        return rename("t", "f") != 0;
    }
    if (IS("truncated")) MUST(ftruncate(fd, 8 * PAGE));
    if (IS("unmapped")) munmap(map(fd), PAGE);
    if (MUST(write(fd, data, sizeof data)) < sizeof data) return 1;
    if (IS("truncated")) MUST(ftruncate(fd, sizeof data));
    if (IS("reread")) close(MUST(open("t", O_RDONLY)));
    if (IS("reopened")) MUST(open("t", O_WRONLY));
    if (IS("header") || IS("header-then-sync")) MUST(pwritev2(fd, &(struct iovec){"h", 1}, 1, 0, RWF_DSYNC));
    if (IS("header-then-sync") && fsync(fd) && (careful || errno != ENOSPC || fsync(fd))) return 1;
    if (IS("stored-again")) {
        MUST(fsync(fd));
        volatile char *page = map(fd);
        page[0] = 'h';
        if (msync((char *)page, PAGE, MS_SYNC)) {
            if (careful) page[0] = 'h';
            MUST(msync((char *)page, PAGE, MS_SYNC));
        }
    }
    if (close(fd) && careful) return 1;
    return rename("t", "f") || fsync(MUST(open(".", O_RDONLY)));
}
