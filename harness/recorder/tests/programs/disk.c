/* What a program can notice of the disk and the system that it runs on. */
#include "common.h"
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/time.h>

static char block[16384] __attribute__((aligned(4096)));

static void handle(int signal) { (void)signal; }

static void every_ms(int action_is_ignore) {
    struct sigaction action = {.sa_handler = action_is_ignore ? SIG_IGN : handle};
    OK(sigaction(SIGALRM, &action, NULL));
    OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
}

static long now_ms(void) {
    struct timespec now;
    OK(clock_gettime(CLOCK_MONOTONIC, &now));
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *sync_file(void *fd) {
    put((long)fd, "a");
    OK(fsync((long)fd));
    return NULL;
}

int main(int argc, char **argv) {
    memset(block, 'x', sizeof block);
    CASE("relock") {
        for (int round = 0; round < 4000; round++) {
            int fd = create("lock");
            OK(flock(fd, LOCK_EX | LOCK_NB));
            OK(write(fd, block, sizeof block));
            OK(close(fd));
        }
    }
    CASE("zero-range") {
        int fd = create("f");
        put(fd, "abcdefgh");
        OK(fallocate(fd, FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE, 1, 2));
        OK(fallocate(fd, FALLOC_FL_ZERO_RANGE, 6, 4));
        FAILS(EBADF, fallocate(OK(open("f", O_RDONLY)), FALLOC_FL_ZERO_RANGE, 0, 1));
        FAILS(EOPNOTSUPP, fallocate(fd, FALLOC_FL_INSERT_RANGE, 0, 4096));
    }
    CASE("direct") {
        int fd = OK(open("f", O_CREAT | O_RDWR | O_DIRECT, 0644)), later = create("g");
        OK(fcntl(later, F_SETFL, O_DIRECT));
        fprintf(stderr, "%zd ", write(fd, block, 3 * 4096));
        fprintf(stderr, "%zd ", write(later, block, 3 * 512));
        fprintf(stderr, "%zd", write(fd, block, 4096));
        OK(pwrite(fd, block + 1, 3, 1));
        OK(pread(later, block + 1, 3, 1));
    }
    CASE("remove") {
        int fd = create("f");
        OK(write(fd, block, 3 * 4096));
        char *memory = (char *)OK(mmap(NULL, 2 * 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 4096));
        memory[4096] = 'y';
        OK(madvise(memory + 4096, 1, MADV_REMOVE));
    }
    CASE("ignored") {
        struct epoll_event event;
        int poller = OK(epoll_create1(0)), ends[2];
        every_ms(1);
        long before = now_ms();
        TRUE(epoll_wait(poller, &event, 1, 50) == 0 && now_ms() - before >= 49);
        sigset_t none;
        sigemptyset(&none);
        FAILS(EAGAIN, sigtimedwait(&none, NULL, &(struct timespec){0, 20000000}));
        OK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
        OK(pipe(ends));
        OK(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN}));
        for (int child = 1; child <= 2; child++) {
            if (OK(fork()) > 0) continue;
            usleep(child * 30000);
            if (child == 2) put(ends[1], "!");
            _exit(0);
        }
        TRUE(epoll_wait(poller, &event, 1, -1) == 1);
        every_ms(0);
        FAILS(EINTR, epoll_wait(OK(epoll_create1(0)), &event, 1, -1));
    }
    CASE("continued") {
        // With no stop before it `SIGCONT` interrupts nothing, and after one it does.
        for (int stops = 0; stops <= 1; stops++) {
            struct epoll_event event;
            int poller = OK(epoll_create1(0)), parent = getpid(), child = OK(fork());
            while (child == 0) {
                usleep(10000);
                if (stops) kill(parent, SIGSTOP), usleep(10000);
                kill(parent, SIGCONT);
            }
            if (stops) FAILS(EINTR, epoll_wait(poller, &event, 1, -1));
            else TRUE(epoll_wait(poller, &event, 1, 100) == 0);
            if (!stops) OK(kill(child, SIGKILL));
        }
    }
    CASE("slow-sync") {
        int fd = create("f");
        pthread_t syncer;
        TRUE(pthread_create(&syncer, NULL, sync_file, (void *)(long)fd) == 0);
        while (pthread_tryjoin_np(syncer, NULL) != 0) {
            put(fd, "b");
            usleep(1000);
        }
    }
    CASE("ring") { FAILS(ENOSYS, syscall(425 /* io_uring_setup */, 1, block)); }
    CASE("attribute") { OK(syscall(SYS_setxattr, argv[2], "user.lock", "1", 1, 1 /* XATTR_CREATE */)); }
    return 0;
}
