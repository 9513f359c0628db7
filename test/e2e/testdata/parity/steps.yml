name: Steps
on: push
jobs:
  steps:
    runs-on: self-hosted
    container:
      image: test/debian
      env: {FROM_CONTAINER: "$(HOME) and $HOME", OVERRIDDEN: container, EMPTY: ""}
    defaults: {run: {shell: bash}}
    env: {OVERRIDDEN: job}
    outputs: {version: "${{ steps.outputs.outputs.version }}"}
    steps:
      - name: variables
        env: {QUOTES: "a \"b\" 'c' \\d $e `f`", LINES: "one\ntwo\n", UNICODE: "naïve 日本語", with-dash: "yes", BLANK: ""}
        run: printenv FROM_CONTAINER OVERRIDDEN QUOTES LINES UNICODE with-dash BLANK CI GITHUB_ACTIONS HOME PATH

      - name: variable-names
        run: env -0 | cut -zd= -f1 | tr '\0' '\n' | grep -v -e '^KUBERNETES_' -e '^EMPTY$' | sort | xargs

      - name: empty-variable
        run: echo "[${EMPTY-unset}]"

      - name: kubernetes-variables
        run: echo "${KUBERNETES_SERVICE_HOST:+set}."; test ! -e /var/run/secrets/kubernetes.io

      - name: paths
        run: |
          printenv GITHUB_WORKSPACE RUNNER_TEMP RUNNER_TOOL_CACHE RUNNER_WORKSPACE GITHUB_EVENT_PATH; pwd -P
          echo '${{ github.workspace }} ${{ runner.temp }} ${{ runner.tool_cache }}'; cat "$GITHUB_EVENT_PATH"; echo

      - name: job-context
        run: test -n '${{ job.container.id }}'; test -n '${{ job.container.network }}'; echo '${{ job.status }}' | grep -c .

      - name: process
        run: umask; id -u; id -g; test -t 1 || echo no terminal; cat; grep -E '^(SigBlk|CapEff|NoNewPrivs)' /proc/self/status; ls /proc/self/fd

      - name: user-groups
        run: id -G

      - name: signals
        run: |
          yes | head -1 || echo "yes ended with $?"
          timeout -s INT 0.1 sleep 100 || echo "timeout gave $?"
          for signal in HUP INT QUIT TERM; do bash -c "trap 'echo $signal' $signal; kill -$signal \$\$"; done

      - name: outputs
        id: outputs
        run: |
          echo version=1.2.3 >>"$GITHUB_OUTPUT"; printf 'notes<<END\none\n\ntwo = 2\nEND\n' >>"$GITHUB_OUTPUT"
          printf '# Report\n\n| a | b |\n' >"$GITHUB_STEP_SUMMARY"

      - name: "github-env: set"
        run: |
          printf 'JSON<<END\n{"a": [1,\n2]}\nEND\n' >>"$GITHUB_ENV"
          for dir in first 'second dir'; do mkdir "$dir"; printf '#!/bin/sh\necho %s\n' "$dir" >"$dir/tool"; chmod +x "$dir/tool"; echo "$PWD/$dir" >>"$GITHUB_PATH"; done
      - name: "github-env: use"
        run: echo "$JSON"; tool; echo "$PATH"

      - name: step-path
        env: {PATH: "/opt/bin:/usr/bin"}
        run: echo "$PATH"

      - name: commands
        env: {TOKEN: "${{ secrets.token }}"}
        run: |
          echo "::warning file=src/a.c,line=3::careful"; echo "::error file=$PWD/b.c,line=1::absolute"
          echo "::group::Folded"; echo "$TOKEN"; echo "::endgroup::"; echo "::add-mask::swordfish"; echo swordfish
          echo "::stop-commands::resume-here"; echo "::error::not a command"; echo "::resume-here::"

      - name: output-bytes
        run: printf 'crlf\r\nprogress 1\rprogress 2\n\033[31mred\033[0m\nlatin1 \351\n\n  indented\nno newline'

      - name: output-volume
        run: seq 5000; head -c 100000 /dev/zero | tr '\0' x; echo

      - name: standard-error
        run: echo first >&2; echo second >/dev/stderr; echo "::warning::on stderr" >&2

      - name: "exit-code: a failure keeps its outputs and files (fails)"
        run: echo partial | tee report; echo kept=yes >>"$GITHUB_OUTPUT"; exit 42
      - name: "exit-code: the next step (skipped)"
        if: success()
        run: "true"
      - name: "exit-code: on failure"
        if: failure()
        run: cat report

      - name: continue-on-error
        continue-on-error: true
        run: echo flaky; false

      - name: killed (fails)
        run: echo before; kill -KILL $$

      - name: "start-error: no such shell (fails)"
        shell: zsh {0}
        run: echo unreachable
      - name: "start-error: no such directory (fails)"
        working-directory: nowhere
        run: echo unreachable

      - name: "background-server: start"
        run: mkfifo requests; nohup sed -u 's/^/got /' <>requests >server.log 2>&1 &
      - name: "background-server: use"
        run: echo ping >requests; until grep ping server.log; do sleep 0.1; done

      - name: "background-output: start a process that keeps the step's output"
        run: (until [ -e go ]; do sleep 0.1; done; touch done) & echo started
      - name: "background-output: it still runs"
        run: touch go; until [ -e done ]; do sleep 0.1; done

      - name: "kill-group: a trap ends the script's children"
        run: sleep 1000 & trap 'kill $(jobs -p)' EXIT; echo started
      - name: "kill-group: pkill finds an earlier step's process"
        run: nohup sleep 1001 >/dev/null 2>&1 & echo $! >/tmp/pid
      - name: "kill-group: stop it"
        run: kill "$(cat /tmp/pid)"; until ! pgrep -f 'sleep 100[01]' >/dev/null; do sleep 0.1; done; echo stopped

      - name: "outside-workspace: write"
        run: for dir in /tmp /usr/local/bin ~ "$RUNNER_TEMP" "$RUNNER_TOOL_CACHE" "$RUNNER_WORKSPACE" /dev/shm; do echo "$dir" >"$dir/note"; done
      - name: "outside-workspace: read"
        run: cat {/tmp,/usr/local/bin,~,"$RUNNER_TEMP","$RUNNER_TOOL_CACHE","$RUNNER_WORKSPACE",/dev/shm}/note

      - name: "hosts-file: add a name"
        run: echo '127.0.0.1 app.test' >>/etc/hosts
      - name: "hosts-file: resolve it"
        run: getent hosts app.test; getent hosts "$(hostname)" | wc -l

      - name: "file-names: create"
        run: for name in 'with space' ünï -dash 'quo"te' 'back\slash' a:b '*' Case case "$(printf '%0200d' 0)"; do echo "$name" >"./$name"; done
      - name: "file-names: hash"
        run: echo "${{ hashFiles('file-names/with*', 'file-names/ü*', 'file-names/?ase') }}" | grep .

      - name: "modes: create"
        run: |
          for mode in 400 444 600 664 777 2755 4755; do install -m $mode /dev/null file$mode; done
          for mode in 555 750 1777 2775; do mkdir -m $mode dir$mode; done; (umask 077; echo a >private)
      - name: "modes: they stay"
        run: stat -c '%a %u:%g %n' ./*

      - name: "links: create"
        run: echo a >a; ln a hard; ln -s a soft; ln -s missing dangling; ln -s /etc/passwd absolute; ln -s ../links/./a indirect; ln -s . loop
      - name: "links: write through them"
        run: echo b >>hard; echo c >>soft; cat a; rm loop

      - name: "times: set"
        run: touch -d '2001-02-03 04:05:06.123456789' old; touch -d 2099-01-01 future
      - name: "times: they stay"
        run: stat -c '%y %n' old future

      - name: "sparse-file: create"
        run: truncate -s 2G disk.unlisted; echo data | dd of=disk.unlisted bs=1M seek=100 conv=notrunc status=none
      - name: "sparse-file: it uses no space"
        run: du -m disk.unlisted; rm disk.unlisted

      - name: "move-to-temp: rename across the runner's directories"
        run: mkdir dist; echo a >dist/a; mv dist "$RUNNER_TEMP/dist"
      - name: "move-to-temp: and back"
        run: mv "$RUNNER_TEMP/dist" back; cat back/a

      - name: home-owner (fails on Docker)
        run: test -O "$HOME"; test -O "$GITHUB_WORKSPACE"; echo mine

      - name: node-action
        uses: acme/lifecycle@v1
        with: {text: "two\nlines with \"quotes\""}

      - name: node-action-failure (fails)
        uses: acme/lifecycle@v1
        with: {fail: "true"}

      - name: composite-action
        uses: acme/greet@v1
        with: {who: the world}

  # The runner's Node, before any action has needed it.
  externals:
    runs-on: self-hosted
    container: test/debian
    steps:
      - name: node-from-script
        run: /__e/node20/bin/node -p '1 + 1'; echo /__e/node20/bin >>"$GITHUB_PATH"
      - name: "node-from-script: npm"
        run: npm --version
      - name: "node-from-script: an action"
        uses: acme/lifecycle@v1

      - name: unnamed-externals
        run: cd /__e; ls

      - name: "empty-workspace: fill it"
        working-directory: .
        run: mkdir -p src; echo a >src/a; echo b >.hidden
      - name: "empty-workspace: clean up, as self-hosted workflows do"
        working-directory: .
        run: rm -rf "$GITHUB_WORKSPACE"; mkdir -p "$GITHUB_WORKSPACE"; echo c >"$GITHUB_WORKSPACE/new"
      - name: "empty-workspace: go on"
        working-directory: .
        run: ls -A; echo "${{ hashFiles('**') }}"

  busybox:
    runs-on: self-hosted
    container: test/busybox
    steps:
      - name: default-shell
        run: echo "$0" | grep -o '\.sh$'; readlink /proc/$$/exe; echo made >file; echo from=ash >>"$GITHUB_OUTPUT"

      - name: "busybox-tar: pack"
        run: mkdir in; echo a >in/a; ln -s a in/b; tar -czf in.unlisted in
      - name: "busybox-tar: unpack"
        run: rm -r in; tar -xzf in.unlisted; cat in/b
