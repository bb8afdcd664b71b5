// Replaces a file, and takes sync_file_range for a sync.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    int fd = open("t", O_WRONLY | O_CREAT, 0644);
    int flags = SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    return write(fd, "new", 3) != 3 || sync_file_range(fd, 0, 0, flags) || rename("t", "f") || fsync(open(".", O_RDONLY));
}
