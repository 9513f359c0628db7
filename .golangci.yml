version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [exportfs]
    depguard:
      # Each rule lists which of podhook's own packages may be imported. A name is a prefix, unless it ends in $.
      rules:
        # A front end describes a job. It builds no pod, and knows no other front end or command.
        front-ends:
          list-mode: lax
          files: ["**/hook/github/*.go", "**/hook/gitlab/*.go", "**/hook/local/*.go", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/job
            - github.com/podhook/podhook/hook/pod/meta
            - github.com/podhook/podhook/hook/kube$
            - github.com/podhook/podhook/hook/diagnose
            - github.com/podhook/podhook/hook/config
            - github.com/podhook/podhook/hook/spec
            - github.com/podhook/podhook/hook/agent/console
            - github.com/podhook/podhook/hook/trust
            - github.com/podhook/podhook/hook/agent/wire
            - github.com/podhook/podhook/hook/version
            - github.com/podhook/podhook/workspace$
            - github.com/podhook/podhook/workspace/workflow
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # Converting reaches no cluster.
        convert:
          list-mode: lax
          files: ["**/hook/convert/**", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/convert/
            - github.com/podhook/podhook/hook/config
            - github.com/podhook/podhook/hook/github
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # Package job knows no CI system.
        job:
          list-mode: lax
          files: ["**/hook/job/**", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/job
            - github.com/podhook/podhook/hook/pod
            - github.com/podhook/podhook/hook/pool
            - github.com/podhook/podhook/hook/kube
            - github.com/podhook/podhook/hook/diagnose
            - github.com/podhook/podhook/hook/config
            - github.com/podhook/podhook/hook/spec
            - github.com/podhook/podhook/hook/agent
            - github.com/podhook/podhook/hook/trust
            - github.com/podhook/podhook/hook/version
            - github.com/podhook/podhook/workspace
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # Pools know PVCs and the pods that mount them, but no job.
        pool:
          list-mode: lax
          files: ["**/hook/pool/*.go", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/kube$
            - github.com/podhook/podhook/hook/config$
            - github.com/podhook/podhook/hook/pod/meta
            - github.com/podhook/podhook/hook/pod/placement
            - github.com/podhook/podhook/hook/agent/wire
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # Building a pod reaches no cluster.
        pod:
          list-mode: lax
          files: ["**/hook/pod/*.go", "**/hook/pod/policy/*.go", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/pod/
            - github.com/podhook/podhook/hook/config
            - github.com/podhook/podhook/hook/spec
            - github.com/podhook/podhook/hook/agent/wire
            - github.com/podhook/podhook/workspace$
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # These work on any pod, not only on a job's.
        kube-and-diagnose:
          list-mode: lax
          files: ["**/hook/kube/**", "**/hook/diagnose/*.go", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/kube
            - github.com/podhook/podhook/hook/diagnose
            - github.com/podhook/podhook/hook/cloud
            - github.com/podhook/podhook/hook/pod/meta
            - github.com/podhook/podhook/hook/joblog
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # The configuration is validated with the packages below it.
        config:
          list-mode: lax
          files: ["**/hook/config/**", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/config/
            - github.com/podhook/podhook/hook/pod/template
            - github.com/podhook/podhook/hook/pod/platform
            - github.com/podhook/podhook/hook/cloud
            - github.com/podhook/podhook/hook/spec/docker
            - github.com/podhook/podhook/hook/trust
            - github.com/podhook/podhook/workspace$
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # These do not read the configuration.
        pod-parts:
          list-mode: lax
          files: ["**/hook/pod/template/*.go", "**/hook/pod/platform/*.go", "**/hook/pod/placement/*.go", "**/hook/pod/meta/*.go", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/pod/template
            - github.com/podhook/podhook/hook/pod/placement
            - github.com/podhook/podhook/hook/pod/meta
            - github.com/podhook/podhook/hook/config/yamldoc
            - github.com/podhook/podhook/hook/spec$
            - github.com/podhook/podhook/hook/agent/terminal
            - github.com/podhook/podhook/workspace$
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # A job's description is plain values.
        spec:
          list-mode: lax
          files: ["**/hook/spec/**", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/spec/
            - github.com/podhook/podhook/workspace$
            - github.com/podhook/podhook/workspace/workflow
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
        # podhook starts once for each step, so each step pays for every package's initialization.
        start-up:
          list-mode: lax
          files: ["!$test", "!**/test/**"]
          deny: [{pkg: github.com/distribution/reference, desc: it takes 1 ms to initialize; use docker.ParseImage}]
        # The agent runs in every job pod, and links no Kubernetes client.
        agent:
          list-mode: lax
          files: ["**/hook/agent/**", "**/cmd/podhook-agent/*.go", "!$test"]
          allow:
            - github.com/podhook/podhook/hook/agent
            - github.com/podhook/podhook/hook/version
            - github.com/podhook/podhook/workspace/
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}, {pkg: k8s.io, desc: the agent must stay small}]
        # Package workspace imports nothing from hook.
        workspace:
          list-mode: lax
          files: ["**/workspace/**", "!$test"]
          allow:
            - github.com/podhook/podhook/workspace/
          deny: [{pkg: github.com/podhook/podhook/, desc: see the import order in docs/architecture.md}]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/podhook/podhook
