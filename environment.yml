# Everything that building and testing Braze needs. `./dev` creates it on first use.
name: braze
channels:
  - conda-forge
  - nodefaults
dependencies:
  - bazel=7.7.1
  - buildifier=8.5.1
  - clangxx=22.1.0
  - clang-tools=22.1.0
  - compiler-rt=22.1.0
  - lld=22.1.0
  - llvmdev=22.1.0
  - onednn=3.13.4=threadpool*
  - libabseil=20260107.1
  - gtest=1.18.0
  - sleef=3.9.0
  - libhwy=1.4.0
  - openblas=0.3.34
  - cli11=2.7.2
  - libdeflate=1.25
  - libzip=1.12.1
  - nlohmann_json=3.12.0
  - dlpack=1.3
  - nanobind=2.12.0
  - mpich=5.0.2
  - python=3.12
  - pip
  - ruff=0.16.9
  - mypy=1.20.0
  - numpy=2.5.4
