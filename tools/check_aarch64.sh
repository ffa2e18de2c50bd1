#!/usr/bin/env bash
# Cross-compiles fastgeo and runs the engine's tests, NEON kernel included, on an emulated Arm CPU.
# Needs Debian, its packages qemu-user and gcc-aarch64-linux-gnu, and a run of tools/check.sh.
set -euo pipefail
source "$(dirname "$0")/venv.sh"
work=$PWD/build/aarch64
root=$work/root

if [ ! -d "$work/site" ]; then
    # Debian's Arm build of Python, unpacked into a folder; the system's own packages are not touched.
    mkdir -p "$work/apt/lists/partial" "$work/apt/archives/partial" "$root"
    touch "$work/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg --extract "$package" "$root"; done
fi
arm_python=(qemu-aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3")
version=$("${arm_python[@]}" -c 'import sysconfig; print(sysconfig.get_python_version())')
[ -d "$work/site" ] || pip install --quiet --target "$work/site" --only-binary :all: --python-version "$version" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    numpy pyarrow xxhash isal maxminddb click rich pandas pytest hypothesis

python setup.py --quiet build_ext # leaves Cython's C under build/cython
rm -rf "$work/src" && mkdir "$work/src" && cp -r src/fastgeo "$work/src" && rm -f "$work"/src/fastgeo/_core/*.so
for module in src/fastgeo/_core/*.pyx; do
    name=$(basename "$module" .pyx)
    sources=("build/cython/${module%.pyx}.c")
    [ "$name" != kernels ] || sources+=(src/fastgeo/_core/c/*.c)
    aarch64-linux-gnu-gcc -O2 -fwrapv -fPIC -shared -DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION \
        -DNPY_TARGET_VERSION=NPY_2_0_API_VERSION -I src/fastgeo/_core/c -I "$work/site/numpy/_core/include" \
        -I "$root/usr/include/python$version" -idirafter "$root/usr/include" \
        "${sources[@]}" -o "$work/src/fastgeo/_core/$name.so"
done

export PYTHONPATH=$work/src:$work/site
"${arm_python[@]}" -c 'from fastgeo._core import kernels; assert kernels.available() == ["neon", "portable"]'
"${arm_python[@]}" -m pytest tests/test_{addresses,search,delimited}.py "$@"
