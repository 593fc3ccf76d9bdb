# Alert rules for `hsaprof metrics`. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: hsaprof
    rules:
      # The age includes the time in the queue. Raise the limit if the program queues that much work,
      # or has kernels that never end on purpose.
      - alert: GpuKernelHung
        expr: hsaprof_oldest_kernel_age_seconds > 60
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A kernel on GPU {{ $labels.gpu }} of {{ $labels.instance }} has not finished
          description: "`hsaprof top DIR` names it, and `hsaprof ctl DIR snapshot -o OUT` saves what led up to it."

      # The mean step of the last five minutes, against that of the hour before.
      - alert: GpuStepSlow
        expr: >
          rate(hsaprof_step_duration_seconds_sum[5m]) / rate(hsaprof_step_duration_seconds_count[5m])
          > 1.5 *
          rate(hsaprof_step_duration_seconds_sum[1h] offset 10m)
          / rate(hsaprof_step_duration_seconds_count[1h] offset 10m)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The step {{ $labels.step }} on {{ $labels.instance }} takes half as long again as before
          description: "`hsaprof diff` compares a snapshot with an earlier one."
