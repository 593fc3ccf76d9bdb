# promtool test rules ci/templates/prometheus-alerts-test.yml
rule_files:
  - prometheus-alerts.yml
tests:
  - name: a kernel hangs after ten minutes, while another GPU has a deep queue
    interval: 1m
    input_series:
      - series: hsaprof_oldest_kernel_age_seconds{gpu="0000:03:00.0", instance="node"}
        values: 0x10 60+60x10
      - series: hsaprof_oldest_kernel_age_seconds{gpu="0000:04:00.0", instance="node"}
        values: 20x21
    alert_rule_test:
      - alertname: GpuKernelHung
        eval_time: 12m
      - alertname: GpuKernelHung
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, gpu: "0000:03:00.0", instance: node }
            exp_annotations:
              summary: A kernel on GPU 0000:03:00.0 of node has not finished
              description: "`hsaprof top DIR` names it, and `hsaprof ctl DIR snapshot -o OUT` saves what led up to it."

  - name: after 80 minutes one step doubles, one gains a fifth, and one stops coming
    interval: 1m
    input_series:
      - series: hsaprof_step_duration_seconds_count{step="decode", instance="node"}
        values: 0+100x100
      - series: hsaprof_step_duration_seconds_sum{step="decode", instance="node"}
        values: 0+10x80 820+20x19
      - series: hsaprof_step_duration_seconds_count{step="prefill", instance="node"}
        values: 0+100x100
      - series: hsaprof_step_duration_seconds_sum{step="prefill", instance="node"}
        values: 0+10x80 812+12x19
      - series: hsaprof_step_duration_seconds_count{step="idle", instance="node"}
        values: 0+100x80 8000x19
      - series: hsaprof_step_duration_seconds_sum{step="idle", instance="node"}
        values: 0+10x80 800x19
    alert_rule_test:
      - alertname: GpuStepSlow
        eval_time: 82m
      - alertname: GpuStepSlow
        eval_time: 91m
        exp_alerts:
          - exp_labels: { severity: warning, step: decode, instance: node }
            exp_annotations:
              summary: The step decode on node takes half as long again as before
              description: "`hsaprof diff` compares a snapshot with an earlier one."
