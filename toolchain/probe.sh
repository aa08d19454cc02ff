#!/bin/sh
# Answers questions about variables and files behind a launcher, for src/tools/launcher/probe.rs.
# Arguments: the STAMP:DIGEST pairs of the last run, then each question's kind and subject.
# An answer is any number of lines `npu-build INDEX=TEXT`.
known=$1 index=0 now=$(date +%s)
shift
export LC_ALL=C
IFS='
'

for tool in cut find printenv readlink sha256sum sort stat; do
    command -v "$tool" >/dev/null || { echo "$tool: not found" >&2 && exit 1; }
done
say() { printf 'npu-build %s=%s\n' "$1" "$2"; }
sum() { sha256sum | cut -c1-64; }

# A digest of the files at and below the paths, and of the compiler's variables. The files are
# hashed again only if their stamp, which covers sizes, times and inodes, is not a known one.
digest() {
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
    say "$index" "$(printf '%s' "$digest$CPATH|$C_INCLUDE_PATH|$CPLUS_INCLUDE_PATH|$CCC_OVERRIDE_OPTIONS" | sum)"
}

while [ $# -gt 0 ]; do
    # shellcheck disable=SC2086 # Some subjects are several lines, which are to be split.
    case $1 in
    var) say "$index" "$(printenv "$2")" ;;
    glob) for path in "${2%"$IFS"*}"/${2##*"$IFS"}; do [ -e "$path" ] && say "$index" "$path"; done ;;
    resolve) [ -e "$2" ] && say "$index" "$(readlink -f "$2")" ;;
    folder) [ -d "$2" ] && say "$index" yes ;;
    program) [ -f "$2" ] && [ -x "$2" ] && say "$index" yes ;;
    trusted) case $(stat -c %u "$2") in 0 | "$(id -u)") say "$index" yes ;; esac ;;
    digest) (set -f && digest $2) ;;
    esac
    index=$((index + 1))
    shift 2
done
say complete yes
