// Runs one scenario through the real XRT: `xrt-host SCENARIO XCLBIN INSTS [RUNS]`. The tests in
// mod.rs and the benchmark do the same through the runtime.
#include <xrt/experimental/xrt_kernel.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_hw_context.h>
#include <xrt/xrt_kernel.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <numeric>

constexpr size_t kBytes = 4096;
constexpr unsigned kRunTransactions = 3;
constexpr int kFirstBuffer = 3;

using Clock = std::chrono::steady_clock;

static long nanoseconds_since(Clock::time_point start) { return (Clock::now() - start).count(); }

static void require(bool holds) {
  if (!holds) throw std::runtime_error("the run failed, or gave the wrong result");
}

int main(int, char **argv) {
  const std::string scenario = argv[1];
  auto start = Clock::now();

  xrt::device device(0);
  xrt::xclbin xclbin{std::string(argv[2])};
  device.register_xclbin(xclbin);
  xrt::hw_context context(device, xclbin.get_uuid());
  xrt::kernel kernel(context, scenario == "second-kernel" ? "SECOND" : "MLIR_AIE");
  std::ifstream file(argv[3], std::ios::binary);
  std::vector<char> words(std::istreambuf_iterator<char>(file), {});
  xrt::bo code(device, words.size(), XCL_BO_FLAGS_CACHEABLE, kernel.group_id(1));
  code.write(words.data());
  code.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  const long load = nanoseconds_since(start);

  auto buffer = [&](size_t bytes) { return xrt::bo(device, bytes, XRT_BO_FLAGS_HOST_ONLY, kernel.group_id(kFirstBuffer)); };
  std::vector<xrt::bo> buffers;
  if (scenario == "sub-buffers") {
    xrt::bo parent = buffer(3 * kBytes);
    buffers = {xrt::bo(parent, kBytes, 64), xrt::bo(parent, kBytes, 2 * kBytes)};
  } else {
    for (int i = 0; i < (scenario == "eight-buffers" ? 8 : 2); i++) buffers.push_back(buffer(kBytes));
  }
  auto prepare = [&] {
    xrt::run run(kernel);
    run.set_arg(0, kRunTransactions);
    run.set_arg(1, code);
    run.set_arg(2, unsigned(words.size()));
    for (size_t i = 0; i < buffers.size(); i++) run.set_arg(kFirstBuffer + i, buffers[i]);
    if (scenario == "eight-buffers") run.set_arg(kFirstBuffer + 8, 0xabcdu);
    return run;
  };
  auto dispatch = [](xrt::run &run) {
    run.start();
    require(run.wait() == ERT_CMD_STATE_COMPLETED);
  };

  if (scenario == "time") {
    const int runs = std::stoi(argv[4]);
    xrt::run run = prepare();
    dispatch(run);
    start = Clock::now();
    for (int i = 0; i < runs; i++) dispatch(run);
    std::printf("%ld %ld\n", load, nanoseconds_since(start) / runs);
    return 0;
  }

  int *input = buffers[0].map<int *>();
  std::iota(input, input + kBytes / 4, 0);
  buffers[0].sync(XCL_BO_SYNC_BO_TO_DEVICE);
  if (scenario == "chain") {
    xrt::runlist list(context);
    for (int i = 0; i < 30; i++) list.add(prepare());
    list.execute();
    list.wait();
  } else {
    xrt::run run = prepare();
    dispatch(run);
  }
  xrt::bo &output = buffers.back();
  output.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
  require(std::equal(input, input + kBytes / 4, output.map<int *>()));
}
