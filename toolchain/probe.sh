#!/bin/sh
# Finds and identifies the tools behind a launcher, as src/tools/find does without one.
# Arguments, each perhaps empty: the aiecc, mlir-aie and Peano that the user named; the mlir-aie and
# Peano of the calling machine; and the STAMP:DIGEST pairs of the last run.
aiecc=$1 known=$6
export LC_ALL=C

say() { printf 'npu-build %s=%s\n' "$1" "$2"; }
program() { command -v "$1" 2>/dev/null; }
prefix_of() { [ -n "$1" ] && dirname "$(dirname "$(readlink -f "$1")")"; }

# package WHEEL_FOLDER PROGRAM PLACE...: the first place that is, or holds, the package.
package() {
    wheel=$1 wanted=$2
    shift 2
    for place; do
        [ -n "$place" ] || continue
        for root in "$place"/lib/python3*/site-packages/"$wheel" "$place"; do
            if [ -x "$root/bin/$wanted" ] || [ -x "$root/bin/$wanted.py" ]; then
                (cd "$root" && pwd)
                return
            fi
        done
    done
}

if [ -n "$2" ]; then
    mlir_aie=$(package mlir_aie aiecc "$2")
else
    aiecc=$(program "${aiecc:-$AIECC_PATH}")
    on_path=$(program aiecc || program aiecc.py)
    mlir_aie=$(package mlir_aie aiecc "$(prefix_of "$1")" "$MLIR_AIE_INSTALL_DIR" \
        "$(prefix_of "$aiecc")" "$4" "$VIRTUAL_ENV" "$(prefix_of "$on_path")")
fi
if [ -z "$aiecc$1" ] && [ -n "$mlir_aie" ]; then
    aiecc=$(program "$mlir_aie/bin/aiecc" || program "$mlir_aie/bin/aiecc.py")
fi
if [ -n "$3" ]; then
    peano=$(package llvm-aie clang++ "$3")
else
    peano=$(package llvm-aie clang++ "$PEANO_INSTALL_DIR" "${mlir_aie:+$mlir_aie/../llvm-aie}" \
        "${mlir_aie:+$mlir_aie/peano}" "${mlir_aie:+$mlir_aie/../peano}" "$5")
fi

case $mlir_aie in */lib/python3*/site-packages/mlir_aie) PATH=${mlir_aie%/lib/python3*}/bin:$PATH ;; esac
PATH=${mlir_aie:+$mlir_aie/bin:}$PATH:${XILINX_XRT:-/opt/xilinx/xrt}/bin
aiebu=$(program aiebu-asm)
objcopy=$(program "${peano:-/none}/bin/llvm-objcopy" || program llvm-objcopy)
archiver=$(program "${peano:-/none}/bin/llvm-ar" || program llvm-ar)

say path "$PATH"
say aiecc "$aiecc"
say mlir_aie "$mlir_aie"
say peano "$peano"
say python3 "$(program python3 || program python)"
say aiebu-asm "$aiebu"
say llvm-objcopy "$objcopy"
say llvm-ar "$archiver"
m=${mlir_aie:-/none} p=${peano:-/none}
for info in "$m"/../mlir_aie*.dist-info; do say 'mlir_aie wheel' "${info##*/}"; done
for info in "$p"/../llvm_aie*.dist-info; do say 'peano wheel' "${info##*/}"; done

for tool in find stat sha256sum sort cut; do
    program "$tool" >/dev/null || { echo "$tool: not found" >&2 && exit 1; }
done
sum() { sha256sum | cut -c1-64; }
now=$(date +%s)

# identify PART PATH...: a digest of the files at and below the paths, and of the compiler's variables.
identify() {
    part=$1
    shift
    for path; do
        shift
        [ -e "$path" ] && set -- "$@" "$path"
    done
    [ $# -gt 0 ] || return 0
    listing=$(find -L "$@" -type f ! -name '*.pyc' -exec stat -L -c '%Z %s %i %y %z %n' {} + | sort -n)
    stamp=$(printf '%s' "$listing" | sum)
    case $known in
    *"$stamp:"*) digest=${known#*"$stamp:"} digest=${digest%% *} ;;
    *) digest=$(for path; do
        (if [ -d "$path" ]; then
            cd "$path" && find -L . -type f ! -name '*.pyc' -exec sha256sum {} + | sort
        else sum <"$path"; fi)
    done | sum) ;;
    esac
    # A file that has only just changed could change again under the same stamp.
    newest=$(printf '%s' "$listing" | tail -n 1 | cut -d ' ' -f 1)
    [ "${newest:-0}" -lt $((now - 1)) ] && say settled "$stamp:$digest"
    # shellcheck disable=SC2153 # CPATH is the compiler's.
    variables="$CPATH|$C_INCLUDE_PATH|$CPLUS_INCLUDE_PATH|$CCC_OVERRIDE_OPTIONS"
    say digest "$(printf '%s' "$digest$variables" | sum) $part"
}

identify Peano "$p/bin/clang++" "$archiver" "$p"/lib/*.so* "$p/lib/clang" "$p/include" \
    "$m/include/aie_api" "$m/include/aie_kernels" "$m/aie_runtime_lib/AIE2" "$m/aie_runtime_lib/AIE2P"
identify "Peano's linker" "$p/bin/opt" "$p/bin/llc" "$p/bin/clang" "$p/bin/ld.lld" "$p/bin/llvm-link" \
    "$p"/lib/*.so* "$p"/lib/aie2* "$p"/lib/clang/*/lib "$objcopy"
case $aiecc in
*.py) identify aiecc "$aiecc" "$m/bin" "$m/python/aie/compiler" "$m/python/aie/_mlir_libs" ;;
*) identify aiecc "$aiecc" "$m/bin/aiecc" "$m/bin/bootgen" "$m"/lib/*.so* "$m/lib/regdb" ;;
esac
identify aiebu-asm "$aiebu" "${aiebu%/*}/unwrapped/aiebu-asm"
say complete yes
