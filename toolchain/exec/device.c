// Preloaded by `npu-build exec`, to show a program an NPU. It only forwards: the driver is
// src/ops/exec/device.
//
// The device's paths lead to a tree beside the socket, and an open device is a connection to it.
#include "server.h"
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define EXPORT __attribute__((visibility("default")))
#define NEXT(name) ({ static __typeof__(name) *next; if (!next) next = dlsym(RTLD_NEXT, #name); next; })
#define LAST(type, before) ({ va_list rest; va_start(rest, before); type it = va_arg(rest, type); va_end(rest); it; })
#define COUNT(array) (sizeof(array) / sizeof *(array))

static int fail(int error) { return errno = error, -1; }

// Paths

enum { MOVED_MAX = 512 };

static bool is_within(const char *path, const char *folder) {
  size_t length = strlen(folder);
  return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

static const char *moved(const char *path, char space[MOVED_MAX]) {
  static const char folders[][40] = {"/dev/accel", "/sys/class/accel", "/sys/bus/pci/drivers/amdxdna",
                                     "/sys/bus/pci/devices/0a1e:00:00.1", "/sys/devices/pci0a1e:00"};
  if (!path || path[0] != '/' || (path[1] != 'd' && path[1] != 's')) return path;
  for (size_t i = 0; i < COUNT(folders); i++) {
    const char *socket = is_within(path, folders[i]) ? socket_path() : NULL;
    if (!socket) continue;
    int length = snprintf(space, MOVED_MAX, "%.*s/root%s", (int)(strrchr(socket, '/') - socket), socket, path);
    return length < MOVED_MAX ? space : path;
  }
  return path;
}

#define MOVING(type, name, parameters, arguments) \
  EXPORT type name parameters { \
    char space[MOVED_MAX]; \
    path = moved(path, space); \
    return NEXT(name) arguments; \
  }

MOVING(FILE *, fopen, (const char *path, const char *mode), (path, mode))
MOVING(FILE *, fopen64, (const char *path, const char *mode), (path, mode))
MOVING(DIR *, opendir, (const char *path), (path))
MOVING(ssize_t, readlink, (const char *path, char *to, size_t size), (path, to, size))
MOVING(int, access, (const char *path, int mode), (path, mode))
MOVING(int, faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags))
MOVING(int, stat, (const char *path, struct stat *to), (path, to))
MOVING(int, lstat, (const char *path, struct stat *to), (path, to))
MOVING(int, fstatat, (int at, const char *path, struct stat *to, int flags), (at, path, to, flags))
MOVING(int, stat64, (const char *path, struct stat64 *to), (path, to))
MOVING(int, lstat64, (const char *path, struct stat64 *to), (path, to))
MOVING(int, fstatat64, (int at, const char *path, struct stat64 *to, int flags), (at, path, to, flags))
MOVING(int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *to), (at, path, flags, mask, to))

EXPORT char *realpath(const char *path, char *to) {
  char space[MOVED_MAX], real[PATH_MAX];
  const char *actual = moved(path, space), *shown = real;
  // The version of `realpath` that comes next may be one that cannot allocate.
  if (!NEXT(realpath)(actual, real)) return NULL;
  if (actual != path) {
    size_t root = strlen(actual) - strlen(path);
    if (strncmp(real, actual, root) == 0) shown += root;
  }
  return to ? strcpy(to, shown) : strdup(shown);
}

EXPORT char *__realpath_chk(const char *path, char *to, size_t size) {
  if (size < PATH_MAX) abort();
  return realpath(path, to);
}

// Calls. src/ops/exec/device/call.rs has the other side of these messages.

enum { ARGUMENT_MAX = 64, DATA_MAX = 16 << 10, ASK_AGAIN = -1 };
enum { EXPORT_BUFFER = 0x2d, IMPORT_BUFFER = 0x2e, MAP = 256 };
enum { FD_OFFSET = 8 };

// The memory that an ioctl reads besides its argument, by the offsets of a pointer and of a count.
static const struct { uint8_t number, pointer, count, element_size; } inputs[] = {
    {0x40, 16, 0, 24}, // CREATE_HWCTX: one record of hints
    {0x42, 8, 16, 1},  // CONFIG_HWCTX
    {0x46, 32, 44, 4}, // EXEC_CMD
    {0xca, 0, 24, 4},  // SYNCOBJ_TIMELINE_WAIT: handles
    {0xca, 8, 24, 8},  // and points
    {0xcb, 0, 16, 4},  // SYNCOBJ_QUERY
};

// One call at a time has these.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { uint32_t number, unused, sizes[2]; char argument[ARGUMENT_MAX], data[2 * DATA_MAX]; } request;
static struct { int32_t error; uint32_t size; void *address; char argument[ARGUMENT_MAX], data[DATA_MAX]; } reply;

// Empty until the device has been opened.
static struct sockaddr_un server;

// These two fail on a bad pointer as the kernel would, and do not crash.
static bool copy_in(void *to, void *from, size_t size) {
  return !size || process_vm_readv(getpid(), &(struct iovec){to, size}, 1, &(struct iovec){from, size}, 1, 0) == (ssize_t)size;
}

static bool copy_out(void *to, void *from, size_t size) {
  return !size || process_vm_writev(getpid(), &(struct iovec){from, size}, 1, &(struct iovec){to, size}, 1, 0) == (ssize_t)size;
}

// Returns the size of the request. An input that cannot be read is left out.
static size_t prepare(uint32_t number, const char *argument) {
  size_t used = 0, count = 0;
  memset(&request, 0, offsetof(__typeof__(request), data));
  request.number = number;
  memcpy(request.argument, argument, ARGUMENT_MAX);
  for (size_t i = 0; i < COUNT(inputs); i++) {
    if (inputs[i].number != number) continue;
    void *from;
    uint32_t elements = 1;
    memcpy(&from, argument + inputs[i].pointer, sizeof from);
    if (inputs[i].count) memcpy(&elements, argument + inputs[i].count, sizeof elements);
    size_t size = (size_t)elements * inputs[i].element_size;
    if (size > DATA_MAX || !copy_in(request.data + used, from, size)) size = 0;
    used += request.sizes[count++] = size;
  }
  return offsetof(__typeof__(request), data) + used;
}

// Sends the request with the descriptor `*file`, unless that is -1, and puts the reply's there.
static int exchange(int fd, size_t size, int *file) {
  union { struct cmsghdr header; char space[CMSG_SPACE(sizeof *file)]; } control = {
      .header = {.cmsg_len = CMSG_LEN(sizeof *file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  struct iovec part = {&request, size};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control};
  memcpy(CMSG_DATA(&control.header), file, sizeof *file);
  message.msg_controllen = *file < 0 ? 0 : sizeof control;
  *file = -1;
  ssize_t done = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
  if (done < 0 || !send_all(fd, (char *)&request + done, size - done)) return errno == EBADF ? EBADF : ENODEV;

  const size_t header = offsetof(__typeof__(reply), data);
  for (size_t have = 0; have < header || have < header + reply.size; have += done) {
    part = (struct iovec){(char *)&reply + have, sizeof reply - have};
    message.msg_controllen = sizeof control;
    if ((done = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC))) <= 0) return ENODEV;
    if (message.msg_controllen) memcpy(file, CMSG_DATA(&control.header), sizeof *file);
  }
  return reply.error;
}

// Returns 0 or an errno.
static int call(int fd, uint32_t number, char argument[ARGUMENT_MAX], int *file) {
  // The driver ties an open device to one address space.
  if (fcntl(fd, F_GETOWN) != getpid()) return EPERM;
  for (;; usleep(500)) {
    pthread_mutex_lock(&lock);
    int error = exchange(fd, prepare(number, argument), file);
    if (!error) memcpy(argument, reply.argument, ARGUMENT_MAX);
    if (!error && !copy_out(reply.address, reply.data, reply.size)) error = EFAULT;
    pthread_mutex_unlock(&lock);
    if (error != ASK_AGAIN) return error;
  }
}

static bool is_device(int fd) {
  if (!server.sun_path[0] || fd < 0) return false;
  struct sockaddr_un peer = {0};
  int saved = errno;
  getpeername(fd, (void *)&peer, &(socklen_t){sizeof peer - 1});
  errno = saved;
  return peer.sun_family == AF_UNIX && strcmp(peer.sun_path, server.sun_path) == 0;
}

// Another thread may have been in a call.
static void unlock_in_child(void) { lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }

static void start(void) {
  strcpy(server.sun_path, socket_path());
  pthread_atfork(NULL, NULL, unlock_in_child);
}

static int open_device(int flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int fd = connect_as('D', flags & O_CLOEXEC ? SOCK_CLOEXEC : 0);
  if (fd < 0) return fail(errno == EMFILE ? EMFILE : ENODEV);
  pthread_once(&once, start);
  fcntl(fd, F_SETOWN, getpid());
  return fd;
}

#define OPENING(name, parameters, arguments) \
  EXPORT int name parameters { \
    char space[MOVED_MAX]; \
    const char *actual = moved(path, space); \
    return actual != path && strcmp(path, "/dev/accel/accel0") == 0 ? open_device(flags) : NEXT(name) arguments; \
  }

OPENING(open, (const char *path, int flags, ...), (actual, flags, LAST(mode_t, flags)))
OPENING(open64, (const char *path, int flags, ...), (actual, flags, LAST(mode_t, flags)))
OPENING(openat, (int at, const char *path, int flags, ...), (at, actual, flags, LAST(mode_t, flags)))
OPENING(openat64, (int at, const char *path, int flags, ...), (at, actual, flags, LAST(mode_t, flags)))
OPENING(__open_2, (const char *path, int flags), (actual, flags))
OPENING(__open64_2, (const char *path, int flags), (actual, flags))

EXPORT int ioctl(int fd, unsigned long code, ...) {
  void *given = LAST(void *, code);
  if (_IOC_TYPE(code) != 'd' || !is_device(fd)) return NEXT(ioctl)(fd, code, given);
  // As in DRM, the number alone chooses the call, and a short argument is extended with zeros.
  char argument[ARGUMENT_MAX] = {0};
  size_t size = _IOC_SIZE(code) < ARGUMENT_MAX ? _IOC_SIZE(code) : ARGUMENT_MAX;
  if (!copy_in(argument, given, size)) return fail(EFAULT);
  int file = -1;
  if (_IOC_NR(code) == IMPORT_BUFFER) memcpy(&file, argument + FD_OFFSET, sizeof file);
  int error = call(fd, _IOC_NR(code), argument, &file);
  if (error) return fail(error);
  if (_IOC_NR(code) == EXPORT_BUFFER) {
    if (file < 0) return fail(EMFILE);
    memcpy(argument + FD_OFFSET, &file, sizeof file);
  }
  return _IOC_DIR(code) & _IOC_READ && !copy_out(given, argument, size) ? fail(EFAULT) : 0;
}

EXPORT void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) {
  void *(*map)(void *, size_t, int, int, int, off_t) = NEXT(mmap);
  if (flags & MAP_ANONYMOUS || !is_device(fd)) return map(at, size, access, flags, fd, offset);
  // The NPU knows a buffer by its address here, so that is chosen first.
  int placing = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
  void *start = map(at, size, PROT_NONE, placing | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return start;
  uint64_t argument[ARGUMENT_MAX / 8] = {(uintptr_t)start, size, offset};
  int file = -1, error = call(fd, MAP, (char *)argument, &file);
  // Without MAP_LOCKED, whose limit is often less than the heap.
  if (!error && map(start, size, access, (flags & MAP_TYPE) | MAP_FIXED, file, argument[2]) == MAP_FAILED) error = errno;
  if (file >= 0) close(file);
  if (!error) return start;
  if (!(flags & MAP_FIXED)) munmap(start, size);
  return errno = error, MAP_FAILED;
}
EXPORT __typeof__(mmap) mmap64 __attribute__((alias("mmap")));
