name: Builds
on: push
jobs:
  builds:
    runs-on: self-hosted
    container: test/toolchain
    defaults: {run: {shell: bash}}
    env: {SOURCE_DATE_EPOCH: "1700000000"}
    steps:
      - name: dpkg-deb
        run: |
          mkdir -p pkg/DEBIAN pkg/usr/bin; chmod 755 pkg/DEBIAN
          printf 'Package: app\nVersion: 1.0\nArchitecture: all\nMaintainer: Acme\nDescription: app\n' >pkg/DEBIAN/control
          install -m 755 /dev/null pkg/usr/bin/app
          dpkg-deb --build pkg app.deb; dpkg-deb --contents app.deb

      - name: "make: build"
        run: |
          echo 'int answer(void) { return 42; }' >lib.c
          printf '#include <stdio.h>\nint answer(void);\nint main(void) { printf("%%d\\n", answer()); }\n' >main.c
          printf 'app: main.o lib.o\n\t$(CC) -o $@ $^\n' >Makefile
          make; ./app
      - name: "make: nothing to do in the next step"
        run: make
      - name: "make: rebuild one object"
        run: touch -d '1 hour ago' ./*; sed -i s/42/43/ lib.c; make; ./app

      - name: "shared-library: install"
        run: |
          echo 'int answer(void) { return 7; }' | cc -shared -fPIC -Wl,-soname,liba.so.1 -xc -o liba.so.1.0 -
          install -D -m 644 liba.so.1.0 stage/usr/lib/liba.so.1.0
          ln -s liba.so.1.0 stage/usr/lib/liba.so.1; ln -s liba.so.1 stage/usr/lib/liba.so
          echo "LD_LIBRARY_PATH=$PWD/stage/usr/lib" >>"$GITHUB_ENV"
      - name: "shared-library: link and run"
        run: |
          echo 'int answer(void); int main(void) { return answer(); }' | cc -xc - -Lstage/usr/lib -la -o app
          ./app || echo "exit code $?"
          echo LD_LIBRARY_PATH= >>"$GITHUB_ENV"

      - name: "ccache: miss"
        run: echo 'int x;' >x.c; ccache gcc -c x.c
      - name: "ccache: hit, from the cache in HOME"
        run: rm x.o; ccache gcc -c x.c; ccache --print-stats | grep -E '^(direct_cache_hit|cache_miss)\s'

      - name: "compiler-annotations: add the matcher"
        run: |
          git -C .. init -q -b main; git config -f ../.git/config remote.origin.url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          echo '{"problemMatcher": [{"owner": "gcc", "pattern": [{"regexp": "^(.+):(\\d+):\\d+: (warning|error): (.+)$", "file": 1, "line": 2, "severity": 3, "message": 4}]}]}' >gcc.json
          echo "::add-matcher::$PWD/gcc.json"
      - name: "compiler-annotations: a generated file (fails)"
        run: |
          printf 'int main(void) {\n  return missing;\n}\n' >generated.c
          cc -c "$PWD/generated.c" 2>&1
      - name: "compiler-annotations: remove the matcher"
        run: echo "::remove-matcher owner=gcc::"

      - name: "python-venv: create"
        run: |
          python3 -m venv --without-pip venv
          echo 'NAME = "in the venv"' >"$(venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/app.py"
          echo "$PWD/venv/bin" >>"$GITHUB_PATH"
      - name: "python-venv: use"
        run: python -B -c 'import app, sys; print(app.NAME, sys.prefix)'

      - name: python-shell
        shell: python3 {0}
        run: |
          import multiprocessing, os, pty, tempfile
          with multiprocessing.Pool(2) as pool:
              print(pool.map(abs, [-1, -2]))
          print(os.isatty(pty.openpty()[1]), tempfile.gettempdir())
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print("from=python", file=output)

      - name: perl-shell
        shell: perl {0}
        run: print "perl in $ENV{GITHUB_WORKSPACE}\n";

      - name: "npm: install Node in the tool cache, as actions/setup-node does"
        run: dir=$RUNNER_TOOL_CACHE/node/20/x64; mkdir -p $dir; ln -s /__e/node20/bin $dir; echo $dir/bin >>"$GITHUB_PATH"
      - name: "npm: install a workspace and run its script"
        env: {npm_config_update_notifier: "false"}
        run: |
          mkdir -p packages/cli; printf '#!/usr/bin/env node\nconsole.log("cli")\n' >packages/cli/cli.js
          echo '{"name": "cli", "version": "1.0.0", "bin": "cli.js"}' >packages/cli/package.json
          echo '{"name": "app", "workspaces": ["packages/*"], "scripts": {"test": "cli"}}' >package.json
          npm install --offline --no-audit --no-fund --silent; npm test --silent
      - name: "npm: the cache key"
        run: echo "${{ hashFiles('npm/**/package-lock.json') }}" | grep .

      - name: "sqlite: write in WAL mode"
        run: sqlite3 test.unlisted 'pragma journal_mode=wal; create table t(x); insert into t values (1), (2)'
      - name: "sqlite: read"
        run: sqlite3 test.unlisted 'select sum(x) from t'

      - name: "tar: pack"
        run: |
          mkdir -p in/empty in/private; echo a >in/a; ln in/a in/hard; ln -s a in/soft; chmod 700 in/private; install -m 4755 /dev/null in/suid
          tar --sort=name --mtime=@0 -czf in.tgz in; tar -tvzf in.tgz
      - name: "tar: unpack"
        run: mkdir out; tar -C out -xzf in.tgz

      - name: "tar-owners: unpack an archive of another user's files"
        run: echo a >a; tar --mtime=@0 --owner=501 --group=20 --mode=600 -cf a.tar a; rm a; tar -xf a.tar
      - name: "tar-owners: the owner stays"
        run: stat -c '%u:%g %a %Y' a

      - name: "zip: pack"
        run: mkdir in; printf '#!/bin/sh\necho ran\n' >in/run; chmod 750 in/run; ln -s run in/link; zip -qry in.unlisted in
      - name: "zip: unpack"
        run: unzip -q in.unlisted -d out; out/in/link

      - name: "cache-archive: save, as actions/cache does"
        run: |
          mkdir -p ~/.m2/repository deps; echo jar >~/.m2/repository/a.jar; echo dep >deps/a
          tar --posix -cf "$RUNNER_TEMP/cache.tzst" -P -C "$GITHUB_WORKSPACE" --use-compress-program zstdmt ../../../github/home/.m2 cache-archive/deps
          rm -r ~/.m2 deps
      - name: "cache-archive: restore"
        run: tar -xf "$RUNNER_TEMP/cache.tzst" -P -C "$GITHUB_WORKSPACE" --use-compress-program unzstd; cat ~/.m2/repository/a.jar deps/a

      - name: "rsync: copy"
        run: mkdir -p site/css; echo a >site/index.html; echo b >site/css/a.css; rsync -a site/ public/
      - name: "rsync: nothing has changed"
        run: echo "changes:"; rsync -ai --delete site/ public/

      - name: "patch: write"
        run: seq 3 >a; chmod 640 a; seq 4 | diff -u --label a --label a a - >fix.patch || true
      - name: "patch: apply"
        run: patch -b <fix.patch

      - name: "ssh-key: create"
        run: ssh-keygen -q -t ed25519 -N '' -f key.unlisted; rm key.unlisted.pub; install -D -m 600 key.unlisted ~/.ssh/id_ed25519
      - name: "ssh-key: ssh accepts its permissions"
        run: for key in key.unlisted ~/.ssh/id_ed25519; do ssh-keygen -y -f $key | cut -d' ' -f1; stat -c %a $key; done

      - name: "ssh-agent: start"
        run: ssh-agent -s -a "$RUNNER_TEMP/agent.sock" >/dev/null; echo "SSH_AUTH_SOCK=$RUNNER_TEMP/agent.sock" >>"$GITHUB_ENV"
      - name: "ssh-agent: use"
        run: ssh-keygen -q -t ed25519 -N '' -C deploy -f /tmp/deploy; ssh-add -q /tmp/deploy; ssh-add -l | cut -d' ' -f3-

      - name: "attributes: set an ACL and an extended attribute"
        run: echo a >a; setfacl -m u:node:rw a; setfattr -n user.origin -v build a
      - name: "attributes: read them"
        run: getfacl -c a; getfattr -d a; getfacl -c .

      - name: "drop-privileges: give the directory to a user, as makepkg needs"
        run: chown builder .; sudo -u builder sh -c 'id -un; echo built >package'
      - name: "drop-privileges: the owner stays"
        run: stat -c '%U:%G %n' . package

      - name: "chroot: build a root file system"
        run: |
          mkdir -p rootfs.unlisted/dev; cd rootfs.unlisted; python3 -c 'import os; os.mknod("dev/null", 0o20666, os.makedev(1, 3))'
          printf '#include <stdio.h>\nint main(void) { puts("inside"); }' | cc -static -xc -o init -; ln -s /init sh
      - name: "chroot: enter it"
        run: python3 -c 'import os; os.chroot("rootfs.unlisted"); os.execv("/sh", ["sh"])'; stat -c '%F %t:%T' rootfs.unlisted/dev/null
