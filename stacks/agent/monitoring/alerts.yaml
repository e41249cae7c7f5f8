# Every commit, whatever it touched, makes each addon `progressing` for a moment. So no rule alerts
# on that state alone, and none lets such a moment restart the clock on a failure.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: stackgen-agent
spec:
  groups:
    - name: stackgen
      rules:
        - alert: StackgenAddonFailed
          expr: |
            max by (cluster, addon) (max_over_time(stackgen_addon_state{state="failed"}[10m])) == 1
            and on (cluster, addon) stackgen_addon_state{state=~"failed|progressing"} == 1
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.addon }} is failing on {{ $labels.cluster }}"
            description: The agent's page and `stackgen verify` give the cause.
        - alert: StackgenAddonStuck
          expr: |
            max by (cluster, addon) (stackgen_addon_state{state=~"progressing|missing"}) == 1
            unless on (cluster, addon) max_over_time(stackgen_addon_state{state=~"ready|paused|failed"}[15m]) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.addon }} is not getting ready on {{ $labels.cluster }}"
            description: It may be waiting for another addon, which the agent's page names.
        - alert: StackgenWorkloadDown
          expr: max by (cluster, addon, workload) (stackgen_workload_down) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.workload }} of {{ $labels.addon }} is down on {{ $labels.cluster }}"
            description: It has fewer pods available than its update strategy allows. The agent's page says why.
        - alert: StackgenAddonUnstable
          expr: |
            max by (cluster, addon) (changes(stackgen_addon_disrupted_timestamp_seconds[15m])) > 0
            unless on (cluster, addon) min_over_time(stackgen_addon_state{state="failed"}[5m]) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.addon }} keeps crashing or going down on {{ $labels.cluster }}"
            description: No rollout's soak can end while it does. Look at its pods' restarts.
        # A hub's agent can't read its spokes' workloads, which is left to the agents on the spokes.
        - alert: StackgenWorkloadsUnchecked
          expr: max by (cluster) (stackgen_cluster_workloads_unchecked{spoke="false"}) == 1
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "The agent does not read the workloads of {{ $labels.cluster }}"
            description: A chart whose pods have died stays ready. The agent's page says why.
        - alert: StackgenClusterProblem
          expr: max by (cluster, reason) (stackgen_cluster_problem{state=~"failed|missing"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.cluster }} does not follow git: {{ $labels.reason }}"
            description: Its root or source is failing, suspended or missing, or a removed addon is left over.
        - alert: StackgenSyncStuck
          expr: max by (cluster, reason) (stackgen_cluster_problem{state="progressing"}) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.cluster }} is not catching up with git: {{ $labels.reason }}"
            description: Check that Flux's controllers run, and that waiting addons don't hold all their workers.
        - alert: StackgenClusterUnreachable
          expr: max by (cluster) (stackgen_cluster_state{state="unreachable"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The agent can't read {{ $labels.cluster }}"
            description: Nothing is known about its addons. The agent's log gives the cause.
        - alert: StackgenAgentAbsent
          expr: absent(stackgen_cluster_state)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No stackgen agent reports
            description: The agent is down or is not scraped, so no other stackgen alert can fire.
        - alert: StackgenPushFailing
          expr: increase(stackgen_push_failures_total[5m]) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The agent can't push its reports
            description: Its log has git's message.
