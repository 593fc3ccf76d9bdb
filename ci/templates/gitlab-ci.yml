# Copy this into .gitlab-ci.yml, or include it. It needs a runner with an AMD GPU, on which
# `hsaprof doctor` passes. Change the runner's tag, and the two commands under `variables`.

.hsaprof:
  tags: [amd-gpu]
  # Two jobs on one GPU would disturb each other's times.
  resource_group: amd-gpu

hsaprof-selftest:
  extends: .hsaprof
  timeout: 40 minutes
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_PIPELINE_SOURCE == "web"
  script:
    - hsaprof selftest -o hsaprof-selftest.json --junit selftest.xml
  artifacts:
    when: always
    paths: [hsaprof-selftest.json]
    reports:
      junit: selftest.xml

hsaprof-gate:
  extends: .hsaprof
  needs: [hsaprof-selftest]
  timeout: 60 minutes
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # Both run at the top of a checkout.
    BUILD: make
    BENCHMARK: ./build/benchmark
    RUNS: "5"
    FAIL_OVER: 5%
    # The base commit must be among those fetched.
    GIT_DEPTH: "0"
  script:
    - work=$PWD/hsaprof-gate
    - rm -rf "$work"
    - git worktree prune
    - git worktree add --detach "$work/base" "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - git worktree add --detach "$work/new" HEAD
    - |
      for side in base new; do
        (cd "$work/$side" && bash -ec "$BUILD")
      done
    - |
      for run in $(seq "$RUNS"); do
        for side in base new; do
          (cd "$work/$side" && hsaprof run -d "$work/runs/$side/$run" -- bash -ec "$BENCHMARK")
        done
      done
    - hsaprof diff --base "$work"/runs/base/* --new "$work"/runs/new/* --fail-over "$FAIL_OVER" --markdown diff.md --junit diff.xml
  artifacts:
    when: always
    paths: [diff.md, hsaprof-gate/runs]
    reports:
      junit: diff.xml
