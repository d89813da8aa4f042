# Prometheus rules for the sidecar. They tell installs apart by the labels namespace and job.
groups:
  - name: cdk8s-derive
    rules:
      - alert: Cdk8sDeriveOutputUnreachable
        expr: cdk8s_derive_destination_up == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Git cannot be read or pushed to, though the applier may show Synced. Look for an expired token in the log.
      - alert: Cdk8sDeriveChangesNotPushed
        expr: cdk8s_derive_oldest_unpushed_change_age_seconds > 900
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A change has not reached git in 15 minutes. The log says why.
      - alert: Cdk8sDeriveNoLeader
        expr: max by (namespace, job) (cdk8s_derive_leader) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Every replica stands by. Check the Lease and the rights to it with doctor.
      - alert: Cdk8sDeriveNotReady
        expr: cdk8s_derive_ready == 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: The leader has not finished a round since it began. The log says what it waits for.
      - alert: Cdk8sDeriveWatchStale
        expr: max without (kind) (cdk8s_derive_watch_staleness_seconds) > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A kind has not been heard of in 5 minutes, so its output is frozen. Run doctor.
      - alert: Cdk8sDeriveGone
        expr: >-
          max by (namespace, job) (max_over_time(cdk8s_derive_leader[1d]))
          unless max by (namespace, job) (cdk8s_derive_leader)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No replica of this install answers any more. Look at its pods.
      - alert: Cdk8sDeriveAbsent
        expr: absent(cdk8s_derive_leader)
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: No sidecar is scraped at all. Look at the pods and the scrape configuration.
      - alert: Cdk8sDeriveApplierStuck
        expr: cdk8s_derive_applier_stuck > 0
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.why }}.'
      - alert: Cdk8sDeriveChangesNotApplied
        expr: cdk8s_derive_oldest_unapplied_change_age_seconds > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Output has not become live in 30 minutes. Look at the applier, or at the open pull request.
      - alert: Cdk8sDeriveChangesHeld
        expr: cdk8s_derive_held_changes > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The deletion guard holds changes. Review them with status, and then approve.
      - alert: Cdk8sDeriveSourcesFailing
        expr: cdk8s_derive_sources{outcome="failed"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Sources fail and keep their last output. status lists them.
      - alert: Cdk8sDeriveObjectsRefused
        expr: cdk8s_derive_refused_sources > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The API server refuses objects, and their sources keep what was last applied. status gives the reasons.
      - alert: Cdk8sDeriveApplierOverdue
        expr: cdk8s_derive_overdue_sources > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Output is in git, and the applier has not applied it. status says what it waits for.
      - alert: Cdk8sDeriveProblems
        expr: cdk8s_derive_problems > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Something fails that is no one source, such as a kind that cannot be read. See the log.
      - alert: Cdk8sDeriveWritesFailing
        expr: cdk8s_derive_failing_writes > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Status, finalizers or Events cannot be written, so deletions may hang. Run doctor.
      - alert: Cdk8sDeriveRolloutStopped
        expr: cdk8s_derive_rollout_stopped > 0
        labels: { severity: warning }
        annotations:
          summary: >-
            The roll-out of {{ $labels.generator }} has stopped, and its sources go back to the old version.
            On the new one, {{ $labels.source }} ended as {{ $labels.reason }}. status has the message.
      - alert: Cdk8sDeriveRolloutStalled
        expr: >-
          max by (namespace, job, generator) (cdk8s_derive_rollout_state{state=~"progressing|awaiting-approval"})
        for: 1d
        labels: { severity: info }
        annotations:
          summary: The roll-out of {{ $labels.generator }} has been waiting for a day. status says for what.
      - alert: Cdk8sDeriveHandEdit
        expr: increase(cdk8s_derive_repairs_total[15m]) > 0
        labels: { severity: info }
        annotations:
          summary: Someone edited a generated file, and it was restored. To keep an edit, use pause or pin.
      - alert: Cdk8sDeriveLongPause
        expr: cdk8s_derive_paused > 0
        for: 1d
        labels: { severity: info }
        annotations:
          summary: A pause or pin is a day old. status lists it, and resume ends it.
