name: Services
on: push
jobs:
  services:
    runs-on: self-hosted
    container:
      image: test/debian
      volumes: ["exchange:/exchange"]
    defaults: {run: {shell: bash}}
    services:
      cache:
        image: test/redis
        ports: ["16379:6379"]
        options: --health-cmd "redis-cli ping" --health-interval 1s --health-retries 60 --network-alias store
      web_app:
        image: test/web
        env: {GREETING: "hello $(USER) $HOME"}
        volumes: ["exchange:/srv"]
        options: --health-cmd "wget -qO- localhost:8080/greeting" --health-interval 1s --health-retries 60
    env:
      ASK: 'ask() { exec 3<>"/dev/tcp/$1/$2"; printf "%s\r\n\r\n" "$3" >&3; }'
    steps:
      - name: service-by-name
        run: eval "$ASK"; ask cache 6379 PING; head -n1 <&3

      - name: service-alias
        run: eval "$ASK"; ask store 6379 PING; head -n1 <&3

      - name: service-ports
        run: echo '${{ job.services.cache.ports[6379] }}'; test -n '${{ job.services.cache.id }}'

      - name: service-env
        run: eval "$ASK"; ask web_app 8080 'GET /greeting HTTP/1.0'; tail -n1 <&3

      - name: service-volume
        run: echo from the job >/exchange/page; eval "$ASK"; ask web_app 8080 'GET /page HTTP/1.0'; tail -n1 <&3

      - name: "service-from-action: set"
        run: eval "$ASK"; ask cache 6379 'SET key value'; head -n1 <&3
      - name: "service-from-action: get"
        uses: docker://test/redis
        with: {entrypoint: redis-cli, args: -h cache get key}

  same-port:
    runs-on: self-hosted
    container: test/busybox
    services:
      cache: {image: test/redis, options: --health-cmd "redis-cli ping" --health-interval 1s --health-retries 60}
      queue: {image: test/redis, options: --health-cmd "redis-cli ping" --health-interval 1s --health-retries 60}
    steps:
      - name: "same-port: two services listen on one port"
        run: for host in cache queue; do printf 'INCR n\r\nQUIT\r\n' | nc $host 6379; done

  no-container:
    runs-on: self-hosted
    defaults: {run: {shell: bash}}
    services:
      cache:
        image: test/redis
        ports: ["6379"]
        options: --health-cmd "redis-cli ping" --health-interval 1s --health-retries 60
    steps:
      - name: service-on-localhost
        run: exec 3<>/dev/tcp/localhost/${{ job.services.cache.ports[6379] }}; printf 'PING\r\n' >&3; head -n1 <&3

      - name: "action-from-runner: write"
        run: echo source >in; install -m 755 /dev/null run; ln -s in link
      - name: "action-from-runner: build"
        uses: docker://test/busybox
        with: {args: 'sh -c "cd action-from-runner; mkdir out; cp -a in run link out; echo built=yes >>$GITHUB_OUTPUT; nc cache 6379 -e echo QUIT"'}
      - name: "action-from-runner: read"
        run: cat out/link; echo "${{ hashFiles('action-from-runner/out/*') }}"
