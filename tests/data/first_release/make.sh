#!/bin/bash
# make.sh CHECKOUT PROGRAM SAVER: writes the folder `stored` again. README.md says what it needs.
set -euo pipefail
checkout=$(realpath "$1") program=$(realpath "$2") saver=$(realpath "$3")
here=$(realpath "$(dirname "$0")")
stored=$here/stored
work=/tmp/npu-build-0.1.0
mkdir "$work"
trap 'rm -rf "$work"' EXIT
rm -rf "$stored"
mkdir -p "$stored/json"

# The manual's examples and commands, and the options of each command.
# shellcheck disable=SC2016
(cd "$checkout" && for page in README.md docs/{cargo,cli,designs,library,npu-toml,simulator,toolchains}.md; do
  awk '/^```(sh|rust|toml)/ { shown = 1 } shown { print } /^```$/ { shown = 0 }' "$page"
done && echo '```sh' && grep '^|' README.md | grep -oP '`\Knpu-build [^`]*' && echo '```') >"$stored/manual.md"
for command in build run check inspect doctor setup devices new 'cache gc'; do
  # shellcheck disable=SC2046,SC2086
  echo "$command:" $("$program" $command --help | grep -oP '^ {2,6}(-\w, )?\K--?[\w-]+')
done >"$stored/options.txt"

cp -r "$here/project" "$work"
cd "$work"
"$program" new --rust demo --library https://example.com/npu-build
mv demo/Cargo.toml demo/Cargo.toml.in
mv demo "$stored"

# A build for an NPU, and the cache that it leaves.
cd project
"$here/tools.sh" "$work/tools"
export REAL_TOOLS=$PEANO_INSTALL_DIR/bin:$PATH PATH=$work/tools/xrt:$PATH
export MLIR_AIE_INSTALL_DIR=$work/tools/mlir_aie PEANO_INSTALL_DIR=$work/tools/peano
NPU_BUILD_CACHE=$stored/cache "$program" build --json >"$stored/json/build.json"
NPU_BUILD_CACHE=$stored/cache "$program" cache stats --json | sed "s|$stored/||" >"$stored/json/cache.json"
mkdir "$stored/prebuilt"
cp -r build/scale "$stored/prebuilt"

export NPU_BUILD_CACHE=$work/cache
"$program" run --backend sim --out y=y.npy
"$program" run --backend sim --expect y=y.npy --json >"$stored/json/run.json"
"$program" check --json >"$stored/json/check.json"
"$program" inspect design.mlir --json >"$stored/json/inspect-design.json"
"$program" inspect build/scale/npu2/scale.json --json >"$stored/json/inspect-artifact.json"

# A build for the simulator, for any x86-64 CPU instead of this one.
printf '#!/bin/sh\nexec g++ "$@" -march=x86-64\n' >"$work/g++"
chmod +x "$work/g++"
CXX=$work/g++ "$saver" "$stored/simulator"
sed -zi 's/"cpu_features": \[[^]]*\]/"cpu_features": []/' "$stored/simulator/design.json"
