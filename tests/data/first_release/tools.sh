#!/bin/sh
# tools.sh FOLDER: lays out AMD's tools as scripts that call those on the search path $REAL_TOOLS.
#
# A cache key covers the tools' bytes, so do not change the scripts. Without the variable, they only answer `--help`.
set -eu
mkdir -p "$1/mlir_aie/bin" "$1/peano/bin" "$1/xrt"
cd "$1"
for tool in mlir_aie/bin/aiecc xrt/xclbinutil peano/bin/clang++ peano/bin/clang peano/bin/opt peano/bin/llc \
  peano/bin/ld.lld peano/bin/llvm-link peano/bin/llvm-ar peano/bin/llvm-objcopy; do
  cat >"$tool" <<'SCRIPT'
#!/bin/sh
[ "$*" = --help ] && echo "--no-progress" && exit
PATH=${REAL_TOOLS:?} exec "${0##*/}" "$@"
SCRIPT
  chmod +x "$tool"
done
