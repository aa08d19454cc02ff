// The C library's functions by which a program reaches the driver.
//
// An open device is a sparse memory file, which its position marks as ours. So every copy of its
// descriptor is recognised, in any table, and each ioctl costs one real system call.
#include "mock.h"
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MARK (1ll << 45)
#define REAL(name) ({ static __typeof__(name) *real; if (!real) real = dlsym(RTLD_NEXT, #name); real; })
#define MOVED(path) moved(path, (char[PATH_MAX]){""})

static int open_files;

static int fail(int error) { return errno = error, -1; }

static bool begins(const char *text, const char *prefix) {
  return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

// The test lays out the machine's sysfs and nodes under NPU_MOCK_ROOT.
static const char *moved(const char *path, char *space) {
  if (!begins(path, "/sys/bus/") && !begins(path, "/sys/devices/pci") && !begins(path, "/sys/class/accel") &&
      !begins(path, "/sys/module/amdxdna") && !begins(path, "/dev/accel") && !begins(path, "/lib/firmware/amdnpu"))
    return path;
  return strcat(strcpy(space, getenv("NPU_MOCK_ROOT")), path);
}

static struct file **slot_of(int fd) {
  if (!open_files) return NULL;
  int saved = errno;
  off_t index = lseek(fd, 0, SEEK_CUR) - MARK;
  errno = saved;
  return index >= 0 && index < MAX_FILES && files[index] ? &files[index] : NULL;
}

static int open_device(void) {
  pthread_mutex_lock(&big_lock);
  int error = injected_fault("OPEN"), index = 0, fd = -1;
  while (index < MAX_FILES && files[index]) index++;
  if (index == MAX_FILES) violation("too many open devices");
  if (!error) {
    fd = memfd_create("mock-npu", MFD_CLOEXEC);
    if (ftruncate(fd, MARK) || lseek(fd, MARK + index, SEEK_SET) < 0) violation("no memory file");
    files[index] = calloc(1, sizeof(struct file));
    files[index]->opener = getpid();
    open_files++;
  }
  pthread_mutex_unlock(&big_lock);
  return error ? fail(error) : fd;
}

static int open_path(int folder, const char *path, int flags, mode_t mode) {
  if (strcmp(path, "/dev/accel/accel0") == 0) return open_device();
  return syscall(SYS_openat, folder, MOVED(path), flags, mode);
}

#define LAST(type, previous) ({ va_list rest; va_start(rest, previous); type it = va_arg(rest, type); va_end(rest); it; })

EXPORT int open(const char *path, int flags, ...) { return open_path(AT_FDCWD, path, flags, LAST(mode_t, flags)); }
EXPORT int open64(const char *path, int flags, ...) { return open_path(AT_FDCWD, path, flags, LAST(mode_t, flags)); }
EXPORT int openat(int at, const char *path, int flags, ...) { return open_path(at, path, flags, LAST(mode_t, flags)); }
EXPORT int __open_2(const char *path, int flags) { return open_path(AT_FDCWD, path, flags, 0); }
EXPORT FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(MOVED(path), mode); }
EXPORT FILE *fopen64(const char *path, const char *mode) { return REAL(fopen64)(MOVED(path), mode); }
EXPORT DIR *opendir(const char *path) { return REAL(opendir)(MOVED(path)); }
EXPORT ssize_t readlink(const char *path, char *to, size_t size) { return syscall(SYS_readlink, MOVED(path), to, size); }
EXPORT int stat(const char *path, struct stat *to) { return REAL(stat)(MOVED(path), to); }
EXPORT int lstat(const char *path, struct stat *to) { return REAL(lstat)(MOVED(path), to); }

EXPORT int statx(int at, const char *path, int flags, unsigned mask, struct statx *to) {
  return syscall(SYS_statx, at, MOVED(path), flags, mask, to);
}

EXPORT char *realpath(const char *path, char *to) {
  const char *actual = MOVED(path), *root = getenv("NPU_MOCK_ROOT");
  char *real = REAL(realpath)(actual, to);
  if (real && actual != path && begins(real, root))
    memmove(real, real + strlen(root), strlen(real) - strlen(root) + 1);
  return real;
}

EXPORT char *__realpath_chk(const char *path, char *to, size_t size) { return (void)size, realpath(path, to); }

static void check_nothing_is_left(struct file *file) {
  for (u32 handle = 1; handle <= file->highest_handle; handle++) {
    struct bo *bo = &file->bos[handle];
    if (bo->type || bo->mapped) violation("handle %u was never %s", handle, bo->type ? "closed" : "unmapped");
  }
  for (int id = 0; id < MAX_CONTEXTS; id++)
    if (file->syncobjs[id] || (file->contexts[id] && file->contexts[id]->live))
      violation("context %d, or its syncobj, was never destroyed", id);
}

EXPORT int close(int fd) {
  struct file **slot = slot_of(fd);
  // A child closes only its copy, and after vfork it still shares this memory.
  if (slot && (*slot)->opener == getpid()) {
    pthread_mutex_lock(&big_lock);
    if (!settings.lenient) check_nothing_is_left(*slot);
    for (int id = 0; id < MAX_CONTEXTS; id++) free((*slot)->contexts[id]);
    free(*slot);
    *slot = NULL;
    open_files--;
    pthread_mutex_unlock(&big_lock);
  }
  return syscall(SYS_close, fd);
}

// A child closes its copies of the descriptors, and in Linux 6.14 that destroys their contexts.
static void before_child(void) {
  if (!settings.early) return;
  pthread_mutex_lock(&big_lock);
  for (int fd = 0; fd < 1024; fd++)
    if (slot_of(fd)) destroy_contexts(*slot_of(fd));
  pthread_mutex_unlock(&big_lock);
}

#define SPAWN(name) \
  EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
                  const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) { \
    return before_child(), REAL(name)(pid, path, actions, attributes, argv, envp); \
  }
SPAWN(posix_spawn)
SPAWN(posix_spawnp)

// The parent's mappings mean nothing in the child, which may map other things at their addresses.
EXPORT pid_t fork(void) {
  before_child();
  pid_t child = REAL(fork)();
  for (int i = 0; !child && i < MAX_FILES; i++)
    for (u32 handle = 1; files[i] && handle <= files[i]->highest_handle; handle++) files[i]->bos[handle].mapped = NULL;
  return child;
}

EXPORT void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) {
  struct file **slot = fd >= 0 ? slot_of(fd) : NULL;
  if (!slot) return (void *)syscall(SYS_mmap, at, size, access, flags, fd, offset);
  pthread_mutex_lock(&big_lock);
  struct bo *bo;
  void *start = MAP_FAILED;
  int error = injected_fault("MMAP");
  if (!error && !(error = check_mapping(*slot, at, size, offset, &bo))) {
    trace("MMAP %s%s\n", bo_name(bo), flags & MAP_LOCKED ? " locked" : "");
    if (bo->dma_buf >= 0) fd = bo->dma_buf, offset = 0;
    // The limit on locked memory is often less than the heap.
    start = (void *)syscall(SYS_mmap, at, size, access, flags & ~MAP_LOCKED, fd, offset);
    if (start != MAP_FAILED) bo->mapped = start;
  }
  pthread_mutex_unlock(&big_lock);
  if (error) errno = error;
  return start;
}
EXPORT __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size) {
  if (open_files) {
    pthread_mutex_lock(&big_lock);
    for (int i = 0; i < MAX_FILES; i++)
      if (files[i]) forget_mappings(files[i], start, size);
    pthread_mutex_unlock(&big_lock);
  }
  return syscall(SYS_munmap, start, size);
}

static const struct call {
  u32 request;
  const char *name;
  handler *handle;
} calls[] = {
    {0xc0386446, "EXEC_CMD", execute},
    {0xc03064ca, "TIMELINE_WAIT", timeline_wait},
    {0xc0406400, "VERSION", version},
    {0x40086409, "GEM_CLOSE", gem_close},
    {0xc00c642d, "EXPORT", export_bo},
    {0xc00c642e, "IMPORT", import_bo},
    {0xc0386440, "CREATE_HWCTX", create_context},
    {0xc0086441, "DESTROY_HWCTX", destroy_context},
    {0xc0186442, "CONFIG_HWCTX", configure_context},
    {0xc0206443, "CREATE_BO", create_bo},
    {0xc0306444, "GET_BO_INFO", get_bo_info},
    {0xc0186445, "SYNC_BO", sync_bo},
    {0xc0106447, "GET_INFO", get_info},
    {0xc0106448, "SET_STATE", set_state},
    {0xc018644a, "GET_ARRAY", get_array},
    {0xc00864c0, "SYNCOBJ_DESTROY", destroy_syncobj},
};

EXPORT int ioctl(int fd, unsigned long request, ...) {
  void *argument = LAST(void *, request);
  struct file **slot = _IOC_TYPE(request) == 'd' ? slot_of(fd) : NULL;
  if (!slot) return syscall(SYS_ioctl, fd, request, argument);
  for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++) {
    if (_IOC_NR(call->request) != _IOC_NR(request)) continue;
    if (call->request != (u32)request && !settings.lenient)
      violation("%s was sent as %#x", call->name, (u32)request);
    pthread_mutex_lock(&big_lock);
    int error = injected_fault(call->name);
    if (!error && (error = call->handle(*slot, argument)))
      trace("%s fails with %s\n", call->name, strerrorname_np(error));
    pthread_mutex_unlock(&big_lock);
    return error ? fail(error) : 0;
  }
  return fail(EINVAL);
}
