name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: mambaorg/micromamba:debian12
      # The packages are tried on ROCm 7, in a root that is mounted in a namespace of its own.
      options: --user root --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends curl gcc git libc6-dev
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - run: ci/package.sh wheel deb
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/packages
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: packages
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./*.whl ./*.deb
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
