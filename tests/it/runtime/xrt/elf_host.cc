// Runs an ELF through the real XRT: `xrt-elf-host ELF KERNEL RUNS [XCLBIN | WORD]`. Several runs go
// in one list, each with an output of its own. WORD is for the scratchpad.
#include <xrt/experimental/xrt_elf.h>
#include <xrt/experimental/xrt_ext.h>
#include <xrt/experimental/xrt_kernel.h>
#include <xrt/experimental/xrt_module.h>

constexpr size_t kBytes = 4096;
constexpr unsigned kRunTransactions = 3;

int main(int count, char **argv) {
  const std::string name = argv[2], extra = count > 4 ? argv[4] : "";
  const bool is_wrapped = extra.find(".xclbin") != extra.npos;
  const int runs = std::stoi(argv[3]);

  xrt::device device(0);
  xrt::elf elf{std::string(argv[1])};
  xrt::hw_context context =
      is_wrapped ? xrt::hw_context(device, device.register_xclbin(xrt::xclbin(extra))) : xrt::hw_context(device, elf);
  xrt::kernel kernel = is_wrapped ? xrt::ext::kernel(context, xrt::module(elf), name) : xrt::ext::kernel(context, name);
  std::vector<xrt::bo> buffers;
  for (int i = 0; i <= runs; i++) buffers.push_back(xrt::ext::bo(device, kBytes));

  auto prepare = [&](int output) {
    xrt::run run(kernel);
    if (is_wrapped) {
      run.set_arg(0, kRunTransactions), run.set_arg(1, 0), run.set_arg(2, 0);
    } else if (!extra.empty()) {
      xrt::bo scratchpad = run.get_ctrl_scratchpad_bo();
      *scratchpad.map<int *>() = std::stoi(extra);
      scratchpad.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    }
    run.set_arg(is_wrapped ? 3 : 0, buffers[0]);
    run.set_arg(is_wrapped ? 4 : 1, buffers[output]);
    return run;
  };
  if (runs == 1) {
    xrt::run run = prepare(1);
    run.start();
    return run.wait() != ERT_CMD_STATE_COMPLETED;
  }
  xrt::runlist list(context);
  for (int i = 1; i <= runs; i++) list.add(prepare(i));
  list.execute();
  list.wait();
}
