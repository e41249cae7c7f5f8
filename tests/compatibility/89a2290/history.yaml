- "date": |-
    2026-12-26T11:58:43+00:00
  "message": |
    Roll out platform/stable: promoted

    Stackgen-Command: promote
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/stable promoted - 1.0.0, the channel's first
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      stable:
        finished:
          - "1.0.0"
        phase: finished
        target: "1.0.0"
- "date": |-
    2026-12-26T11:58:44+00:00
  "message": |
    Roll out platform/fast: promoted

    Stackgen-Command: promote
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/fast promoted - 1.0.0, the channel's first
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        finished:
          - "1.0.0"
        phase: finished
        target: "1.0.0"
      stable:
        finished:
          - "1.0.0"
        phase: finished
        target: "1.0.0"
- "date": |-
    2026-12-26T11:58:54+00:00
  "message": |
    Roll out platform/fast: promoted

    Stackgen-Command: promote
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/fast promoted - 1.0.0 -> 1.2.0
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            release: "1.0.0"
        finished:
          - "1.0.0"
        phase: running
        target: "1.2.0"
      stable:
        finished:
          - "1.0.0"
        phase: finished
        target: "1.0.0"
- "date": |-
    2026-12-26T11:58:57+00:00
  "message": |
    Roll out platform/fast: 1 moved

    - change web: lab

    Stackgen-Command: rollout step
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/fast moved lab 1.0.0 -> 1.2.0 in wave canary
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            moved: "2026-12-26T11:58:57Z"
            previous: "1.0.0"
            release: "1.2.0"
        finished:
          - "1.0.0"
        phase: running
        target: "1.2.0"
      stable:
        finished:
          - "1.0.0"
        phase: finished
        target: "1.0.0"
- "date": |-
    2026-12-26T11:58:59+00:00
  "message": |
    Roll out platform/fast: 1 failed, halted, rolled-back, 1 returned

    - change web: lab

    Stackgen-Command: rollout step
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/fast failed lab web: it broke (../report.json at 2026-12-26T11:58:57Z)
    Stackgen-Rollout: platform/fast halted - lab failed in wave canary: web: it broke
    Stackgen-Rollout: platform/fast rolled-back - 1.2.0: lab failed in wave canary: web: it broke
    Stackgen-Rollout: platform/fast returned lab 1.2.0 -> 1.0.0
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            release: "1.0.0"
            returned: "1.2.0"
        finished:
          - "1.0.0"
        held:
          - "1.2.0"
        phase: rolled-back
        reason: "lab failed in wave canary: web: it broke"
        target: "1.0.0"
      stable:
        finished:
          - "1.0.0"
        phase: finished
        target: "1.0.0"
- "date": |-
    2026-12-26T11:59:00+00:00
  "message": |
    Roll out platform/stable: promoted

    Stackgen-Command: promote
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/stable promoted - 1.0.0 -> 1.1.0
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            release: "1.0.0"
            returned: "1.2.0"
        finished:
          - "1.0.0"
        held:
          - "1.2.0"
        phase: rolled-back
        reason: "lab failed in wave canary: web: it broke"
        target: "1.0.0"
      stable:
        clusters:
          blue-1:
            release: "1.0.0"
          dev:
            release: "1.0.0"
          edge-1:
            release: "1.0.0"
          shop-1:
            release: "1.0.0"
          staging:
            release: "1.0.0"
        finished:
          - "1.0.0"
        phase: running
        target: "1.1.0"
- "date": |-
    2026-12-26T11:59:03+00:00
  "message": |
    Roll out platform/stable: 1 moved

    - change web: dev

    Stackgen-Command: rollout step
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/stable moved dev 1.0.0 -> 1.1.0 in wave canary
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            release: "1.0.0"
            returned: "1.2.0"
        finished:
          - "1.0.0"
        held:
          - "1.2.0"
        phase: rolled-back
        reason: "lab failed in wave canary: web: it broke"
        target: "1.0.0"
      stable:
        clusters:
          blue-1:
            release: "1.0.0"
          dev:
            moved: "2026-12-26T11:59:02Z"
            previous: "1.0.0"
            release: "1.1.0"
          edge-1:
            release: "1.0.0"
          shop-1:
            release: "1.0.0"
          staging:
            release: "1.0.0"
        finished:
          - "1.0.0"
        phase: running
        target: "1.1.0"
- "date": |-
    2026-12-26T11:59:05+00:00
  "message": |
    Roll out platform/stable: 1 passed, 1 moved

    - change web: staging

    Stackgen-Command: rollout step
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/stable passed dev ready on 1.1.0 (../report.json at 2026-12-26T11:59:03Z)
    Stackgen-Rollout: platform/stable moved staging 1.0.0 -> 1.1.0 in wave early
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            release: "1.0.0"
            returned: "1.2.0"
        finished:
          - "1.0.0"
        held:
          - "1.2.0"
        phase: rolled-back
        reason: "lab failed in wave canary: web: it broke"
        target: "1.0.0"
      stable:
        clusters:
          blue-1:
            release: "1.0.0"
          dev:
            done: true
            moved: "2026-12-26T11:59:02Z"
            previous: "1.0.0"
            release: "1.1.0"
            soaking: "2026-12-26T11:59:05Z"
          edge-1:
            release: "1.0.0"
          shop-1:
            release: "1.0.0"
          staging:
            moved: "2026-12-26T11:59:05Z"
            previous: "1.0.0"
            release: "1.1.0"
        finished:
          - "1.0.0"
        phase: running
        target: "1.1.0"
- "date": |-
    2026-12-26T11:59:07+00:00
  "message": |
    Roll out platform/stable: 1 soaking

    Stackgen-Command: rollout step
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/stable soaking staging ready on 1.1.0 (../report.json at 2026-12-26T11:59:05Z)
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            release: "1.0.0"
            returned: "1.2.0"
        finished:
          - "1.0.0"
        held:
          - "1.2.0"
        phase: rolled-back
        reason: "lab failed in wave canary: web: it broke"
        target: "1.0.0"
      stable:
        clusters:
          blue-1:
            release: "1.0.0"
          dev:
            done: true
            moved: "2026-12-26T11:59:02Z"
            previous: "1.0.0"
            release: "1.1.0"
            soaking: "2026-12-26T11:59:05Z"
          edge-1:
            release: "1.0.0"
          shop-1:
            release: "1.0.0"
          staging:
            moved: "2026-12-26T11:59:05Z"
            previous: "1.0.0"
            release: "1.1.0"
            soaking: "2026-12-26T11:59:07Z"
        finished:
          - "1.0.0"
        phase: running
        target: "1.1.0"
- "date": |-
    2026-12-26T11:59:08+00:00
  "message": |
    Roll out platform/stable: approved

    Stackgen-Command: rollout approve
    Stackgen-Actor: ci
    Stackgen-Rollout: platform/stable approved - wave prod for 1.1.0
  "state": |
    # Written by stackgen. Change the inputs, not this file.
    apiVersion: stackgen/v1
    channels:
      fast:
        clusters:
          lab:
            release: "1.0.0"
            returned: "1.2.0"
        finished:
          - "1.0.0"
        held:
          - "1.2.0"
        phase: rolled-back
        reason: "lab failed in wave canary: web: it broke"
        target: "1.0.0"
      stable:
        approved:
          - prod
        clusters:
          blue-1:
            release: "1.0.0"
          dev:
            done: true
            moved: "2026-12-26T11:59:02Z"
            previous: "1.0.0"
            release: "1.1.0"
            soaking: "2026-12-26T11:59:05Z"
          edge-1:
            release: "1.0.0"
          shop-1:
            release: "1.0.0"
          staging:
            moved: "2026-12-26T11:59:05Z"
            previous: "1.0.0"
            release: "1.1.0"
            soaking: "2026-12-26T11:59:07Z"
        finished:
          - "1.0.0"
        phase: running
        target: "1.1.0"
