/* Each family of calls that changes a file or a name. */
#include "common.h"
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

static const struct iovec parts[] = {{"ab", 2}, {"cdef", 4}, {"gh", 2}};

static char *in_tmp(const char *name) {
    char *path;
    OK(asprintf(&path, "%s/%s", getenv("TMPDIR"), name));
    return path;
}

static char *by_descriptor(int fd) {
    char *path;
    OK(asprintf(&path, "/proc/self/fd/%d", fd));
    return path;
}

static char *map(int fd, size_t length, int protection, off_t offset) {
    return (char *)OK(mmap(NULL, length, protection, MAP_SHARED, fd, offset));
}

int main(int argc, char **argv) {
    umask(022);
    CASE("opens") {
        put(OK(creat("a", 0600)), "one");
        create("a");
        FAILS(EEXIST, open("a", O_CREAT | O_EXCL | O_WRONLY, 0644));
        FAILS(ENOENT, open("missing", O_WRONLY));
        OK(open("a", O_WRONLY | O_TRUNC));
        OK(open("a", O_WRONLY | O_TRUNC));
        OK(mkdir("d", 0755));
        OK(symlink("../b", "d/dangling"));
        create("d/dangling");
        unsigned long long how[3] = {O_CREAT | O_WRONLY, 0644, 0x10 /* RESOLVE_IN_ROOT */};
        OK(syscall(437 /* openat2 */, OK(open("d", O_PATH)), "/../c", how, sizeof how));
        int nameless = OK(open("d", O_TMPFILE | O_WRONLY, 0644));
        put(nameless, "late");
        OK(linkat(AT_FDCWD, by_descriptor(nameless), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
        OK(chdir("d"));
        create("/proc/self/cwd/e");
    }
    CASE("writes") {
        int fd = create("f"), appending = OK(open("f", O_WRONLY | O_APPEND));
        put(fd, "12");
        put(dup(fd), "34");
        OK(pwrite(fd, "x", 1, 1));
        OK(writev(fd, parts, 3));
        OK(pwritev(fd, parts, 1, 20));
        OK(pwrite(appending, "y", 1, 0));
        OK(pwritev2(fd, parts, 1, 0, RWF_APPEND));
        OK(pwritev2(fd, parts, 1, -1, RWF_DSYNC));
        put(OK(open("f", O_WRONLY | O_SYNC)), "s");
        put(fd, "");
        FAILS(EBADF, write(OK(open("f", O_RDONLY)), "no", 2));
    }
    CASE("copies") {
        int from = create("from"), to = OK(open("to", O_WRONLY | O_CREAT, 0200)), ends[2];
        off_t source = 1, target = 10;
        OK(pwrite(from, "abcdef", 6, 0));
        FAILS(EOPNOTSUPP, ioctl(to, FICLONE, from));
        TRUE(copy_file_range(from, &source, to, &target, 2, 0) == 2);
        TRUE(sendfile(to, from, NULL, 100) == 6);
        TRUE(sendfile(to, from, NULL, 100) == 0);
        OK(pipe(ends));
        pid_t child = OK(fork());
        if (child == 0) {
            usleep(20000);
            put(from, "!");
            put(ends[1], "piped");
            _exit(0);
        }
        TRUE(splice(ends[0], NULL, to, NULL, 100, 0) == 5);
        join(child);
    }
    CASE("sizes") {
        int fd = create("f");
        put(fd, "abcdefgh");
        OK(ftruncate(fd, 6));
        OK(ftruncate(fd, 6));
        OK(truncate("f", 7));
        OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 9000));
        OK(fallocate(fd, 0, 0, 5000));
        OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 2));
        FAILS(EOPNOTSUPP, fallocate(fd, FALLOC_FL_COLLAPSE_RANGE, 0, 4096));
    }
    CASE("names") {
        OK(mkdir("d", 0700));
        FAILS(EEXIST, mkdir("d", 0700));
        int dir = OK(open("d", O_RDONLY));
        OK(mknodat(dir, "a", S_IFREG | 0644, 0));
        OK(linkat(dir, "a", AT_FDCWD, "b", 0));
        OK(rename("b", "d/a"));
        create("c");
        FAILS(EEXIST, renameat2(AT_FDCWD, "b", AT_FDCWD, "c", RENAME_NOREPLACE));
        OK(renameat2(AT_FDCWD, "d", AT_FDCWD, "c", RENAME_EXCHANGE));
        FAILS(ENOTEMPTY, rmdir("c"));
        FAILS(EISDIR, unlink("c"));
        FAILS(EINVAL, rename("c", "c/inside"));
        OK(rename("d", "b"));
        OK(unlinkat(dir, "a", 0));
        OK(rmdir("c/"));
        FAILS(EXDEV, rename("b", in_tmp("b")));
        create(in_tmp("t"));
        FAILS(EXDEV, link(in_tmp("t"), "t"));
    }
    CASE("attributes") {
        int fd = create("f");
        OK(symlink("f", "l"));
        OK(chmod("l", 0600));
        OK(fchmod(fd, 0600));
        OK(fchmod(fd, 04755));
        OK(fchown(fd, getuid(), getgid()));
        OK(utimes("f", (struct timeval[]){{1, 0}, {2, 0}}));
        OK(futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, {3, 4}}));
    }
    CASE("syncs") {
        int fd = create("f"), dir = OK(open(".", O_RDONLY)), elsewhere = create(in_tmp("t"));
        OK(fsync(fd));
        OK(fdatasync(dir));
        OK(syncfs(fd));
        sync();
        FAILS(EBADF, fsync(OK(open("f", O_PATH))));
        OK(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
        OK(fsync(elsewhere));
        OK(syncfs(elsewhere));
        FAILS(ENOSYS, syscall(425 /* io_uring_setup */, 1, (char[120]){0}));
        FAILS(ENOSYS, syscall(SYS_io_setup, 1, &(long){0}));
    }
    CASE("specials") {
        struct sockaddr_un address = {AF_UNIX, "socket"};
        OK(bind(OK(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&address, sizeof address));
        OK(mkfifo("pipe", 0644));
        put(OK(open("pipe", O_RDWR)), "through");
        create("a");
        create("b");
        OK(rename("pipe", "a"));
        OK(rename("b", "socket"));
        OK(unlink("a"));
    }
    CASE("reuse") {
        OK(close(create("gone")));
        OK(unlink("gone"));
        int elsewhere = create(in_tmp("t")), kept = create("kept");
        put(elsewhere, "x");
        OK(fsync(elsewhere));
        OK(unlink("kept"));
        put(kept, "y");
    }
    CASE("mappings") {
        int fd = create("f");
        OK(ftruncate(fd, 5000));
        char *bytes = map(fd, 8192, PROT_READ, 0);
        OK(close(fd));
        OK(mprotect(bytes, 8192, PROT_READ | PROT_WRITE));
        bytes[600] = 1;
        put(1, "ACK 1\n");
        bytes[511] = bytes[512] = 2;
        OK(msync(bytes, 8192, MS_ASYNC));
        OK(msync(bytes, 8192, MS_SYNC));
        bytes = (char *)OK(mremap(bytes, 8192, 1 << 20, MREMAP_MAYMOVE));
        bytes[4999] = 3;
        OK(munmap(bytes, 1 << 20));
        *(char *)OK(mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE, create("f"), 0)) = 4;
    }
    CASE("large-mapping") {
        int fd = create("f");
        OK(ftruncate(fd, 1 << 30));
        char *bytes = map(fd, 8 << 20, PROT_WRITE, 1 << 20);
        memset(bytes, 0, 8 << 20);
        bytes[0] = 1;
        create("g");
        OK(fdatasync(fd));
        bytes[1024] = 1;
    }
    CASE("many-mappings") {
        int kept = create("kept");
        OK(ftruncate(kept, 1));
        char *counter = map(kept, 1, PROT_WRITE, 0), name[16];
        for (int index = 0; index < 300; index++) {
            sprintf(name, "%d", index);
            int fd = create(name);
            OK(ftruncate(fd, 1));
            char *byte = map(fd, 1, PROT_WRITE, 0);
            *byte = 1, *counter = index;
            OK(munmap(byte, 1));
            OK(close(fd));
        }
    }
    CASE("marks") {
        int fd = create("f"), text = create(in_tmp("t"));
        TRUE(isatty(1));
        printf("noise\nBEGIN 1\n");
        put(1, "ACK");
        put(fd, "a");
        OK(writev(dup(1), (struct iovec[]){{" 1\nSTEP", 7}, {" s\n", 3}}, 2));
        put(fd, "b");
        put(OK(open("/dev/stdout", O_WRONLY | O_TRUNC | O_CREAT, 0644)), "ACK 2\n");
        put(2, "ACK 0\n");
        put(text, "ACK 3\n");
        if (sendfile(1, text, &(off_t){0}, 6) != 6) put(1, "ACK 3\n");
        for (int line = 0; line < 200; line++) printf("%01000d\n", line);
        put(fd, "c");
        put(1, "ACK 4");
    }
    CASE("retried") {
        int fd = create("f"), from = create(in_tmp("t"));
        put(from, "ijkl");
        fprintf(stderr, "%zd ", writev(fd, parts, 3));
        TRUE(*(volatile size_t *)&parts[1].iov_len == 4);
        fprintf(stderr, "%zd ", sendfile(fd, from, &(off_t){0}, 1000));
        fprintf(stderr, "%zd ", write(fd, "mn", 2));
        put(1, "STEP written\n");
        fprintf(stderr, "%d ", fsync(fd) ? errno : 0);
        fprintf(stderr, "%d", rename("f", "g") ? errno : 0);
    }
#ifdef __x86_64__
    CASE("foreign") { syscall(0x40000000 | SYS_getpid); }
#endif
    return 0;
}
