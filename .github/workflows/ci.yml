name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # Debian 12 has ROCm 5.2.3, and with micromamba ci/test.sh adds 6.3.3.
    container:
      image: mambaorg/micromamba:debian12
      # Some tests mount small file systems, in namespaces of their own.
      options: --user root --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends curl gcc git libc6-dev
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
        with:
          components: clippy, rustfmt
      - run: ci/test.sh
        env:
          HSAPROF_NO_SKIP: "1"
