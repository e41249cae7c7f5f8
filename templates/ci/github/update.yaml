<% import "ci/parts.j2" as parts with context %>
# Proposes newer pins and catalog releases in one pull request, whose branch each run replaces.
# Allow Actions to create pull requests in the repository's settings, or set STACKGEN_PUSH_TOKEN.
name: << name >> update

on:
  schedule:
    - cron: "23 5 * * 1-5"
  workflow_dispatch:

permissions: {}

concurrency:
  group: << name >>-update
  cancel-in-progress: false

env:
  << parts.variables() | trim | indent(2) >>

jobs:
  update:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      pull-requests: write
    env:
      << parts.identity("update@stackgen.invalid") | indent(6) >>
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ env.STACKGEN_BRANCH }}
          token: ${{ secrets.STACKGEN_PUSH_TOKEN || github.token }}
      << parts.github_setup() | indent(6) >>
      << parts.github_tools() | indent(6) >>
      - name: Update, and open a pull request
        shell: bash
        env:
          PROPOSAL: << name >>-update
          TOKEN: ${{ secrets.STACKGEN_PUSH_TOKEN || github.token }}
          STACKGEN_COMMENT_TOKEN: ${{ github.token }}
        run: |
          << parts.update_script() | indent(10) >>
          git push --quiet --force origin "HEAD:refs/heads/$PROPOSAL"

          pulls() {
            curl --silent --show-error --fail --header "Authorization: Bearer $TOKEN" "$@" \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls"
          }
          number=$(pulls --get --data-urlencode "head=$GITHUB_REPOSITORY_OWNER:$PROPOSAL" | jq '.[0].number // empty')
          if [ -z "$number" ]; then
            request=$(jq -n '{title: "Update the pins", head: env.PROPOSAL, base: env.STACKGEN_BRANCH}')
            number=$(pulls --data "$request" | jq .number)
          fi

          # What GITHUB_TOKEN pushes starts no workflow, so the plan is posted from here.
          status=0
          << (parts.output_script() ~ parts.plan_command("HEAD")) | indent(10) >> --require-consent > "$RUNNER_TEMP/plan.md" || status=$?
          stackgen comment --key << name >> --pull-request "$number" "$RUNNER_TEMP/plan.md"
          exit "$status"
