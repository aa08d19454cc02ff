// Queries and settings.
#include "mock.h"

struct query {
  u32 what, size;
  void *reply;
};

struct context_entry {
  u32 id, first_column, columns, pad;
  int64_t pid;
  u64 submitted, completed, migrations, preemptions, errors;
};

static u64 power_mode;

int version(struct file *file, void *argument) {
  struct { int major, minor, patch; size_t name_size; char *name; size_t rest[4]; } *it = argument;
  static const char name[] = "amdxdna_accel_driver";
  (void)file;
  it->major = settings.legacy, it->minor = settings.early || settings.legacy ? 0 : settings.minor, it->patch = 0;
  memcpy(it->name, name, it->name_size < strlen(name) ? it->name_size : strlen(name));
  it->name_size = strlen(name);
  trace("VERSION\n");
  return 0;
}

static int reply(struct query *query, const void *bytes, u32 size) {
  if (settings.early && query->size < size) violation("Linux 6.14 would overrun the reply to query %u", query->what);
  memcpy(query->reply, bytes, query->size < size ? query->size : size);
  return 0;
}

static int list_contexts(struct query *query) {
  struct context_entry *entry = query->reply;
  if (query->size < live_contexts() * sizeof *entry) return EINVAL;
  for (u32 id = 1; id <= settings.foreign; id++) *entry++ = (struct context_entry){.id = id, .columns = 4, .pid = 1};
  for (int i = 0; i < MAX_FILES; i++) {
    for (u32 id = 1; files[i] && id < MAX_CONTEXTS; id++) {
      struct context *it = files[i]->contexts[id];
      if (it && it->live)
        *entry++ = (struct context_entry){
            .id = id, .columns = it->columns, .pid = getpid(), .submitted = it->submitted, .completed = it->finished};
    }
  }
  u32 written = (char *)entry - (char *)query->reply;
  query->size = settings.early ? written : query->size - written;
  return 0;
}

int get_info(struct file *file, void *argument) {
  struct query *query = argument;
  bool npu1 = settings.npu1;
  (void)file;
  trace("GET_INFO %u size=%u\n", query->what, query->size);
  switch (query->what) {
  case 1: {
    struct { u32 column_size; uint16_t columns, rows; u32 version[2]; uint16_t core[8], memory[8], shim[8]; } array = {
        504, npu1 ? 5 : 8, 6, {1, 1}, {4, 2, 2, 16, 4}, {1, 1, 6, 64, 6}, {1, 0, 2, 16, 4}};
    return reply(query, &array, sizeof array);
  }
  case 2: return reply(query, (u32[]){1, 1}, 8);
  case 3: {
    struct { char name[16]; u32 mhz, pad; } clocks[] = {
        {"MP-NPU Clock", npu1 ? 847 : 1267, 0}, {"H Clock", npu1 ? 1600 : 1800, 0}};
    return reply(query, clocks, sizeof clocks);
  }
  case 5: return list_contexts(query);
  case 8: return reply(query, settings.dated ? (u32[]){1, 0, 0, 63} : (u32[]){1, 1, 2, 64}, 16);
  case 9: return reply(query, &power_mode, 8);
  case 12: return settings.early ? EOPNOTSUPP : reply(query, (u64[]){1800, 58, context_limit(), 58, live_contexts()}, 40);
  default: return EOPNOTSUPP;
  }
}

int get_array(struct file *file, void *argument) {
  struct { u32 what, element_size, count, pad; void *reply; } *it = argument;
  // A DMA error in the shim of column 2.
  static const u64 last_fault[] = {11 | 5ull << 32, 1, 2};
  (void)file;
  if (settings.early || it->pad || !it->element_size || !it->count) return EINVAL;
  if (it->what != 2) return EOPNOTSUPP;
  trace("GET_ARRAY %u\n", it->what);
  memcpy(it->reply, last_fault, it->element_size < 24 ? it->element_size : 24);
  it->element_size = 24, it->count = 1;
  return 0;
}

int set_state(struct file *file, void *argument) {
  struct query *query = argument;
  (void)file;
  if (!settings.admin) return EACCES;
  if (query->what != 0) return EOPNOTSUPP;
  u64 mode = *(u64 *)query->reply;
  if (mode > 4 || (mode == 4 && live_contexts())) return EINVAL;
  power_mode = mode;
  trace("SET_STATE power=%lu\n", mode);
  return 0;
}
