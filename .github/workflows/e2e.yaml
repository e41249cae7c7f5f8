name: e2e

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        flux: [2.7.0, 2.9.4] # the oldest and the newest that stackgen supports
    env:
      E2E_FLUX_VERSION: ${{ matrix.flux }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: helm/kind-action@v1
        with:
          cluster_name: e2e
      - uses: fluxcd/flux2/action@v2.9.4
        with:
          version: ${{ matrix.flux }}

      - name: Install the test tools
        run: |
          # The tests start registries of their own, so the package's service stays off.
          sudo systemctl mask docker-registry.service
          sudo apt-get update --quiet
          sudo apt-get install --quiet --yes --no-install-recommends docker-registry
          make venv

      - name: Install Flux, with the flags of the test bed
        run: |
          flux install --components=source-controller,kustomize-controller,helm-controller
          patch=$(.venv/bin/python - <<'EOF'
          import json
          from tests.bed.controllers import FLAGS
          path = "/spec/template/spec/containers/0/args/-"
          print(json.dumps([{"op": "add", "path": path, "value": flag} for flag in FLAGS]))
          EOF
          )
          for name in source-controller kustomize-controller helm-controller; do
            kubectl --namespace=flux-system patch deployment "$name" --type=json --patch="$patch"
            kubectl --namespace=flux-system rollout status deployment "$name" --timeout=5m
          done

      - name: Run the tests
        run: |
          export E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          kind get kubeconfig --name=e2e > "$E2E_KUBECONFIG"
          # Pods reach the runner at the gateway of kind's Docker network.
          E2E_HOST=$(docker inspect --format='{{.NetworkSettings.Networks.kind.Gateway}}' e2e-control-plane)
          export E2E_HOST="${E2E_HOST:?the kind network has no gateway}"
          make e2e

      - name: Show the controllers' logs
        if: failure()
        run: |
          for name in source-controller kustomize-controller helm-controller; do
            kubectl --namespace=flux-system logs "deployment/$name" --tail=300
          done
