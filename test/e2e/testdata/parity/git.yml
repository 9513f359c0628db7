name: Git
on: push
jobs:
  git:
    runs-on: self-hosted
    container: test/debian
    defaults: {run: {shell: bash}}
    env:
      GIT_AUTHOR_NAME: CI
      GIT_AUTHOR_EMAIL: ci@example.com
      GIT_AUTHOR_DATE: 2024-01-01T00:00:00Z
      GIT_COMMITTER_NAME: CI
      GIT_COMMITTER_EMAIL: ci@example.com
      GIT_COMMITTER_DATE: 2024-01-01T00:00:00Z
    steps:
      - name: "git: check out"
        uses: acme/checkout@v1

      - name: "git-clean-tree: mark the workspace safe"
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: "git-clean-tree: nothing has changed since the checkout"
        working-directory: .
        run: git diff-index --exit-code HEAD; git ls-files --stage; git describe --tags --dirty

      - name: git-other-home (fails on Docker)
        working-directory: .
        run: HOME=/root git status --short --untracked-files=no --branch

      - name: "git-commit: commit"
        run: git init -q -b main; echo a >a; install -m 755 /dev/null run; ln -s a link; git add .; git commit -qm first
      - name: "git-commit: push and collect garbage"
        run: git init -q --bare -b main /tmp/commit.git; git push -q /tmp/commit.git main; git gc -q; git fsck; git log --format=%H; git status --short

      - name: "git-submodule: add"
        run: git init -q -b main; git -c protocol.file.allow=always submodule -q add /tmp/origin lib; git commit -qm lib
      - name: "git-submodule: update"
        run: git submodule -q deinit --all; git -c protocol.file.allow=always submodule -q update --init; git submodule status

      - name: "git-worktree: add"
        run: git clone -q /tmp/origin main; git -C main worktree add -q -b pages ../pages
      - name: "git-worktree: commit"
        run: cd pages; echo site >index.html; git add .; git commit -qm site; git worktree list

      - name: "git-hook: install"
        run: git init -q -b main; printf '#!/bin/sh\necho refused; exit 1\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
      - name: "git-hook: it refuses a commit (fails)"
        run: git commit --allow-empty -m empty

      - name: "git-switch: a file becomes a directory, and a directory a symlink"
        run: |
          git init -q -b main; mkdir docs; echo a >docs/a; echo b >config; git add .; git commit -qm one
          git switch -qc next; git rm -qr .; mkdir config; echo c >config/c; ln -s config docs; git add .; git commit -qm two
      - name: "git-switch: back"
        env: {HASH: "${{ hashFiles('git-switch/config/*') }}"}
        run: echo "$HASH" | grep .; git switch -q main
      - name: "git-switch: the runner sees that"
        run: echo "${{ hashFiles('git-switch/config', 'git-switch/docs/*') }}" | grep .

      - name: git-archive
        run: git -C /tmp/origin archive HEAD | tar -x; ls

      - name: hash-tracked
        run: echo "${{ hashFiles('**/package-lock.json', '!git-*/**') }}" | grep .

      - name: hash-nothing
        run: echo "[${{ hashFiles('**/Cargo.toml') }}]"

      - name: "hash-changed: write"
        run: echo one >a.sum; echo two >b.sum; touch -d @1700000000 a.sum
      - name: "hash-changed: same size and time, other content"
        run: echo "${{ hashFiles('hash-changed/*.sum') }}" | grep .; echo eno >a.sum; touch -d @1700000000 a.sum
      - name: "hash-changed: delete"
        run: echo "${{ hashFiles('hash-changed/*.sum') }}"; rm b.sum
      - name: "hash-changed: read"
        run: echo "${{ hashFiles('hash-changed/*.sum') }}"

      - name: "hash-ignored-build: a large jar in an ignored directory"
        run: mkdir -p build/libs build/test-results; head -c 70M /dev/zero >build/libs/app.jar; echo '<testsuite/>' >build/test-results/a.xml
      - name: "hash-ignored-build: publish the results"
        if: always() && hashFiles('hash-ignored-build/build/test-results/*.xml') != ''
        run: echo "${{ hashFiles('hash-ignored-build/build/libs/*.jar') }}" | grep .; rm build/libs/app.jar

      - name: "hash-node-modules: install"
        run: mkdir -p node_modules/a; cd node_modules; seq 6000 | (cd a; xargs touch); echo '{}' >.package-lock.json
      - name: "hash-node-modules: in a composite action"
        uses: acme/cache-key@v1
      - name: "hash-node-modules: remove"
        run: rm -r node_modules/a

      - name: hash-git-files
        run: echo "${{ hashFiles('.git/HEAD', '.git/refs/heads/main') }}" | grep .

      - name: "hash-symlink: link"
        run: mkdir real; echo a >real/a.txt; ln -s real/a.txt relative.cfg; ln -s real dir
      - name: "hash-symlink: hash"
        run: echo "${{ hashFiles('hash-symlink/relative.cfg') }} ${{ hashFiles('--follow-symbolic-links', 'hash-symlink/dir/*') }}" | grep -E '\w \w'

      - name: "hash-private: create"
        run: mkdir -m 700 private; echo a >private/a.lock; echo b >b.lock
      - name: "hash-private: hash (fails on Docker)"
        run: echo "${{ hashFiles('hash-private/**/*.lock') }}" | grep .
      - name: "hash-private: remove"
        run: stat -c %a private; rm -r private

      - name: "hash-background: start a writer"
        run: (until [ -e go ]; do sleep 0.1; done; echo late >report.xml; rm go) >/dev/null 2>&1 &
      - name: "hash-background: wait for it"
        run: touch go; while [ -e go ]; do sleep 0.1; done
      - name: "hash-background: hash"
        run: echo "${{ hashFiles('hash-background/*.xml') }}" | grep .

      - name: local-action
        uses: ./.github/actions/greet
        with: {who: a local action}

      - name: "generated-action: write it to an ignored directory"
        run: |
          mkdir -p build/action; echo '{runs: {using: node20, main: index.js}}' >build/action/action.yml
          echo 'console.log("generated")' >build/action/index.js; head -c 70M /dev/zero >build/large.unlisted
      - name: "generated-action: run it"
        uses: ./generated-action/build/action

      - name: "linked-action: link a downloaded action, as nested composite actions do"
        run: ln -s ../../../_actions/acme/greet/v1 action
      - name: "linked-action: run it"
        uses: ./linked-action/action
        with: {who: a symlink}
      - name: "linked-action: download it"
        uses: acme/greet@v1
