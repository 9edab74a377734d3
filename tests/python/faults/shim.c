/* A disk that fails to order, loaded into the daemon with LD_PRELOAD.
 *
 * It stands in for the libc calls that change anything under $FAULTS_ROOT, so it sees SQLite's I/O
 * too, and the daemon needs no hooks. These calls run one at a time. Each is counted, may be made
 * to fail, and is logged with its bytes. The test steers through a shared page: see shim.py.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { NONE, CRASH, ERROR, EVERY_SYNC };
enum { BLOCK = 4096 };

static volatile struct {
    int64_t calls, fault, fault_at, fired, free_bytes, seconds_ahead;
} *control;
static const char *root;
static int log_file;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void attach(void) {
    int page = syscall(SYS_openat, AT_FDCWD, getenv("FAULTS_CONTROL"), O_RDWR);
    log_file = syscall(SYS_openat, AT_FDCWD, getenv("FAULTS_LOG"), O_WRONLY | O_APPEND);
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, page, 0);
    if (control == MAP_FAILED || log_file < 0) abort();
    root = getenv("FAULTS_ROOT");
}

/* Paths */

static int is_watched(const char *path) {
    if (!root || strncmp(path, root, strlen(root))) return 0;
    return path[strlen(root)] == '/' || path[strlen(root)] == 0;
}

static int find_descriptor(int descriptor, char *path) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return is_watched(path);
}

/* The daemon makes its data folder absolute, so a relative name always comes with a descriptor. */
static int find_name(int folder, const char *name, char *path) {
    path[0] = 0;
    if (name[0] != '/' && !find_descriptor(folder, path)) return 0;
    size_t used = strlen(path);
    snprintf(path + used, PATH_MAX - used, "%s%s", used ? "/" : "", name);
    return is_watched(path);
}

/* One call: `begin`, the real call unless it must fail, then `end` */

static void take_turn(void) {
    pthread_mutex_lock(&turn);
    flock(log_file, LOCK_EX);
}

static void give_turn(void) {
    flock(log_file, LOCK_UN);
    pthread_mutex_unlock(&turn);
}

static void record(const char *call, int error, const char *path, long offset, const void *bytes,
                   size_t length) {
    char head[PATH_MAX + 100];
    size_t size = snprintf(head, sizeof head, "%s %d %ld %zu .%s\n", call, error, offset, length,
                           path + strlen(root));
    syscall(SYS_writev, log_file, (struct iovec[]){{head, size}, {(void *)bytes, length}}, 2);
}

/* Says whether the call may go ahead. A crash ends the process before the call has any effect. */
static int begin(const char *call, const char *path) {
    take_turn();
    int is_due = ++control->calls == control->fault_at;
    if (control->fault == EVERY_SYNC) is_due = !strcmp(call, "sync");
    if (control->fault == NONE || !is_due) return 1;
    control->fired = 1;
    if (control->fault == CRASH) {
        record("crash", 0, path, 0, call, strlen(call));
        kill(getpid(), SIGKILL);
    }
    errno = EIO;
    return 0;
}

static long end(long result, const char *call, const char *path, long offset, const void *bytes,
                size_t length) {
    int error = result < 0 ? errno : 0;
    record(call, error, path, offset, bytes, error ? 0 : length);
    give_turn();
    errno = error;
    return result;
}

/* Space */

static int64_t in_blocks(int64_t bytes) { return (bytes + BLOCK - 1) / BLOCK * BLOCK; }

static int resize(int64_t from, int64_t to) {
    int64_t needed = in_blocks(to) - in_blocks(from);
    if (needed > 0 && needed > control->free_bytes) return errno = ENOSPC, 0;
    control->free_bytes -= needed;
    return 1;
}

static int64_t size_of(int descriptor) {
    struct stat file;
    return fstat(descriptor, &file) ? 0 : file.st_size;
}

static int64_t freed_by_removing(const char *path) {
    struct stat file;
    if (lstat(path, &file)) return 0;
    return S_ISDIR(file.st_mode) ? BLOCK : file.st_nlink == 1 ? file.st_size : 0;
}

int close(int descriptor) {
    char path[PATH_MAX];
    int flags = fcntl(descriptor, F_GETFL);
    if (flags >= 0 && (flags & O_TMPFILE) == O_TMPFILE && find_descriptor(descriptor, path)) {
        take_turn();
        resize(size_of(descriptor), 0);
        give_turn();
    }
    return syscall(SYS_close, descriptor);
}

/* Replies. A receipt or an event is logged before it leaves, to show what was synced by then. */

static void note_reply(const void *bytes, size_t length) {
    static const char sign[] = "\"version\":", heartbeat[] = "\"version\":0";
    if (!root || !memmem(bytes, length, sign, sizeof sign - 1)) return;
    if (memmem(bytes, length, heartbeat, sizeof heartbeat - 1)) return;
    take_turn();
    record("reply", 0, root, 0, NULL, 0);
    give_turn();
}

ssize_t send(int socket, const void *bytes, size_t length, int flags) {
    note_reply(bytes, length);
    return sendto(socket, bytes, length, flags, NULL, 0);
}

/* Contents */

ssize_t pwrite64(int descriptor, const void *bytes, size_t length, off64_t offset) {
    char path[PATH_MAX];
    if (!find_descriptor(descriptor, path))
        return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
    int allowed = begin("write", path);
    int64_t size = size_of(descriptor), reach = offset + length;
    allowed = allowed && (reach <= size || resize(size, reach));
    long written = allowed ? syscall(SYS_pwrite64, descriptor, bytes, length, offset) : -1;
    return end(written, "write", path, offset, bytes, written);
}

ssize_t write(int descriptor, const void *bytes, size_t length) {
    char path[PATH_MAX];
    if (!find_descriptor(descriptor, path)) return syscall(SYS_write, descriptor, bytes, length);
    ssize_t written = pwrite64(descriptor, bytes, length, lseek(descriptor, 0, SEEK_CUR));
    if (written > 0) lseek(descriptor, written, SEEK_CUR);
    return written;
}

ssize_t writev(int descriptor, const struct iovec *pieces, int count) {
    char path[PATH_MAX];
    int is_file = find_descriptor(descriptor, path);
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
        /* A short write, which callers must expect anyway. */
        if (is_file && piece->iov_len) return write(descriptor, piece->iov_base, piece->iov_len);
        note_reply(piece->iov_base, piece->iov_len);
    }
    return syscall(SYS_writev, descriptor, pieces, count);
}

int ftruncate64(int descriptor, off64_t size) {
    char path[PATH_MAX];
    if (!find_descriptor(descriptor, path)) return syscall(SYS_ftruncate, descriptor, size);
    int allowed = begin("truncate", path) && resize(size_of(descriptor), size);
    long result = allowed ? syscall(SYS_ftruncate, descriptor, size) : -1;
    return end(result, "truncate", path, size, NULL, 0);
}

/* Only the log learns of a sync: the tests work out from it what a power cut would leave. */
int fsync(int descriptor) {
    char path[PATH_MAX];
    if (!find_descriptor(descriptor, path)) return syscall(SYS_fsync, descriptor);
    return end(begin("sync", path) ? 0 : -1, "sync", path, 0, NULL, 0);
}

int fdatasync(int descriptor) { return fsync(descriptor); }

/* Names */

static int open_in(int folder, const char *name, int flags, int mode) {
    char path[PATH_MAX];
    int creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    if (!creates || !find_name(folder, name, path))
        return syscall(SYS_openat, folder, name, flags, mode);
    int allowed = begin("create", path);
    int64_t emptied = flags & O_TRUNC ? freed_by_removing(path) : 0;
    long result = allowed ? syscall(SYS_openat, folder, name, flags, mode) : -1;
    if (result >= 0 && emptied && resize(emptied, 0)) record("truncate", 0, path, 0, NULL, 0);
    return end(result, "create", path, 0, NULL, 0);
}

#define OPEN_IN(folder)                                    \
    va_list rest;                                          \
    va_start(rest, flags);                                 \
    int mode = va_arg(rest, int);                          \
    va_end(rest);                                          \
    return open_in(folder, name, flags, mode)

int open(const char *name, int flags, ...) { OPEN_IN(AT_FDCWD); }
int open64(const char *name, int flags, ...) { OPEN_IN(AT_FDCWD); }
int openat64(int folder, const char *name, int flags, ...) { OPEN_IN(folder); }

int mkdir(const char *path, mode_t mode) {
    if (!is_watched(path) || !access(path, F_OK)) return syscall(SYS_mkdirat, AT_FDCWD, path, mode);
    int allowed = begin("mkdir", path) && resize(0, BLOCK);
    long result = allowed ? syscall(SYS_mkdirat, AT_FDCWD, path, mode) : -1;
    return end(result, "mkdir", path, 0, NULL, 0);
}

int unlinkat(int folder, const char *name, int flags) {
    char path[PATH_MAX];
    if (!find_name(folder, name, path) || access(path, F_OK))
        return syscall(SYS_unlinkat, folder, name, flags);
    int allowed = begin("remove", path);
    int64_t freed = freed_by_removing(path);
    long result = allowed ? syscall(SYS_unlinkat, folder, name, flags) : -1;
    if (!result) resize(freed, 0);
    return end(result, "remove", path, 0, NULL, 0);
}

int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }
int rmdir(const char *path) { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }

/* For these two, the logged bytes are the name that the file had before. */
static int end_naming(long result, const char *call, const char *from, const char *to) {
    return end(result, call, to, 0, from + strlen(root), strlen(from) - strlen(root));
}

int rename(const char *from, const char *to) {
    if (!is_watched(from) || !is_watched(to))
        return syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
    int allowed = begin("rename", to);
    int64_t freed = freed_by_removing(to);
    long result = allowed ? syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0) : -1;
    if (!result) resize(freed, 0);
    return end_naming(result, "rename", from, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    if (!is_watched(from) || !is_watched(to))
        return syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
    int allowed = begin("link", to);
    long result = allowed ? syscall(SYS_linkat, from_folder, from, to_folder, to, flags) : -1;
    return end_naming(result, "link", from, to);
}

/* Time, so that a test needn't wait out the minutes for which superseded files stay. */

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = syscall(SYS_clock_gettime, clock, now);
    if (!result && root && clock == CLOCK_MONOTONIC) now->tv_sec += control->seconds_ahead;
    return result;
}
