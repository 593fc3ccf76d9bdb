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
    # Debian 12 has ROCm 5.2.3, and ci/test.sh adds 6.3.3 with micromamba and 7 with debootstrap.
    container:
      image: mambaorg/micromamba:debian12
      # ROCm 7 and some tests mount file systems, in namespaces of their own.
      options: --user root --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends curl gcc git libc6-dev
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
        with:
          components: clippy, rustfmt
      - run: ci/test.sh
        env:
          # Only the tests that read ../shared may skip.
          HSAPROF_NO_SKIP: "1"
