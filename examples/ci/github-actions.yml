# For a project from `cdk8s-derive init` that commits its output. Copy it to .github/workflows/cdk8s-derive.yml.
# The jobs preview and live read the cluster. They run once the variable DERIVED_REPO names the sidecar's repository,
# and need two secrets: DERIVED_TOKEN, which may read that, and PREVIEW_KUBECONFIG from `manifests --preview`.
name: cdk8s-derive

# Never pull_request_target: generators are code, and that event would run a stranger's with write rights.
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: cdk8s-derive-${{ github.ref }}
  cancel-in-progress: true

env:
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

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: $INSTALL
      - name: Snapshot tests
        run: $TEST
      - name: The output is up to date
        run: $DERIVE synth --check --from "$SOURCES" --out "$OUTPUT"
        env:
          # Once a generator makes Secrets, keep the age key of the committed output in this secret. Never use the
          # sidecar's, since a request's code can read it.
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}

  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          # HEAD is the request merged into its base branch, which is the first parent.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: $INSTALL
      - name: Compare with the output of the base branch
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          status=0
          $DERIVE diff --from "$SOURCES" --out "$RUNNER_TEMP/base/$OUTPUT" \
            --format markdown > diff.md || status=$?
          # 1 is a difference and 3 a failed source. The comment shows both.
          case $status in 0 | 1 | 3) ;; *) exit $status ;; esac
          cat diff.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: diff
          path: diff.md

  # What a tenant's change would derive, or why it would fail. It runs the generators of the base branch.
  preview:
    if: github.event.pull_request.head.repo.full_name == github.repository && vars.DERIVED_REPO
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Take the base branch, and the tenants' files that have changed
        run: |
          head=$(git rev-parse HEAD)
          git checkout --quiet --detach HEAD^1
          rm -rf "$TENANTS"
          # A link becomes a plain file, so that it cannot lead to a credential.
          git diff -z --name-only --no-renames --diff-filter=d HEAD "$head" -- "$TENANTS" |
            xargs -0 -r git -c core.symlinks=false --literal-pathspecs checkout "$head" --
      - run: $INSTALL
      - name: Lay them over the cluster
        env:
          CDK8S_DERIVE_REPO: ${{ vars.DERIVED_REPO }}
          CDK8S_DERIVE_GIT_TOKEN: ${{ secrets.DERIVED_TOKEN }}
          PREVIEW_KUBECONFIG: ${{ secrets.PREVIEW_KUBECONFIG }}
        run: |
          [ -d "$TENANTS" ] || exit 0
          export KUBECONFIG=$RUNNER_TEMP/kubeconfig
          (umask 077 && printenv PREVIEW_KUBECONFIG > "$KUBECONFIG")
          status=0
          $DERIVE diff --overlay "$TENANTS" --format markdown > preview.md || status=$?
          cat preview.md >> "$GITHUB_STEP_SUMMARY"
          # 1 is a difference. With 3 the change would fail, and so does this job.
          case $status in 0 | 1) ;; *) exit $status ;; esac
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: preview
          path: preview.md
          if-no-files-found: ignore

  # What a change of the generators would do to the live sources.
  live:
    if: github.event.pull_request.head.repo.full_name == github.repository && vars.DERIVED_REPO
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: $INSTALL
      - name: Compare with the sidecar's output
        env:
          CDK8S_DERIVE_REPO: ${{ vars.DERIVED_REPO }}
          CDK8S_DERIVE_GIT_TOKEN: ${{ secrets.DERIVED_TOKEN }}
          PREVIEW_KUBECONFIG: ${{ secrets.PREVIEW_KUBECONFIG }}
        run: |
          if git diff --quiet HEAD^1 HEAD -- . ":!$TENANTS"; then exit 0; fi
          export KUBECONFIG=$RUNNER_TEMP/kubeconfig
          (umask 077 && printenv PREVIEW_KUBECONFIG > "$KUBECONFIG")
          status=0
          $DERIVE diff --format markdown > live.md || status=$?
          cat live.md >> "$GITHUB_STEP_SUMMARY"
          # 3 may be a tenant's source that has failed all along. The comment shows it.
          case $status in 0 | 1 | 3) ;; *) exit $status ;; esac
          if grep -q '^The new schema breaks' live.md; then exit 3; fi
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: live
          path: live.md
          if-no-files-found: ignore

  # The one job that may write runs none of the project's code, and passes the text only as a file.
  comment:
    needs: [diff, preview, live]
    # A fork's token cannot comment. Its diff is in the summary of the run.
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      # A comment has at most 65,536 characters. The summary of the run has the rest.
      - run: |
          : > comment.md
          for name in preview live diff; do
            if [ -s $name.md ] && [ "$(cat comment.md $name.md | wc -c)" -lt 65000 ]; then
              printf '## %s\n\n' $name | cat - $name.md >> comment.md
            fi
          done
      # Drop the last two flags if other workflows comment too, since all of them are one author.
      - run: gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
