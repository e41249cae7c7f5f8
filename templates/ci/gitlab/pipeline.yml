<% import "ci/parts.j2" as parts with context %>
# The fleet's jobs, in the stages `test` and `deploy`. CI/CD variables:
#   STACKGEN_PUSH_TOKEN      protected, masked: a token with write_repository that may push to the branch
#   STACKGEN_COMMENT_TOKEN   masked, optional: a Reporter's token with the scope api
#   STACKGEN_INSTALL_TOKEN   masked, optional: a token that may only read stackgen's own repository
#   STACKGEN_KUBECONFIG      protected, of type File, optional: for verify and rollouts
#   STACKGEN_REPORTS         optional: the agents' reports, for rollouts that can't reach the clusters
#   STACKGEN_NO_DEEP         while it is set, renders and steps don't look inside charts: for an outage of a registry
#   STACKGEN_ROLLOUTS        `false` if a runner steps the fleet's waves
#   STACKGEN_OCI_LOGIN, STACKGEN_SIGNING_KEY and COSIGN_PASSWORD   protected, for `repository.oci`
#   STACKGEN_NO_REHEARSE     while it is set, merge requests are not rehearsed
# Add two schedules on the branch, with the descriptions "<< name >> rollout" and "<< name >> update".

.<< name >>:
  image: python:3.13
  variables:
    << parts.variables() | trim | indent(4) >>
    << parts.identity() | indent(4) >>
    GIT_DEPTH: "0"  # If someone deletes the output, the guard finds its memory in the history.
    STACKGEN_CACHE: $CI_PROJECT_DIR/.stackgen-cache  # GitLab keeps only what is inside the checkout.
  cache:  # Protected branches have one of their own, which no other branch can write.
    key: << name >>
    paths: [.stackgen-cache]
    when: always
  before_script:
    - &install |
      << parts.install_script() | indent(6) >>
      mkdir -p "$STACKGEN_CACHE"
      echo '*' > "$STACKGEN_CACHE/.gitignore"
      << parts.tools_script() >>

.<< name >>-on-tip:
  extends: .<< name >>
  stage: deploy
  interruptible: false
<% if keyless %>
  id_tokens:
    SIGSTORE_ID_TOKEN: {aud: sigstore}
<% endif %>
  before_script:
    - *install
    - |
      # Jobs wait for each other in no fixed order, so each works on the branch's tip.
      git fetch --quiet --no-tags origin "refs/heads/$STACKGEN_BRANCH"
      git checkout --quiet --detach FETCH_HEAD
      export KUBECONFIG="${STACKGEN_KUBECONFIG:-}"
    - |
      # The token stays out of .git/config, which a runner keeps for later jobs.
      allow_push() {
        : "${STACKGEN_PUSH_TOKEN:?set this CI/CD variable, and protect the branch}"
        export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=remote.origin.pushurl GIT_CONFIG_KEY_1=push.pushOption
        export GIT_CONFIG_VALUE_0="$CI_SERVER_PROTOCOL://stackgen:$STACKGEN_PUSH_TOKEN@${CI_PROJECT_URL#*://}.git"
        export GIT_CONFIG_VALUE_1=ci.skip  # so that the push starts no pipeline
        << parts.cosign_script() | trim >>
      }

<< name >>-plan:
  extends: .<< name >>
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "<< branch >>"
  interruptible: true
  resource_group: << name >>-plan-$CI_MERGE_REQUEST_IID
  script:
    - &find-base |
      # Plan what merging would do. In a fork, origin is the fork.
      upstream="$CI_SERVER_PROTOCOL://gitlab-ci-token:$CI_JOB_TOKEN@${CI_MERGE_REQUEST_PROJECT_URL#*://}.git"
      if git fetch --quiet --no-tags "$upstream" "refs/heads/$STACKGEN_BRANCH"; then
        base=$(git rev-parse FETCH_HEAD)
      elif [ "$CI_PROJECT_URL" != "$CI_MERGE_REQUEST_PROJECT_URL" ]; then
        echo "This fork's job can't read the parent, so the plan leaves out what was merged since it branched off."
        base=$CI_MERGE_REQUEST_DIFF_BASE_SHA
<% if output_branch %>
        upstream=origin
<% endif %>
      else
        exit 1
      fi
      << (parts.output_script('"$upstream"') ~ 'plan=$(mktemp)') | indent(6) >>
    - |
      status=0
      git merge --quiet --no-edit "$base" &&
        << parts.stackgen >> validate --deep &&
        << parts.plan_command('"$base"') >> --require-consent > "$plan" || status=$?
      cat "$plan"
      if [ -n "${STACKGEN_COMMENT_TOKEN:-}" ]; then
        stackgen comment --key << name >> "$plan"
      else
        echo "The plan is not posted: STACKGEN_COMMENT_TOKEN is not set, as in a fork's own pipeline."
      fi
      exit "$status"

# Tries the change on a throwaway control plane, and adds the result to the plan's comment.
<< name >>-rehearse:
  extends: .<< name >>
  stage: test
  needs: [<< name >>-plan]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "<< branch >>" && $STACKGEN_NO_REHEARSE == null
  interruptible: true
  resource_group: << name >>-plan-$CI_MERGE_REQUEST_IID
  script:
    - *find-base
    - |
      git merge --quiet --no-edit "$base"
      << parts.plan_command('"$base"') >> > "$plan"
      rehearsal=$(mktemp)
      status=0
      << parts.stackgen >> tools install rehearse &&
        << parts.rehearse_command('"$base"') >> > "$rehearsal" || status=$?
      cat "$rehearsal"
      if [ -n "${STACKGEN_COMMENT_TOKEN:-}" ]; then
        stackgen comment --key << name >> "$plan" --rehearsal "$rehearsal"
      fi
      exit "$status"

<< name >>-render:
  extends: .<< name >>-on-tip
  rules:
    - if: $CI_COMMIT_BRANCH == "<< branch >>" && $CI_PIPELINE_SOURCE != "schedule"
  resource_group: << name >>-push
  script:
    - |
      allow_push
      << (parts.output_script() ~ parts.stackgen) | indent(6) >> render<< parts.output ~ parts.deep >> --push \
        ${STACKGEN_ALLOW_REMOVAL:+--allow-removal "$STACKGEN_ALLOW_REMOVAL"} ${STACKGEN_SKIP_WAVES:+--skip-waves}

# Under `rollout.scope: fleet`. It pushes only to stackgen-rollout and the clusters' branches.
<< name >>-waves:
  extends: .<< name >>-on-tip
  needs: [{job: << name >>-render, optional: true}]
  rules:
    - if: >-
        $CI_COMMIT_BRANCH == "<< branch >>" && $STACKGEN_ROLLOUTS != "false" &&
        ($CI_PIPELINE_SCHEDULE_DESCRIPTION == "<< name >> rollout" ||
        ($CI_PIPELINE_SOURCE != "schedule" && ($STACKGEN_KUBECONFIG || $STACKGEN_REPORTS)))
  resource_group: << name >>-waves
  timeout: 70m
  script:
    - |
      << parts.scope_script() | indent(6) >>
      in_waves || exit 0
      allow_push
      # On a branch, each step takes up the settings that were merged since the last.
      git checkout --quiet -B "$STACKGEN_BRANCH"
      git config "branch.$STACKGEN_BRANCH.remote" origin
      git config "branch.$STACKGEN_BRANCH.merge" "refs/heads/$STACKGEN_BRANCH"
      << parts.waves_script() | indent(6) >>

<< name >>-verify:
  extends: .<< name >>-on-tip
  needs: [<< name >>-render]
  rules:
    - if: $CI_COMMIT_BRANCH == "<< branch >>" && $CI_PIPELINE_SOURCE != "schedule" && $STACKGEN_KUBECONFIG
  script:
    - |
      << parts.verify_script() | indent(6) >>

<< name >>-rollout:
  extends: .<< name >>-on-tip
  rules:
    - if: $CI_COMMIT_BRANCH == "<< branch >>" && $CI_PIPELINE_SCHEDULE_DESCRIPTION == "<< name >> rollout"
  resource_group: << name >>-push
  script:
    - |
      allow_push
      << parts.step_script() | trim | indent(6) >>

<< name >>-update:
  extends: .<< name >>-on-tip
  rules:
    - if: $CI_COMMIT_BRANCH == "<< branch >>" && $CI_PIPELINE_SCHEDULE_DESCRIPTION == "<< name >> update"
  resource_group: << name >>-update
  script:
    - |
      allow_push
      << parts.update_script() | indent(6) >>
      # These options replace ci.skip, so the merge request gets its plan.
      git push --quiet --force origin "HEAD:refs/heads/<< name >>-update" \
        -o merge_request.create -o "merge_request.target=$STACKGEN_BRANCH" -o merge_request.remove_source_branch
