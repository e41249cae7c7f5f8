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
