// Meets one injected failure, and prints each result: a count, or an errno made negative.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define IS(name) (strcmp(argv[1], name) == 0)

static sigjmp_buf before_store;
static char *volatile faulted;

static void say(long result) { fprintf(stderr, "%ld ", result < 0 ? -(long)errno : result); }

static void on_bus(int signal, siginfo_t *info, void *context) {
    faulted = info->si_code == BUS_ADRERR ? info->si_addr : NULL;
    siglongjmp(before_store, 1);
}

// Says 0, or the page of the address that the handler was given.
static void store(volatile char *map, int page) {
    struct sigaction action = {.sa_sigaction = on_bus, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
    if (sigsetjmp(before_store, 1)) return say((faulted - map) / PAGE);
    map[page * PAGE + 9] = 'x';
    say(0);
}

int main(int argc, char **argv) {
    if (IS("flushes")) return sync(), say(syncfs(open(".", O_RDONLY))), 0;
    int fd = open("f", O_CREAT | O_RDWR | (IS("synced") || IS("dated") ? O_DSYNC : 0), 0644);
    char buffer[16];
    if (IS("synced")) {
        say(write(fd, "abcd", 4)), say(lseek(fd, 0, SEEK_CUR)), say(lseek(fd, 0, SEEK_END));
        return 0;
    }
    if (IS("dated") || IS("dated-close")) {
        struct stat real;
        write(fd, "abcd", 4), close(fd), stat("f", &real);
        return say(real.st_mtim.tv_sec * 1000000000 + real.st_mtim.tv_nsec), 0;
    }
    if (IS("direct")) {
        static char block[PAGE] __attribute__((aligned(PAGE)));
        write(fd, block, PAGE), say(read(open("f", O_RDONLY | O_DIRECT), block, PAGE));
        return 0;
    }
    if (IS("owed")) {
        int synced = open("f", O_WRONLY | O_DSYNC);
        write(fd, "abcd", 4), say(close(fd)), say(write(synced, "e", 1)), say(write(synced, "e", 1));
        return 0;
    }
    if (IS("reads")) {
        struct iovec vectors[] = {{buffer, 3}, {buffer + 3, 5}};
        write(fd, "abcdefgh", 8);
        say(pread(fd, buffer, 16, 0)), say(preadv(fd, vectors, 2, 0)), say(vectors[1].iov_len), say(read(fd, buffer, 1));
        return 0;
    }
    if (IS("closes")) {
        write(fd, "abcd", 4), fsync(fd), pwrite(fd, "WXYZ", 4, 2);
        int second = dup(fd), third = dup(fd);
        say(close(fd)), say(close(fd)), say(close(second)), say(fsync(third)), say(close(third));
        return 0;
    }
    write(fd, "a", 1), ftruncate(fd, 5 * PAGE);
    if (IS("holes")) fallocate(fd, FALLOC_FL_KEEP_SIZE, PAGE, PAGE);
    int flags = MAP_SHARED | (IS("populated") ? MAP_POPULATE : 0);
    char *map = mmap(NULL, (IS("moved") ? 2 : 5) * PAGE, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (IS("holes")) {
        pwrite(fd, "e", 1, 4 * PAGE);
        for (int page = 0; page < 5; page++) store(map, page), fdatasync(fd);
        say(pwrite(fd, "f", 1, 5 * PAGE));
    } else if (IS("populated")) {
        store(map, 1);
    } else if (IS("removed")) {
        pwrite(fd, "b", 1, PAGE), say(madvise(map + PAGE, PAGE, MADV_REMOVE)), store(map, 1);
    } else if (IS("moved")) {
        map = mremap(map, 2 * PAGE, 5 * PAGE, MREMAP_MAYMOVE);
        for (int page = 0; page < 3; page++) store(map, page);
    } else if (IS("inherited")) {
        // The child's copy of the mapping is still guarded where its parent has since written.
        int go[2];
        pipe(go);
        if (fork() == 0) return read(go[0], buffer, 1), map[PAGE] = 'x', store(map, 1), store(map, 2), 0;
        pwrite(fd, "b", 1, PAGE), write(go[1], "", 1), wait(NULL);
    } else if (IS("wild")) {
        mprotect(map, PAGE, PROT_READ), map[0] = 'x';
    } else {
        sigset_t all;
        sigfillset(&all);
        if (IS("blocked")) sigprocmask(SIG_BLOCK, &all, NULL);
        map[PAGE] = 'x', say(0);
    }
    return 0;
}
