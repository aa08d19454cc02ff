// `misuse PDI INSTS`: a host that makes each mistake with the driver, and then copies 1,024 words.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef uint64_t u64;
typedef uint32_t u32;
enum { CLOSE = 0x09, CREATE_CONTEXT = 0x40, DESTROY, CONFIGURE, CREATE, INFO, SYNC, EXECUTE, QUERY, WAIT = 0xca };
enum { SHARE = 1, HEAP, DEVICE, COMMAND };
enum { NEW = 1, COMPLETED = 4, ERROR };
enum { MIB = 1 << 20, START = 0x3000a001 };

static int npu;
static __thread u64 reply[8];

// Gives the errno. The argument is in words of 64 bits.
#define CALL(number, ...) call(number, (u64[8]){__VA_ARGS__})
#define PAIR(low, high) ((u32)(low) | (u64)(high) << 32)
#define AT(pointer) ((u64)(pointer))

static int call(int number, u64 *argument) {
  memcpy(reply, argument, sizeof reply);
  return ioctl(npu, _IOWR('d', number, reply), reply) ? errno : 0;
}

static u32 create(u32 type, u64 size) {
  assert(CALL(CREATE, 0, 0, size, type) == 0);
  return reply[3] >> 32;
}

static void *map(u32 handle, u64 size, void *at) {
  assert(CALL(INFO, 0, 0, handle) == 0);
  return mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), npu, reply[3]);
}

// Leaves the NPU's address for it in `reply[5]`.
static u32 upload(const char *path) {
  static char bytes[1 << 16];
  size_t size = read(open(path, O_RDONLY), bytes, sizeof bytes);
  u32 handle = create(DEVICE, size);
  assert(CALL(INFO, 0, 0, handle) == 0);
  memcpy((void *)reply[4], bytes, size);
  return handle;
}

static u32 context, command, *packet;

#define STATE_AFTER(...) state_after((u32[16]){__VA_ARGS__})
static u32 state_after(u32 *words) {
  memcpy(packet, words, 64);
  assert(CALL(EXECUTE, 0, 0, context, command, 0, 1) == 0);
  return packet[0] & 15;
}

static void *await_first_command(void *unused) {
  assert(CALL(WAIT, AT(&context), AT(&(u64){0}), INT64_MAX, PAIR(1, 2)) == 0);
  return unused;
}

int main(int count, char **words) {
  assert(count == 3 && (npu = open("/dev/accel/accel0", O_RDWR)) >= 0);
  u32 hints[6] = {0};
  assert(ioctl(npu, _IOWR('d', CREATE, reply), NULL) == -1 && errno == EFAULT);
  assert(CALL(0x7f, 0) == EINVAL && CALL(QUERY, PAIR(99, 8), AT(hints)) == EOPNOTSUPP);
  assert(CALL(QUERY, PAIR(1, 64), 8) == EFAULT);
  assert(CALL(CREATE, 0, 0, 4096, 9) == EINVAL && CALL(CREATE, 0, 0, 0, SHARE) == EINVAL);
  assert(CALL(CREATE, 0, 0, 1ull << 60, SHARE) == ENOMEM && CALL(CREATE, 0, 0, -1, SHARE) == EINVAL);
  assert(CALL(CREATE, 0, 0, MIB, HEAP) == EINVAL && CALL(CREATE, 0, 0, 1024 * MIB, HEAP) == ENOSPC);
  assert(CALL(CREATE, 0, 0, 4096, DEVICE) == EAGAIN);
  assert(CALL(INFO, 0, 0, 77) == ENOENT && CALL(SYNC, 77, 0, 4) == ENOENT && CALL(CLOSE, 77) == EINVAL);
  assert(CALL(CREATE_CONTEXT, 0, 0, AT(hints), 0, PAIR(0, 4)) == ENOENT);

  u64 space = AT(mmap(NULL, 128 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  assert(map(create(HEAP, 64 * MIB), 64 * MIB, (void *)((space | (64 * MIB - 1)) + 1)) != MAP_FAILED);
  assert(CALL(CREATE, 0, 0, 65 * MIB, DEVICE) == EAGAIN);
  assert(CALL(CREATE_CONTEXT, 0, 0, 0, 0, PAIR(0, 4)) == EFAULT);
  assert(CALL(CREATE_CONTEXT, 0, 0, AT(hints), 0, PAIR(0, 36)) == EINVAL);
  for (int i = 0; i < 17; i++) {
    assert(CALL(CREATE_CONTEXT, 0, 0, AT(hints), 0, PAIR(0, 4)) == (i < 16 ? 0 : ENOSPC));
    if (i < 16) context = reply[6];
  }
  command = create(COMMAND, 4096);
  assert(map(command, 8192, NULL) == MAP_FAILED && errno == EINVAL);
  packet = map(command, 4096, NULL);

  u64 units[2] = {1, command};
  assert(CALL(CONFIGURE, context, AT(units), 16) == EINVAL && CALL(CONFIGURE, context, AT(units), 5000) == E2BIG);
  units[1] = upload(words[1]);
  assert(CALL(CONFIGURE, context, AT(units), 8) == EINVAL && CALL(CONFIGURE, context, AT(units), 16) == 0);
  assert(CALL(CONFIGURE, context, AT(units), 16) == EINVAL && CALL(DESTROY, 77) == EINVAL);

  assert(CALL(EXECUTE, 0, 0, 77, command, 0, 1) == EINVAL && CALL(EXECUTE, 0, 0, context, 77, 0, 1) == EINVAL);
  assert(CALL(EXECUTE, 0, 0, context, command, 8, PAIR(1, 1)) == EFAULT);
  assert(CALL(EXECUTE, 0, 0, context, command, AT(&(u32){77}), PAIR(1, 1)) == ENOENT);
  assert(CALL(EXECUTE, 0, 0, context, command, AT(((u32[]){command, command})), PAIR(1, 2)) == EALREADY);
  assert(CALL(WAIT, AT(&context), AT(&(u64){0}), 0, PAIR(1, 0)) == EINVAL);
  assert(CALL(WAIT, AT(&context), AT(&(u64){0}), 0, PAIR(1, 2)) == ETIME);
  pthread_t waiter;
  pthread_create(&waiter, NULL, await_first_command, NULL);

  upload(words[2]);
  u32 code = reply[5], buffer = create(SHARE, 8192), *data = map(buffer, 8192, NULL);
  u32 in = AT(data), out = in + 4096, high = AT(data) >> 32;
  assert(STATE_AFTER(START, 0) == NEW && STATE_AFTER(START | 7 << 23, 1) == NEW);
  pthread_join(waiter, NULL);
  assert(STATE_AFTER(START | 0x7ff << 12, 1) == NEW);
  assert(STATE_AFTER(19 << 23 | 8 << 12 | NEW, 1, 0, 0, 0, 0, 0, 77) == NEW);
  assert(STATE_AFTER(START, 1, 3, 0, 0, 0, 64) == ERROR && packet[1] == ~0u);
  assert(STATE_AFTER(START, 2, 3, 0, code, 0, 64) == ERROR && STATE_AFTER(START, 1, 3, 0, code, 0, 1) == ERROR);
  assert(STATE_AFTER(START, 1, 3, 0, code, 0, 64, in, high, 4096, 0) == ERROR);
  assert(STATE_AFTER(START, 1, 3, 0, code, 0, 64, in, high, out + 4, high) == ERROR);

  if (!fork()) _exit(CALL(CLOSE, buffer) != EPERM || (npu = open("/dev/accel/accel0", O_RDWR)) < 0 || !create(SHARE, 1));
  int status;
  assert(wait(&status) > 0 && status == 0);

  for (int i = 0; i < 1024; i++) data[i] = i;
  assert(STATE_AFTER(START, 1, 3, 0, code, 0, 64, in, high, out, high) == COMPLETED);
  // A mapping outlives its handle.
  assert(CALL(CLOSE, buffer) == 0 && data[1] == 1 && memcmp(data, data + 1024, 4096) == 0);
  puts("copied");
}
