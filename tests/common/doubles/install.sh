#!/bin/sh
# Lays out doubles of AMD's tools as their wheels do: install.sh HOME RELEASE [SITE_PACKAGES]
set -eu
home=$1 release=$2 site=${3:-$1/venv/lib/python3.12/site-packages}
here=$(dirname "$0")

case $release in
1.[012].*) peano=19.0.0.2025121501 ;;
1.3.*) peano=21.0.0.2026062301 ;;
1.4.0) peano=21.0.0.2026072001 ;;
1.4.[12]) peano=21.0.0.2026080301 ;;
1.4.3) peano=22.0.0.2026090701 ;;
*) peano=22.0.0.2026092101+0006955e ;;
esac

mkdir -p "$home/code" "$home/xrt" "$home/venv/bin" "$site/llvm_aie-$peano.dist-info" \
    "$site/mlir_aie-$release.dist-info" "$site/mlir_aie/bin" "$site/mlir_aie/include/aie_api" \
    "$site/llvm-aie/bin" "$site/llvm-aie/lib/aie2p-none-unknown-elf"
cp "$here"/*.py "$home/code"
for npu in npu1 npu2; do
    cp "$here/../../data/samples/passthrough_$npu/final.xclbin" "$home/code/$npu.xclbin"
done
: >"$site/mlir_aie/include/aie_api/aie.hpp"
: >"$site/llvm-aie/lib/aie2p-none-unknown-elf/libc.a"
: >"$home/venv/pyvenv.cfg"

# double RELEASE FILE...
double() {
    version=$1
    shift
    for file; do
        # shellcheck disable=SC2016 # The double expands these.
        printf '#!/bin/sh\nexec /usr/bin/python3 -IS "%s/code/main.py" "%s" %s "$0" "$@"\n' \
            "$home" "$home" "$version" >"$file"
    done
    chmod +x "$@"
}

double 0 "$home/xrt/xclbinutil" "$home/xrt/aiebu-asm"
for tool in clang++ clang opt llc ld.lld llvm-ar; do
    double 0 "$site/llvm-aie/bin/$tool"
done
double 0 "$site/mlir_aie/bin/llvm-objcopy" "$site/mlir_aie/bin/aie-translate"
case $release in
1.[012].*) double "$release" "$site/mlir_aie/bin/aiecc.py" ;;
*) double "$release" "$site/mlir_aie/bin/aiecc" ;;
esac
