<% import "ci/parts.j2" as parts with context %>
# Keeps one comment with the plan on each pull request. GitHub runs this file from the default branch.
# It can write, so it must never check out or run anything from the pull request.
name: << name >> comment

on:
  workflow_run:
    workflows: [<< name >> plan]
    types: [completed]

permissions: {}

env:
  STACKGEN_INSTALL: << install | yaml >>

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      (github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure')
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    concurrency:
      group: << name >>-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_sha }}
    permissions:
      actions: read
<% if install.startswith(".") %>
      contents: read
<% endif %>
      pull-requests: write
    steps:
<% if install.startswith(".") %>
      - uses: actions/checkout@v5  # the default branch, for stackgen itself
        with:
          persist-credentials: false
<% endif %>
      << parts.github_setup() | indent(6) >>
      - uses: actions/download-artifact@v6
        with:
          pattern: plan*  # Unlike `name`, this may match nothing.
          merge-multiple: true
          path: ${{ runner.temp }}/artifact
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Comment
        env:
          STACKGEN_COMMENT_TOKEN: ${{ github.token }}
        run: |
          rehearsal="$RUNNER_TEMP/artifact/rehearsal.md"
          [ -e "$rehearsal" ] || rehearsal=
          stackgen comment --key << name >> "$RUNNER_TEMP/artifact/plan.md" ${rehearsal:+--rehearsal "$rehearsal"}
