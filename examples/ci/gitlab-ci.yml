# For a project from `cdk8s-derive init` that commits its output. Copy it to .gitlab-ci.yml.
# The jobs preview and live read the cluster. They run once the variable DERIVED_REPO names the sidecar's repository,
# and need two more with the environment scope preview: the masked DERIVED_TOKEN, which may read that, and the file
# PREVIEW_KUBECONFIG from `manifests --preview`.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: node:24
  interruptible: true

variables:
  # For another package manager than npm:
  #   pnpm    INSTALL: corepack pnpm install --frozen-lockfile
  #   yarn 1  INSTALL: corepack yarn install --frozen-lockfile
  #   yarn 2+ INSTALL: corepack yarn install --immutable, TEST: corepack yarn test, DERIVE: corepack yarn cdk8s-derive
  INSTALL: npm ci
  TEST: npm test
  DERIVE: node_modules/.bin/cdk8s-derive
  SOURCES: fixtures
  OUTPUT: dist
  # The folder with the tenants' manifests.
  TENANTS: tenants

# Once a generator makes Secrets, keep the age key of the committed output in the masked variable SOPS_AGE_KEY. Never use
# the sidecar's, since a request's code can read it.
check:
  script:
    - $INSTALL
    - $TEST
    - $DERIVE synth --check --from "$SOURCES" --out "$OUTPUT"

diff:
  rules:
    - if: $CI_MERGE_REQUEST_IID
  variables:
    # The commit that the request starts from may be far back.
    GIT_DEPTH: '0'
  script:
    - $INSTALL
    - |
      base=$(mktemp -d)
      git worktree add --detach "$base" "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
      status=0
      $DERIVE diff --from "$SOURCES" --out "$base/$OUTPUT" --format markdown > diff.md || status=$?
      # 1 is a difference and 3 a failed source. The comment shows both.
      case $status in 0 | 1 | 3) ;; *) exit $status ;; esac
  artifacts:
    paths: [diff.md]

.reads-cluster:
  rules:
    - if: $DERIVED_REPO && $CI_MERGE_REQUEST_IID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_PROJECT_ID
  environment:
    name: preview
    action: access
  variables:
    GIT_DEPTH: '0'
  artifacts:
    when: always
    paths: [$CI_JOB_NAME.md]

# What a tenant's change would derive, or why it would fail. It runs the generators of the base branch.
preview:
  extends: .reads-cluster
  script:
    - |
      head=$(git rev-parse HEAD)
      git checkout --quiet --detach "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
      rm -rf "$TENANTS"
      # A link becomes a plain file, so that it cannot lead to a credential.
      git diff -z --name-only --no-renames --diff-filter=d HEAD "$head" -- "$TENANTS" |
        xargs -0 -r git -c core.symlinks=false --literal-pathspecs checkout "$head" --
    - $INSTALL
    - |
      [ -d "$TENANTS" ] || exit 0
      export KUBECONFIG=$PREVIEW_KUBECONFIG CDK8S_DERIVE_REPO=$DERIVED_REPO CDK8S_DERIVE_GIT_TOKEN=$DERIVED_TOKEN
      status=0
      $DERIVE diff --overlay "$TENANTS" --format markdown > preview.md || status=$?
      # 1 is a difference. With 3 the change would fail, and so does this job.
      case $status in 0 | 1) ;; *) exit $status ;; esac

# What a change of the generators would do to the live sources.
live:
  extends: .reads-cluster
  script:
    - $INSTALL
    - |
      if git diff --quiet "$CI_MERGE_REQUEST_DIFF_BASE_SHA" HEAD -- . ":!$TENANTS"; then exit 0; fi
      export KUBECONFIG=$PREVIEW_KUBECONFIG CDK8S_DERIVE_REPO=$DERIVED_REPO CDK8S_DERIVE_GIT_TOKEN=$DERIVED_TOKEN
      status=0
      $DERIVE diff --format markdown > live.md || status=$?
      # 3 may be a tenant's source that has failed all along. The comment shows it.
      case $status in 0 | 1 | 3) ;; *) exit $status ;; esac
      if grep -q '^The new schema breaks' live.md; then exit 3; fi

# A job's own token cannot comment. Make a project access token (role Reporter, scope api), and keep it in the masked
# variable COMMENT_TOKEN with the environment scope diff-comment. Only this job, which runs none of the project's code,
# then gets it.
comment:
  needs: [diff, { job: preview, optional: true }, { job: live, optional: true }]
  rules:
    - if: $CI_MERGE_REQUEST_IID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_PROJECT_ID
      when: always
  environment:
    name: diff-comment
    action: prepare
  variables:
    GIT_STRATEGY: none
  script:
    - |
      node --input-type=module <<'END'
      import { existsSync, readFileSync } from 'node:fs';
      const { CI_API_V4_URL, CI_PROJECT_ID, CI_MERGE_REQUEST_IID, COMMENT_TOKEN } = process.env;
      const names = ['preview', 'live', 'diff'].filter((name) => existsSync(`${name}.md`));
      const text = names.map((name) => `## ${name}\n\n${readFileSync(`${name}.md`, 'utf8')}`).join('\n');
      // GitLab takes a line that starts with a slash for a command. cdk8s-derive prints none, but a generator could.
      const body = text.replace(/\r/g, '').replace(/^\//gm, '\\/');
      const response = await fetch(`${CI_API_V4_URL}/projects/${CI_PROJECT_ID}/merge_requests/${CI_MERGE_REQUEST_IID}/notes`, {
        method: 'POST',
        headers: { Authorization: `Bearer ${COMMENT_TOKEN}`, 'Content-Type': 'application/json' },
        body: JSON.stringify({ body }),
      });
      if (!response.ok) throw new Error(`GitLab answered ${response.status}; check COMMENT_TOKEN`);
      END
