# Copy this to .github/workflows/gpu.yml. It needs a self-hosted runner with an AMD GPU, on which
# `hsaprof doctor` passes. Change the runner's labels, and the two commands under `env`.
name: GPU

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  # Both run at the top of a checkout.
  BUILD: make
  BENCHMARK: ./build/benchmark
  RUNS: "5"
  FAIL_OVER: 5%

defaults:
  run:
    shell: bash

jobs:
  selftest:
    # A pull request from a fork would run a stranger's code on your machine.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, amd-gpu]
    timeout-minutes: 40
    steps:
      - name: Test the GPU
        run: hsaprof selftest -o "$RUNNER_TEMP/hsaprof-selftest.json" --junit "$RUNNER_TEMP/selftest.xml"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: hsaprof-selftest
          path: |
            ${{ runner.temp }}/hsaprof-selftest.json
            ${{ runner.temp }}/selftest.xml

  # Give each GPU one runner, so that no other job shares it meanwhile.
  gate:
    needs: selftest
    if: github.event_name == 'pull_request'
    runs-on: [self-hosted, linux, amd-gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: new
          persist-credentials: false
      - name: Build both sides
        run: |
          for side in base new; do
            (cd "$side" && bash -ec "$BUILD")
          done
      - name: Profile them in turns
        run: |
          for run in $(seq "$RUNS"); do
            for side in base new; do
              (cd "$side" && hsaprof run -d "$RUNNER_TEMP/runs/$side/$run" -- bash -ec "$BENCHMARK")
            done
          done
      - name: Compare
        run: |
          hsaprof diff --base "$RUNNER_TEMP"/runs/base/* --new "$RUNNER_TEMP"/runs/new/* \
            --fail-over "$FAIL_OVER" --markdown "$RUNNER_TEMP/diff.md" --junit "$RUNNER_TEMP/diff.xml"
      - name: Show the comparison
        if: ${{ !cancelled() }}
        run: |
          if [ -f "$RUNNER_TEMP/diff.md" ]; then cat "$RUNNER_TEMP/diff.md" >>"$GITHUB_STEP_SUMMARY"; fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: hsaprof-diff
          path: |
            ${{ runner.temp }}/diff.*
            ${{ runner.temp }}/runs
