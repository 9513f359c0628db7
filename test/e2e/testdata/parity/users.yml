name: Users
on: push
jobs:
  # Of all users but root, only the runner's can write to the workspace on Docker.
  runner-user:
    runs-on: self-hosted
    container: test/builder
    defaults: {run: {shell: bash}}
    steps:
      - name: image-user
        run: id -un; id -gn; id -G | grep -ow 50; test -O "$HOME"; test -O "$GITHUB_WORKSPACE"; touch a; stat -c %U:%G a; echo user=builder >>"$GITHUB_OUTPUT"

      - name: user-git
        working-directory: .
        run: git init -q -b main; HOME=/home/builder git status --short --branch --untracked-files=no

      - name: user-tar-into-workspace
        working-directory: .
        run: mkdir /tmp/in; echo a >/tmp/in/unpacked; tar -C /tmp/in -cf /tmp/in.tar .; tar -xf /tmp/in.tar; cat unpacked

      - name: user-dpkg-deb
        env: {SOURCE_DATE_EPOCH: "1700000000"}
        run: |
          mkdir -p pkg/DEBIAN; printf 'Package: app\nVersion: 1\nArchitecture: all\nMaintainer: Acme\nDescription: app\n' >pkg/DEBIAN/control
          dpkg-deb --root-owner-group --build pkg app.deb

      - name: "read-only-cache: make it read-only, as Go's module cache is"
        run: mkdir -p mod/a@v1; echo a >mod/a@v1/go.mod; chmod -R a-w mod
      - name: "read-only-cache: hash it"
        run: echo "${{ hashFiles('read-only-cache/**/go.mod') }}" | grep .

      - name: "user-private-file: create"
        run: umask 077; mkdir config; echo a >config/settings.xml
      - name: "user-private-file: hash it"
        run: echo "${{ hashFiles('user-private-file/**/*.xml') }}" | grep .; stat -c %a config config/settings.xml

      - name: "sudo: install"
        run: sudo install -m 644 /dev/null /etc/app.conf; echo root | sudo tee made
      - name: "sudo: the owner stays"
        run: stat -c '%U %n' /etc/app.conf made

      - name: "user-tool-cache: install"
        run: mkdir -p "$RUNNER_TOOL_CACHE/tool/1/x64"; touch "$RUNNER_TOOL_CACHE/tool/1/x64.complete" "$RUNNER_TEMP/download"
      - name: "user-tool-cache: find"
        run: ls "$RUNNER_TOOL_CACHE/tool/1"; stat -c '%U %a' "$RUNNER_TOOL_CACHE/tool"

      - name: user-node-action
        uses: acme/lifecycle@v1

      - name: "user-root-action: root writes a file"
        uses: docker://test/busybox
        with: {args: sh -c "mkdir -p user-root-action/out; echo report >user-root-action/out/report"}
      - name: "user-root-action: the job reads it"
        run: cat out/report

  other-user:
    runs-on: self-hosted
    container: test/node
    defaults: {run: {shell: bash, working-directory: .}}
    steps:
      - name: "other-user: write to the workspace (fails on Docker)"
        run: id -u; echo a >a; echo wrote=yes >>"$GITHUB_OUTPUT"

      - name: other-user-home (fails on Docker)
        run: test -O "$HOME"; mkdir ~/.cache; echo mine

      - name: other-user-tar (fails on Docker)
        run: mkdir /tmp/in; echo b >/tmp/in/b; tar -C /tmp/in -cf /tmp/in.tar .; tar -xf /tmp/in.tar; cat b

      - name: other-user-reads
        run: id -un; cat "$GITHUB_EVENT_PATH"; echo
