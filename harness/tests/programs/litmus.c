// Makes the calls of a litmus program, one an argument, with real system calls.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static char bytes[1 << 16];

// Expands runs such as "a512+_512" into `bytes`, and returns their length.
static size_t expand(char *runs) {
    size_t length = 0;
    for (char *run = strtok(runs, "+"); run; run = strtok(NULL, "+")) {
        size_t count = atol(run + 1);
        memset(bytes + length, run[0] == '_' ? 0 : run[0], count);
        length += count;
    }
    return length;
}

static long call(const char *verb, const char *path, char *second, char *third) {
#define IS(name) (strcmp(verb, name) == 0)
    if (IS("create")) return open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (IS("write")) return pwrite(open(path, O_WRONLY), bytes, expand(third), atol(second));
    if (IS("dsync")) return pwrite(open(path, O_WRONLY | O_DSYNC), bytes, expand(third), atol(second));
    if (IS("osync")) return pwrite(open(path, O_WRONLY | O_SYNC), bytes, expand(third), atol(second));
    if (IS("rwf_sync") || IS("rwf_dsync")) {
        struct iovec part = {bytes, expand(third)};
        return pwritev2(open(path, O_WRONLY), &part, 1, atol(second), IS("rwf_sync") ? RWF_SYNC : RWF_DSYNC);
    }
    if (IS("append")) return write(open(path, O_WRONLY | O_APPEND), bytes, expand(second));
    if (IS("truncate")) return truncate(path, atol(second));
    if (IS("fallocate")) return fallocate(open(path, O_WRONLY), 0, atol(second), atol(third));
    if (IS("fsync")) return fsync(open(path, O_RDONLY));
    if (IS("fdatasync")) return fdatasync(open(path, O_RDONLY));
    if (IS("syncfs")) return syncfs(open(".", O_RDONLY));
    if (IS("writeback")) return sync_file_range(open(path, O_WRONLY), 0, 0, 7);
    if (IS("mkdir")) return mkdir(path, 0755);
    if (IS("unlink")) return unlink(path);
    if (IS("rename")) return rename(path, second);
    if (IS("link")) return link(path, second);
    return -1;
}

int main(int count, char **calls) {
    for (int index = 1; index < count; index++) {
        char words[4][64] = {0};
        sscanf(calls[index], "%63s %63s %63s %63s", words[0], words[1], words[2], words[3]);
        if (call(words[0], words[1], words[2], words[3]) < 0) {
            perror(calls[index]);
            return 1;
        }
    }
    return 0;
}
