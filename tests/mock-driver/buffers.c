// Buffer objects, their mappings, and the heap.
#include "mock.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define IOVA_BASE (1ull << 40)

static u64 next_offset = 4096;

static u64 rounded(u64 size, u64 unit) { return (size + unit - 1) / unit * unit; }
static u64 largest_heap(void) { return settings.early || settings.npu1 ? HEAP_CHUNK : 8 * HEAP_CHUNK; }

struct bo *find_bo(struct file *file, u64 handle) {
  return handle < MAX_BOS && file->bos[handle].type ? &file->bos[handle] : NULL;
}

// Valid until the next call. Command buffers are interchangeable, so they have no number.
const char *bo_name(const struct bo *bo) {
  static const char *const types[] = {"closed", "share", "heap", "dev"};
  static char name[32];
  if (bo->type == CMD) return "cmd";
  snprintf(name, sizeof name, "%s%u", types[bo->type], bo->ordinal);
  return name;
}

char *bo_bytes(struct file *file, const struct bo *bo) {
  char *heap = file->bos[file->chunks[0]].mapped;
  char *bytes = bo->type != DEV ? bo->mapped : heap ? heap + (bo->device_address - HEAP_BASE) : NULL;
  if (!bytes) violation("%s is used while it is not mapped", bo_name(bo));
  return bytes;
}

int heap_take(struct file *file, u64 size, u64 *address) {
  if (!size || size > largest_heap()) return EINVAL;
  if (!file->chunk_count || !file->bos[file->chunks[0]].mapped) return settings.early ? EINVAL : EAGAIN;
  u64 grains = rounded(size, HEAP_GRAIN) / HEAP_GRAIN, end = settings.heap_used / HEAP_GRAIN;
  for (u64 free = 0; free < grains; end++) {
    if (end >= largest_heap() / HEAP_GRAIN) return ENOSPC;
    free = file->heap_taken[end] ? 0 : free + 1;
  }
  u64 last_chunk = (end * HEAP_GRAIN - 1) / HEAP_CHUNK;
  if (last_chunk >= file->chunk_count) return EAGAIN;
  for (u64 chunk = 1; chunk <= last_chunk; chunk++) {
    char *mapped = file->bos[file->chunks[chunk]].mapped;
    if (!mapped) return EAGAIN;
    if (mapped != file->bos[file->chunks[0]].mapped + chunk * HEAP_CHUNK) return EINVAL;
  }
  memset(&file->heap_taken[end - grains], true, grains);
  *address = HEAP_BASE + (end - grains) * HEAP_GRAIN;
  return 0;
}

void heap_give(struct file *file, u64 address, u64 size) {
  memset(&file->heap_taken[(address - HEAP_BASE) / HEAP_GRAIN], false, rounded(size, HEAP_GRAIN) / HEAP_GRAIN);
}

static u32 add_bo(struct file *file, u32 type, u64 size, u64 device_address) {
  u32 handle = 1;
  while (handle < MAX_BOS && (file->bos[handle].type || file->bos[handle].mapped)) handle++;
  if (handle == MAX_BOS) violation("%d buffers are open", MAX_BOS);
  if (handle > file->highest_handle) file->highest_handle = handle;
  if (type == SHARE && settings.iova) device_address = IOVA_BASE + next_offset;
  file->bos[handle] = (struct bo){
      .type = type, .ordinal = ++file->ordinals[type], .size = size, .dma_buf = -1,
      .map_offset = type == DEV ? NO_ADDRESS : next_offset, .device_address = device_address};
  next_offset += rounded(size, 4096);
  return handle;
}

int create_bo(struct file *file, void *argument) {
  struct { u64 flags, vaddr, size; u32 type, handle; } *it = argument;
  u64 address = NO_ADDRESS;
  if (it->flags || it->vaddr || !it->size || it->type < SHARE || it->type > CMD) return EINVAL;
  if (it->type == CMD && settings.early && (it->size < 4 || it->size > 32 << 10)) return EINVAL;
  if (it->size > 4096 * MIB) return ENOMEM;
  if (it->type == HEAP) {
    if (settings.early ? it->size > HEAP_CHUNK : it->size % HEAP_CHUNK != 0) return EINVAL;
    if (file->chunk_count * HEAP_CHUNK + it->size > largest_heap()) return settings.early ? EBUSY : ENOSPC;
    if (it->size != HEAP_CHUNK) violation("the mock has only heaps that grow by 64 MiB");
    address = HEAP_BASE + file->chunk_count * HEAP_CHUNK;
  } else if (it->type == DEV) {
    int error = heap_take(file, it->size, &address);
    if (error) return error;
  }
  it->handle = add_bo(file, it->type, it->size, address);
  if (it->type == HEAP) file->chunks[file->chunk_count++] = it->handle;
  trace("CREATE_BO %s size=%lu\n", bo_name(&file->bos[it->handle]), it->size);
  return 0;
}

int get_bo_info(struct file *file, void *argument) {
  struct { u64 ext, ext_flags; u32 handle, pad; u64 map_offset, vaddr, xdna_addr; } *it = argument;
  struct bo *bo = find_bo(file, it->handle);
  if (it->ext || it->ext_flags || it->pad) return EINVAL;
  if (!bo) return ENOENT;
  it->map_offset = bo->map_offset;
  it->vaddr = bo->type == DEV ? (u64)bo_bytes(file, bo) : bo->mapped ? (u64)bo->mapped : NO_ADDRESS;
  it->xdna_addr = bo->device_address == NO_ADDRESS && !settings.early ? it->vaddr : bo->device_address;
  trace("GET_BO_INFO %s\n", bo_name(bo));
  return 0;
}

int sync_bo(struct file *file, void *argument) {
  struct { u32 handle, direction; u64 offset, size; } *it = argument;
  struct bo *bo = find_bo(file, it->handle);
  if (!bo) return ENOENT;
  if (settings.early && bo->type == CMD) return EOPNOTSUPP;
  if (!settings.early && (it->offset >= bo->size || it->offset + it->size < it->size)) return EINVAL;
  trace("SYNC_BO %s\n", bo_name(bo));
  return 0;
}

int gem_close(struct file *file, void *argument) {
  struct { u32 handle, pad; } *it = argument;
  struct bo *bo = find_bo(file, it->handle);
  if (!bo && !settings.lenient) violation("handle %u is closed, but not open", it->handle);
  if (!bo) return EINVAL;
  if (in_use(file, it->handle) && !settings.lenient) violation("%s is closed while in use", bo_name(bo));
  trace("GEM_CLOSE %s\n", bo_name(bo));
  if (bo->type == DEV) heap_give(file, bo->device_address, bo->size);
  if (bo->dma_buf >= 0) syscall(SYS_close, bo->dma_buf);
  bo->type = 0;
  return 0;
}

int check_mapping(struct file *file, void *address, size_t size, u64 offset, struct bo **found) {
  for (struct bo *bo = file->bos; bo <= &file->bos[file->highest_handle]; bo++) {
    if (!bo->type || bo->map_offset != offset) continue;
    if (rounded(size, 4096) > rounded(bo->size, 4096)) return EINVAL;
    if (bo->mapped && settings.early) return EEXIST;
    if (bo->mapped || size < bo->size) violation("%s must be mapped once, and whole", bo_name(bo));
    if (bo->type == HEAP && (!address || (u64)address % HEAP_CHUNK))
      violation("the firmware rejects a heap that is not aligned to 64 MiB");
    *found = bo;
    return 0;
  }
  return EINVAL;
}

void forget_mappings(struct file *file, char *start, size_t size) {
  for (u32 handle = 1; handle <= file->highest_handle; handle++) {
    struct bo *bo = &file->bos[handle];
    if (!bo->mapped || bo->mapped < start || bo->mapped >= start + size) continue;
    if (in_use(file, handle) && !settings.lenient) violation("%s is unmapped while in use", bo_name(bo));
    bo->mapped = NULL;
  }
}

// A dma-buf is a memory file. The first export moves the buffer's pages into one.
int export_bo(struct file *file, void *argument) {
  struct { u32 handle, flags; int fd; } *it = argument;
  struct bo *bo = find_bo(file, it->handle);
  if (it->flags & ~(O_CLOEXEC | O_RDWR)) return EINVAL;
  if (!bo) return ENOENT;
  if (bo->type == DEV) return EOPNOTSUPP;
  if (bo->dma_buf < 0) {
    bo->dma_buf = memfd_create("mock-dma-buf", MFD_CLOEXEC);
    if (pwrite(bo->dma_buf, bo_bytes(file, bo), rounded(bo->size, 4096), 0) < 0) return errno;
    syscall(SYS_mmap, bo->mapped, bo->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, bo->dma_buf, 0);
  }
  it->fd = fcntl(bo->dma_buf, F_DUPFD_CLOEXEC, 0);
  trace("EXPORT %s\n", bo_name(bo));
  return 0;
}

int import_bo(struct file *file, void *argument) {
  struct { u32 handle, flags; int fd; } *it = argument;
  struct stat given, held;
  if (fstat(it->fd, &given)) return EBADF;
  if (given.st_nlink || fcntl(it->fd, F_GET_SEALS) < 0) return EINVAL;
  for (it->handle = 1; it->handle <= file->highest_handle; it->handle++) {
    struct bo *bo = find_bo(file, it->handle);
    if (bo && !fstat(bo->dma_buf, &held) && held.st_ino == given.st_ino) return 0;
  }
  if (settings.early) return EINVAL;
  it->handle = add_bo(file, SHARE, given.st_size, NO_ADDRESS);
  file->bos[it->handle].dma_buf = fcntl(it->fd, F_DUPFD_CLOEXEC, 0);
  trace("IMPORT %s\n", bo_name(&file->bos[it->handle]));
  return 0;
}
