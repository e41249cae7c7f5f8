<% import "ci/parts.j2" as parts with context %>
# Checks a pull request. It can't write, and a fork's run gets no secrets, so it is safe for forks.
# << name >>-comment.yaml posts the plan.
name: << name >> plan

on:
  pull_request:
    branches: [<< branch_filter | yaml >>]

permissions: {}

concurrency:
  group: << name >>-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  << parts.variables() | trim | indent(2) >>

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2  # the trial merge, and the branch that it is merged into
<% if not output_branch %>
          persist-credentials: false
<% endif %>
      << parts.github_setup() | indent(6) >>
      << parts.github_tools() | indent(6) >>
      - name: Validate
        run: |
          : > "$RUNNER_TEMP/plan.md"  # If it stays empty, the comment says that there is no plan.
          << parts.stackgen >> validate --deep -o github
      - name: Plan
        run: |
          << (parts.output_script() ~ parts.plan_command("HEAD^1")) | indent(10) >> --require-consent |
            tee "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
        shell: bash
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: plan
          path: ${{ runner.temp }}/plan.md
          overwrite: true
          retention-days: 1

  # Tries the change on a throwaway control plane. Set the variable STACKGEN_NO_REHEARSE to skip it.
  rehearse:
    needs: plan
    if: vars.STACKGEN_NO_REHEARSE == ''
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
<% if not output_branch %>
          persist-credentials: false
<% endif %>
      << parts.github_setup() | indent(6) >>
      - uses: actions/cache@v4
        with:
          path: ~/.cache/stackgen
          key: << name >>-rehearse-${{ github.sha }}
          restore-keys: << name >>-rehearse-
      - name: Rehearse
        run: |
          : > "$RUNNER_TEMP/rehearsal.md"  # If it stays empty, the comment says that there is no rehearsal.
          << parts.stackgen >> tools install rehearse
          << (parts.output_script() ~ parts.rehearse_command("HEAD^1")) | indent(10) >> |
            tee "$RUNNER_TEMP/rehearsal.md" >> "$GITHUB_STEP_SUMMARY"
        shell: bash
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: plan-rehearsal
          path: ${{ runner.temp }}/rehearsal.md
          overwrite: true
          retention-days: 1
