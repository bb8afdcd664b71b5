// Appends a page to `log` through a shared mapping. Its argument says how it makes room.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int fd = open("log", O_RDWR);
    if (fd < 0 || ftruncate(fd, 4096)) return 1;
    if (strcmp(argv[1], "sparse") && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 4096) && strcmp(argv[1], "unchecked")) return 1;
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    page[0] = 'a';
    if (fsync(fd)) return 1;
    puts("ACK a");
}
