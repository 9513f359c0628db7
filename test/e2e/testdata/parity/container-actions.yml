name: Container actions
on: push
jobs:
  actions:
    runs-on: self-hosted
    container: test/debian
    defaults: {run: {shell: bash}}
    steps:
      - name: image-entrypoint
        uses: docker://test/tool

      - name: action-arguments
        uses: docker://test/tool
        with: {args: 'one "two  words" $HOME $(HOME) "" a\"b'}

      - name: action-manifest
        uses: acme/container@v1
        with: {text: "two  spaces, \"quotes\"\nand a line"}

      - name: "action-commands: write"
        uses: docker://test/busybox
        with:
          entrypoint: /bin/sh
          args: >-
            -c "echo $HOME $GITHUB_WORKSPACE $PWD; grep ref $GITHUB_EVENT_PATH; echo out=1 >>$GITHUB_OUTPUT; echo FROM_ACTION=yes >>$GITHUB_ENV;
            echo done >$GITHUB_STEP_SUMMARY; echo note >$HOME/note; echo ::warning file=/github/workspace/a.c,line=2::careful"
      - name: "action-commands: read"
        run: printenv FROM_ACTION; cat ~/note

      - name: action-failure (fails)
        uses: docker://test/busybox
        with: {args: 'sh -c "echo 3 problems; mkdir action-failure; echo found >action-failure/report; echo count=3 >>$GITHUB_OUTPUT; exit 3"'}

      - name: "action-files: prepare"
        run: |
          echo old | tee edited deleted renamed linked appended >/dev/null; ln linked hard; mkdir -m 700 private; echo secret >private/key; chmod 600 private/key
          ln -s /etc/passwd absolute; install -m 4755 /dev/null suid; truncate -s 1G sparse.unlisted; stat -c %i appended >/tmp/inode
          echo data >owned; chown 999:999 owned; touch -d @1700000000 untouched; echo '
            stat -c "%a %u:%g %h %n" private private/key suid owned linked; readlink absolute; stat -c %Y untouched; du -m sparse.unlisted
            sed -i s/old/new/ edited; rm deleted; mv renamed moved; echo more >>linked; echo more >>appended; echo more >>owned
            mkdir -p made/empty; echo a >made/a; ln made/a made/hard; ln -s a made/soft; ln -s /bin/sh made/absolute; chown 1000:1000 made/a; chmod 4750 made/a
          ' >script
      - name: "action-files: change them"
        uses: docker://test/debian
        with: {entrypoint: bash, args: -ec "cd action-files; . ./script"}
      - name: "action-files: in place"
        run: stat -c %i appended | cmp - /tmp/inode; cat hard; stat -c '%u:%g %n' owned made/a; du -m sparse.unlisted; rm sparse.unlisted

      - name: "action-open-log: start a daemon"
        run: mkdir out; mkfifo /tmp/requests; cat <>/tmp/requests >out/server.log 2>&1 & echo before >/tmp/requests
      - name: "action-open-log: chmod its log"
        uses: docker://test/busybox
        with: {entrypoint: chmod, args: -R a+rw action-open-log/out}
      - name: "action-open-log: it keeps growing"
        run: echo after >/tmp/requests; timeout 30 bash -c 'until grep -q after out/server.log; do sleep 0.1; done'; cat out/server.log

      - name: "action-matcher: add"
        run: |
          git init -q -b main /tmp/repository; git -C /tmp/repository remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"; cp -r /tmp/repository/.git ..
          touch old.py; echo '{"problemMatcher": [{"owner": "lint", "pattern": [{"regexp": "^lint (.+):(\\d+): (.+)$", "file": 1, "line": 2, "message": 3}]}]}' >lint.json
          echo "::add-matcher::$PWD/lint.json"
      - name: "action-matcher: report absolute paths"
        uses: docker://test/busybox
        with: {entrypoint: sh, args: '-c "cd action-matcher; touch new.py; echo lint $PWD/old.py:1: unused; echo lint $PWD/new.py:2: generated"'}

      - name: "action-git: commit"
        run: git init -q -b main; echo a >a; git add a; git -c user.name=CI -c user.email=ci@example.com commit -qm first
      - name: "action-git: read the history"
        uses: docker://test/debian
        with: {entrypoint: sh, args: -c "cd action-git; git log --format=%s; git status --short; git tag v1"}
      - name: "action-git: see its tag"
        run: git tag

      - name: "action-ignored-files: install"
        run: git init -q -b main; echo node_modules >.gitignore; mkdir node_modules; head -c 70M /dev/zero >node_modules/large
      - name: "action-ignored-files: use them"
        uses: docker://test/busybox
        with: {entrypoint: sh, args: -c "cd action-ignored-files/node_modules; wc -c large; rm large; echo a >new"}

      - name: "action-as-user: prepare"
        run: echo a >a; mkdir -m 777 out
      - name: "action-as-user: read and write"
        uses: docker://test/redis
        with: {entrypoint: sh, args: -c "cd action-as-user; id -u; cat a; echo b >out/b"}

      - name: action-as-user-output (fails on Docker)
        uses: docker://test/redis
        with: {entrypoint: sh, args: -c "echo wrote=yes >>$GITHUB_OUTPUT"}

      - name: docker-socket
        uses: docker://test/busybox
        with: {entrypoint: sh, args: -c "test -S /var/run/docker.sock && echo socket || echo no socket"}

  dockerfile:
    runs-on: self-hosted
    container: test/debian
    steps:
      - name: "dockerfile-action: write"
        run: echo source >input
      - name: "dockerfile-action: build and run"
        uses: acme/dockerfile@v1
        with: {directory: dockerfile-action}
