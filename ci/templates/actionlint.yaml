# Tells actionlint of the runner's label in github-actions.yml.
self-hosted-runner:
  labels: [amd-gpu]
