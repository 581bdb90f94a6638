# Installs the libraries that grading needs, and no part of the assignment, into a private folder.
# The system's own Python is left as it is.
set -euo pipefail
umask 022

suitable() {
  "$1" -c 'import ensurepip, sys
sys.exit(sys.version_info < (3, 11) or sys.version_info[3] != "final")' 2>/dev/null
}

find_python() {
  for name in "python$python_version" python3.14 python3.13 python3.12 python3.11 python3; do
    if suitable "$name"; then
      python=$name
      return
    fi
  done
  if ! python3 -m pip --version >/dev/null 2>&1; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-pip
  fi
  python3 -m pip install --no-cache-dir --target "$home/uv" "uv>=0.8"
  "$home/uv/bin/uv" python install --no-cache --no-bin --install-dir "$home/python" "$python_version"
  rm -r "$home/uv"
  found=("$home/python/cpython-$python_version".*/bin/python3)
  python=${found[0]}
}

# pip would take PyTorch's GPU build, which is gigabytes larger. It still does if this fails.
install_torch_for_the_cpu() {
  "$environment/bin/python" -m pip install --no-cache-dir --target "$home/uv" "uv>=0.8" &&
    "$home/uv/bin/uv" pip install --no-cache --compile-bytecode --python "$environment/bin/python" \
      --torch-backend cpu "${torch[@]}"
}

find_python
"$python" -m venv "$environment"
if [ "${#torch[@]}" -gt 0 ]; then
  install_torch_for_the_cpu || echo "uv could not install PyTorch's CPU build, so pip will choose."
  rm -rf "$home/uv"
fi
"$environment/bin/python" -m pip install --no-cache-dir "${requirements[@]}"

# Without Landlock, the environment may be copied for every submission. These parts are never used.
"$environment/bin/python" -m pip uninstall --quiet --yes debugpy jedi parso pip
find "$environment"/lib/python*/site-packages/{scipy,matplotlib} -name tests -prune -exec rm -r {} +
rm -rf "$environment"/lib/python*/site-packages/torch/{include,test}
echo "Ready: $environment"
