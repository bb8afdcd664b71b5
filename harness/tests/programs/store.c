// A one-record store with a mistake chosen by name. Usage: store MISTAKE TEXT, where "none" is the safe twin.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *mistake;

static int makes(const char *name) { return strcmp(mistake, name) == 0; }

static int write_text(int file, const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        ssize_t written = write(file, text, left);
        if (written < 0 && makes("retries-for-ever")) continue;
        if (written < 0) return makes("ignores-write-error") ? 0 : -1;
        if (makes("ignores-short-write")) break;
        text += written;
        left -= written;
    }
    return 0;
}

static int replace(const char *text) {
    int file = open("t", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (file < 0 || write_text(file, text) < 0) return -1;
    if (fsync(file) < 0 && (!makes("retries-sync") || fsync(file) < 0)) return -1;
    return rename("t", "f") < 0 ? -1 : fsync(open(".", O_RDONLY));
}

static int store_in_mapping(const char *text) {
    char *page = mmap(NULL, strlen(text), PROT_WRITE, MAP_SHARED, open("f", O_RDWR), 0);
    if (page == MAP_FAILED) return -1;
    memcpy(page, text, strlen(text));
    return makes("mapped-without-msync") ? 0 : msync(page, strlen(text), MS_SYNC);
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    mistake = arguments[1];
    int saved = strncmp(mistake, "mapped", 6) == 0 ? store_in_mapping(arguments[2]) : replace(arguments[2]);
    printf("%s %s\n", saved == 0 ? "ACK" : "FAIL", arguments[2]);
    return saved != 0;
}
