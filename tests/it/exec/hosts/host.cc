// `host run|list|elf|full-elf XCLBIN INSTS WORDS N`: an XRT host for a design that adds N to each word.
#include <xrt/experimental/xrt_elf.h>
#include <xrt/experimental/xrt_ext.h>
#include <xrt/experimental/xrt_kernel.h>
#include <xrt/experimental/xrt_module.h>

#include <cstdio>
#include <fstream>
#include <numeric>

constexpr unsigned kRunTransactions = 3;

int main(int, char **argv) {
  const std::string way = argv[1];
  const int words = std::stoi(argv[4]), steps = way == "list" ? 3 : 1;
  xrt::device device(0);
  auto elf = [&] { return xrt::elf(std::string(argv[3])); };
  xrt::hw_context context = way == "full-elf" ? xrt::hw_context(device, elf())
                                              : xrt::hw_context(device, device.register_xclbin(xrt::xclbin(std::string(argv[2]))));
  xrt::kernel kernel = way == "full-elf" ? xrt::ext::kernel(context, "main:sequence")
                       : way == "elf"    ? xrt::ext::kernel(context, xrt::module(elf()), "MLIR_AIE")
                                         : xrt::kernel(context, "MLIR_AIE");
  std::ifstream file(argv[3], std::ios::binary);
  std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  xrt::bo code(device, bytes.size(), XCL_BO_FLAGS_CACHEABLE, way == "full-elf" ? 0 : kernel.group_id(1));
  code.write(bytes.data());

  // Each step goes from one part of this to the next.
  xrt::bo whole = xrt::ext::bo(device, 4 * words * (steps + 1));
  int *data = whole.map<int *>();
  std::iota(data, data + words, 0);
  whole.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  std::vector<xrt::bo> parts;
  for (int i = 0; i <= steps; i++) parts.emplace_back(whole, 4 * words, 4 * words * i);

  ert_cmd_state state = ERT_CMD_STATE_COMPLETED;
  if (way == "run") {
    state = kernel(kRunTransactions, code, bytes.size() / 4, parts[0], parts[1]).wait();
  } else if (way == "elf") {
    state = kernel(kRunTransactions, 0, 0, parts[0], parts[1]).wait();
  } else if (way == "full-elf") {
    state = kernel(parts[0], parts[1]).wait();
  } else {
    xrt::runlist list(context);
    for (int i = 0; i < steps; i++) {
      xrt::run run(kernel);
      run.set_arg(0, kRunTransactions);
      run.set_arg(1, code);
      run.set_arg(2, unsigned(bytes.size()));
      run.set_arg(3, parts[i]);
      run.set_arg(4, parts[i + 1]);
      list.add(run);
    }
    list.execute();
    list.wait();
  }
  whole.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
  int right = 0;
  for (int i = 0; i < words; i++) right += data[steps * words + i] == i + steps * std::stoi(argv[5]);
  std::printf("%s: state %d, %d right\n", argv[1], state, right);
  return right != words;
}
