name: Options
on: push
jobs:
  options:
    runs-on: self-hosted
    container:
      image: test/toolchain
      options: >-
        --user builder --init --ipc=host --add-host registry.test:192.0.2.1 -e FROM_OPTION=yes
        --tmpfs /scratch:size=8m --cap-drop NET_RAW --cap-add SYS_PTRACE --cpus 1
    defaults: {run: {shell: bash}}
    steps:
      - name: user-by-name
        run: id -un; id -gn; touch a

      - name: init
        run: pid=$(bash -c 'sleep 0.1 >/dev/null & echo $!'); while [ -e "/proc/$pid" ]; do sleep 0.1; done; echo reaped

      - name: ipc-host
        run: stat -fc %T /dev/shm; head -c 32M /dev/zero >/dev/shm/a; rm /dev/shm/a

      - name: add-host
        run: getent hosts registry.test

      - name: env-option
        run: printenv FROM_OPTION

      - name: tmpfs
        run: df --output=fstype,size /scratch; touch /scratch/a

      - name: capabilities
        run: grep CapBnd /proc/self/status

  volumes:
    runs-on: self-hosted
    container:
      image: test/debian
      options: --shm-size 256m --memory 128m
      volumes: ["data:/data", "/anonymous", "/opt/node20:/opt/node20", "/opt/node20:/__e/node20:ro"]
    defaults: {run: {shell: bash}}
    steps:
      - name: shm-size
        run: df --output=size /dev/shm

      - name: "named-volume: write"
        run: echo a >/data/a; echo b >/anonymous/b
      - name: "named-volume: read"
        run: cat /data/a /anonymous/b

      - name: "replaced-node: install, as images with an old glibc do"
        run: mkdir -p /opt/node20/bin; printf '#!/bin/sh\necho "another Node runs ${1##*/}"\n' >/opt/node20/bin/node; chmod +x /opt/node20/bin/node
      - name: "replaced-node: run an action"
        uses: acme/hello@v1

      - name: "many-files: create 200,000 within the memory limit"
        run: mkdir out; cd out; seq 200000 | xargs touch
      - name: "many-files: count and remove"
        run: find out -type f | wc -l; rm -r out

  # The runner's HOME wins.
  home-option:
    runs-on: self-hosted
    container: {image: test/busybox, options: -e HOME=/home/builder}
    steps:
      - name: home-value
        run: echo "$HOME"
