<% import "ci/parts.j2" as parts with context %>
<% if scheduled %>
# Steps the rollouts, once the variable STACKGEN_ROLLOUTS is `true`. Until then it starts no job.
# It is apart from << name >>-render.yaml, whose other settings it shares, since GitHub disables a whole
# file with a schedule after 60 quiet days in a public repository.
name: << name >> rollout

on:
  schedule:
    - cron: "7,22,37,52 * * * *"
<% else %>
# Renders the branch, and checks the clusters. Run by hand, it also steps the rollouts. Settings, all optional:
#   secret STACKGEN_KUBECONFIG      a kubeconfig that can list Flux's objects, for verify and rollouts
#   variable STACKGEN_REPORTS       the agents' reports, for rollouts that can't reach the clusters
#   variable STACKGEN_NO_DEEP       while it is set, the guard doesn't look inside charts: for an outage of a registry
#   secrets STACKGEN_OCI_LOGIN, STACKGEN_SIGNING_KEY and COSIGN_PASSWORD   for `repository.oci`
#   secret STACKGEN_PUSH_TOKEN      if the branch's protection stops GITHUB_TOKEN
#   secret STACKGEN_INSTALL_TOKEN   if stackgen's own repository is private: a token that may only read it
name: << name >> render

on:
  push:
    branches: [<< branch_filter | yaml >>]
  workflow_dispatch:
    inputs:
      allow-removal:
        description: Consent to a removal, as CLUSTER/ADDON (globs work)
        type: string
      skip-waves:
        description: Let a change reach several waves at once
        type: boolean
<% endif %>

permissions: {}

env:
  << parts.variables() | trim | indent(2) >>

jobs:
  render:
<% if scheduled %>
    if: vars.STACKGEN_ROLLOUTS == 'true'
<% else %>
    # A push with GITHUB_TOKEN starts no run. One with STACKGEN_PUSH_TOKEN does, and ends here.
    if: github.event.head_commit.committer.email != 'ci@stackgen.invalid'
<% endif %>
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # GitHub keeps only the newest waiting run, so every run renders the branch's tip, whatever started it.
    concurrency:
      group: << name >>-render
      cancel-in-progress: false
    permissions:
      contents: write
<% if keyless %>
      id-token: write  # for cosign
<% endif %>
    env:
      << parts.identity() | indent(6) >>
      STACKGEN_NO_DEEP: ${{ vars.STACKGEN_NO_DEEP }}
    outputs:
      verify: ${{ steps.render.outputs.verify }}
      waves: ${{ steps.scope.outputs.waves }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ env.STACKGEN_BRANCH }}
          fetch-depth: 0  # If someone deletes the output, the guard finds its memory in the history.
          token: ${{ secrets.STACKGEN_PUSH_TOKEN || github.token }}
      << parts.github_setup() | indent(6) >>
      << parts.github_tools() | indent(6) >>
      - name: Render, commit and push
        id: render
        shell: bash
        env:
<% if not scheduled %>
          ALLOW_REMOVAL: ${{ inputs.allow-removal }}
          SKIP_WAVES: ${{ inputs.skip-waves && 'yes' || '' }}
<% endif %>
          CAN_VERIFY: ${{ secrets.STACKGEN_KUBECONFIG != '' }}
          << parts.github_oci() | indent(10) >>
        run: |
          << parts.cosign_script() | trim >>
<% if scheduled %>
          << (parts.output_script() ~ "commit=$(" ~ parts.stackgen) | indent(10) >> render<< parts.output ~ parts.deep >> --push -o json | jq -r '.commit // .branches[0] // ""')
          [ -n "$commit" ] || exit 0
<% else %>
          << (parts.output_script() ~ parts.stackgen) | indent(10) >> render<< parts.output ~ parts.deep >> --push \
            ${ALLOW_REMOVAL:+--allow-removal "$ALLOW_REMOVAL"} ${SKIP_WAVES:+--skip-waves}
<% endif %>
          if [ "$CAN_VERIFY" = true ]; then
            echo verify=true >> "$GITHUB_OUTPUT"
          else
            echo "::warning::The clusters are not verified, because the secret STACKGEN_KUBECONFIG is not set."
          fi
      # These two also follow a refused render, since a failing rollout must still halt.
      - name: Find the rollout's scope
        id: scope
        if: ${{ !cancelled() && vars.STACKGEN_ROLLOUTS != 'false' }}
        env:
          STEPPED: ${{ vars.STACKGEN_ROLLOUTS }}
        run: |
          << parts.scope_script() | indent(10) >>
          if in_waves; then
            echo waves=true >> "$GITHUB_OUTPUT"
          elif ! << parts.has_rollouts >>; then
            exit 0
          fi
          if [ -z "$STEPPED" ]; then
            echo "::warning::No schedule steps the rollouts. Set the variable STACKGEN_ROLLOUTS to true, or to false if you step them yourself."
          fi
      - name: Step the rollouts
        if: ${{ !cancelled() && github.event_name != 'push' && steps.scope.outputs.waves != 'true' }}
        env:
          STACKGEN_KUBECONFIG: ${{ secrets.STACKGEN_KUBECONFIG }}
          STACKGEN_REPORTS: ${{ vars.STACKGEN_REPORTS }}
          << parts.github_oci() | indent(10) >>
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printf '%s\n' "$STACKGEN_KUBECONFIG" > "$KUBECONFIG")
          << parts.step_script() | trim | indent(10) >>

  # Under `rollout.scope: fleet`. It pushes only to stackgen-rollout and the clusters' branches.
  waves:
    needs: render
    if: ${{ !cancelled() && needs.render.outputs.waves == 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 70
    # Apart from the render's group. A run that is stepping takes up what later merges render.
    concurrency:
      group: << name >>-waves
      cancel-in-progress: false
    permissions:
      contents: write
<% if keyless %>
      id-token: write  # for cosign
<% endif %>
    env:
      << parts.identity() | indent(6) >>
      STACKGEN_NO_DEEP: ${{ vars.STACKGEN_NO_DEEP }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ env.STACKGEN_BRANCH }}
          fetch-depth: 0
          token: ${{ secrets.STACKGEN_PUSH_TOKEN || github.token }}
      << parts.github_setup() | indent(6) >>
      << parts.github_tools() | indent(6) >>
      - name: Step until the change has crossed, or waits for a person
        env:  # Add the variables that checks and notifications name.
          STACKGEN_KUBECONFIG: ${{ secrets.STACKGEN_KUBECONFIG }}
          STACKGEN_REPORTS: ${{ vars.STACKGEN_REPORTS }}
          << parts.github_oci() | indent(10) >>
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printf '%s\n' "$STACKGEN_KUBECONFIG" > "$KUBECONFIG")
          << parts.cosign_script() | trim >>
          << parts.waves_script() | indent(10) >>

  verify:
    needs: [render, waves]
    if: ${{ !cancelled() && needs.render.outputs.verify == 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # Apart from the render's group, so that a fix never waits for the check of what it fixes.
    concurrency:
      group: << name >>-verify
      cancel-in-progress: true
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ env.STACKGEN_BRANCH }}
      << parts.github_setup() | indent(6) >>
      - name: Verify
        env:
          STACKGEN_KUBECONFIG: ${{ secrets.STACKGEN_KUBECONFIG }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printf '%s\n' "$STACKGEN_KUBECONFIG" > "$KUBECONFIG")
          << parts.verify_script() | indent(10) >>
