# Each key names a file in pods/, and each value is a podCase. The cases for
# examples/ and for every platform and strategy are made in pods_linux_test.go.

# No init container

github/post-start: {postStart: true}
gitlab/post-start: {postStart: true}

# GitHub: services

github/services:
  services: &services
    - name: db
      image: postgres:16
      portMappings: ["5432", "15432:5432"]
      environmentVariables: {POSTGRES_PASSWORD: "pa$$word $(HOME)"}
      createOptions: >-
        --health-cmd "pg_isready -U postgres" --health-interval 5s --health-timeout 3s --health-retries 7
        --health-start-period 20s --network-alias database --hostname pg
    - name: Cache_1
      image: ghcr.io/acme/redis:7
      entryPoint: redis-server
      entryPointArgs: [--requirepass, '"two', 'words"']
      portMappings: ["127.0.0.1:16379:6379", 5353/udp]
    - name: web
      image: nginx
      createOptions: --entrypoint /start --no-healthcheck -p 8080:80 --name frontend -e MODE=test
github/services-copy: {runner: copy, services: *services}
github/services-fargate: {config: {pod: {virtualNode: fargate}}, services: *services}
github/services-without-names:
  services: [{image: "redis:7"}, {image: "redis:6"}, {image: "registry.example.com:5000/team/minio@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}]
github/services-on-one-port:
  services: [{name: one, image: "redis:7", portMappings: ["6379"]}, {name: two, image: "redis:6", portMappings: ["6379"]}]
github/services-invalid-port:
  services: [{name: db, image: "postgres:16", portMappings: ["99999"]}]
github/services-only: {servicesOnly: true, services: *services}
github/services-only-profile:
  servicesOnly: true
  config: &profiles
    allow: {cpu: 2}
    pod:
      template: {spec: {nodeSelector: {pool: ci}, containers: [{name: $job, resources: {requests: {cpu: 250m}}}]}}
    profiles:
      gpu:
        workspace: {strategy: copy, copy: {volume: {size: 5Gi}}}
        allow: {gpus: 2}
        pod:
          deadline: 2h
          gpuResource: amd.com/gpu
          template: {spec: {nodeSelector: {pool: gpu}, tolerations: [{key: gpu, operator: Exists}]}}
  services: [{name: db, image: "postgres:16", environmentVariables: {PODHOOK_PROFILE: gpu}}]
github/services-only-workspace-volume:
  servicesOnly: true
  services: [{name: db, image: "postgres:16", volumes: ["./db:/init"]}]

# GitHub: Docker options and volumes

github/options:
  config: &allow
    allow:
      cpu: 4
      memory: 8Gi
      gpus: 2
      users: [0, 4000-4999]
      groups: [any]
      capabilities: [SYS_PTRACE]
      privilegedImages: ["docker:*dind"]
  container: &options
    environmentVariables: {TOKEN: secret}
    createOptions: >-
      --cpus 8 --memory 2g --gpus all --user 4321:4322 --cap-add SYS_PTRACE --cap-add NET_ADMIN --shm-size 1g
      --tmpfs /run/cache:size=64m --add-host mirror:10.0.0.9 -e LEVEL=3 --init --hostname ignored
  services: &privileged [{name: docker, image: "docker:28-dind", createOptions: --privileged --cpus 0.5 --shm-size 128m}]
github/options-not-allowed:
  container:
    createOptions: >-
      --cpus 8 --memory 2g --gpus all --user 0 --cap-add SYS_PTRACE --cap-add NET_ADMIN --shm-size 1g
      --tmpfs /run/cache:size=64m --add-host mirror:10.0.0.9 --hostname ignored
  services: *privileged
github/options-user-not-allowed: {container: *options}
github/options-under-template:
  config:
    <<: *allow
    pod:
      template:
        spec:
          containers:
            - name: $job
              securityContext: &hardened {runAsUser: 4500, capabilities: {drop: [ALL]}}
              resources: {requests: {cpu: 100m}, limits: {cpu: 2, memory: 1Gi}}
            - {name: $services, securityContext: *hardened}
  container: *options
  services: *privileged
github/options-root-under-run-as-non-root:
  config: {<<: *allow, pod: {template: {spec: {securityContext: {runAsNonRoot: true}}}}}
  container: {createOptions: --user 0}
github/volumes: &volumes
  config:
    volumes:
      /mnt/tools: {volume: tools, readOnly: true}
      gradle-cache: {volume: caches, subPath: gradle}
    pod:
      template:
        spec:
          volumes:
            - {name: tools, nfs: {server: nfs.example.com, path: /tools}}
            - {name: caches, persistentVolumeClaim: {claimName: ci-caches}}
  container:
    volumes: ["reports:/reports", /scratch, "./db:/db:ro", "/mnt/tools/go:/go", "gradle-cache:/gradle"]
    createOptions: --mount type=volume,source=more,target=/more -v /etc:/host-etc
  services: [{name: db, image: "postgres:16", volumes: ["reports:/out:ro", /scratch, "/__w/app/app/db:/init"]}]
github/volumes-copy: {<<: *volumes, runner: copy}
github/volumes-host-path: {container: {volumes: ["/etc:/host-etc"]}}

# GitHub: images and registry credentials

github/registry-credentials:
  container: {image: "ghcr.io/acme/ci:1", registry: &ghcr {serverUrl: ghcr.io, username: bot, password: one}}
  services:
    - {name: same, image: "ghcr.io/acme/db:1", registry: *ghcr}
    - {name: hub, image: "acme/private:1", registry: {username: bot, password: two}}
github/image-not-allowed: {config: {allow: {images: ["ghcr.io/acme/**"]}}}
github/agent-settings:
  runner: copy
  config:
    agent: {image: "mirror.example.com/podhook:2", imagePullPolicy: Always, resources: {limits: {memory: 64Mi}}}
    pod: {deadline: "off", serviceAccount: jobs}
github/agent-in-runner-image:
  runner: copy
  runnerPod: {spec: {initContainers: [], containers: [{name: runner, image: "acme/runner:1", imagePullPolicy: IfNotPresent}]}}
github/agent-image-unknown: {runner: copy, runnerPod: {spec: {initContainers: []}}}

# GitHub: profiles, identities and templates

github/profile:
  config: *profiles
  container: {environmentVariables: {PODHOOK_PROFILE: gpu}, createOptions: --gpus 1 --cpus 1}
github/profile-unknown: {config: *profiles, container: {environmentVariables: {PODHOOK_PROFILE: nope}}}
github/identity-aws: {config: {identity: {provider: aws, serviceAccount: jobs}}, services: &redis [{name: cache, image: "redis:7"}]}
github/identity-azure: {config: {identity: {provider: azure, serviceAccount: jobs}}, services: *redis}
github/identity-azure-services: {config: {identity: {provider: azure, serviceAccount: jobs, services: true}}, services: *redis}
github/identity-gke: {config: {identity: {provider: gke, serviceAccount: jobs}}, services: *redis}
github/identity-gke-autopilot: {config: {identity: {provider: gke-autopilot, serviceAccount: jobs}}}
github/inherit: &inherit
  config:
    pod:
      inherit: {tolerations: true, nodeSelector: true, imagePullSecrets: true}
      template: {spec: {nodeSelector: {zone: b}, tolerations: [{key: spot, operator: Equal, value: "yes", effect: NoSchedule}]}}
    workspace: {strategy: copy}
  runnerPod: &placed
    spec:
      serviceAccountName: runner
      nodeSelector: {pool: ci, zone: a}
      imagePullSecrets: [{name: mirror}]
      tolerations: [{key: ci, operator: Exists}, {key: spot, operator: Exists, effect: NoSchedule}]
github/inherit-off: {runnerPod: *placed}
github/pod-resources:
  config: &pod-resources
    <<: *allow
    pod: {template: {spec: {resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}}}}
  runner: copy
  container: {createOptions: --cpus 1 --memory 512m}
  services: *redis
github/template-file:
  config: {pod: {template: {metadata: {labels: {from: config, team: ci}}}}}
  env: {ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE: /home/runner/template.yaml}
  files:
    /home/runner/template.yaml: |
      metadata:
        labels: {from: file}
        annotations: {note: kept}
      spec:
        fieldOfANewerKubernetes: true
        securityContext: {fsGroup: 4321}
        volumes: [{name: tools, persistentVolumeClaim: {claimName: tools}}]
        containers:
          - name: $job
            command: [sh, -c, start-daemon]
            env: [{name: FROM_TEMPLATE, value: "1"}]
            volumeMounts: [{name: tools, mountPath: /__w/_tool}]
          - {name: $redis, resources: {limits: {memory: 256Mi}}}
          - {name: proxy, image: "envoy:1"}
  services: *redis
github/template-other-architecture:
  runner: shared
  config: {pod: {template: {spec: {nodeSelector: {kubernetes.io/arch: s390x}}}}}
github/template-excludes-runner-node:
  runnerPod: *placed
  config: {pod: {template: {spec: {nodeSelector: {pool: gpu}}}}}

# GitHub: the runner's storage and namespace

github/runner-named-pvc:
  pvc: ReadWriteMany
  env: {POD: runner}
  runnerPod: &named-pvc
    spec:
      volumes: [{name: work, persistentVolumeClaim: {claimName: builds}}, {name: podhook, emptyDir: {}}]
      containers:
        - name: runner
          volumeMounts: [{name: work, mountPath: /home/runner, subPathExpr: "runners/$(POD)"}, {name: podhook, mountPath: /podhook-hook}]
github/runner-pvc-unreadable: {env: {POD: runner}, runnerPod: *named-pvc}
github/runner-pvc-single-pod: {pvc: ReadWriteOncePod, runnerPod: *named-pvc}
github/runner-without-pvc-shared: {runner: copy, env: {PODHOOK_WORKSPACE: shared}}
github/runner-tool-cache-elsewhere: {env: {RUNNER_TOOL_CACHE: /home/runner/toolcache}}
github/runner-in-other-namespace: {runnerPod: {metadata: {namespace: runners}}}

# GitHub: container actions

github/action-entrypoint:
  action: &with-entrypoint
    image: alpine:3
    entryPoint: /bin/sh
    entryPointArgs: [-c, '"echo', 'hello"']
    environmentVariables: {INPUT_TOKEN: secret}
github/action-image-entrypoint:
  action: &without-entrypoint
    image: ghcr.io/acme/lint:1
    entryPointArgs: [--level, '"very', 'strict"', $(HOME)]
    environmentVariables: {INPUT_TOKEN: secret, "INPUT_WHO TO GREET": world, "INPUT_É": dropped}
github/action-entrypoint-copy: {runner: copy, action: *with-entrypoint}
github/action-image-entrypoint-copy: {runner: copy, action: *without-entrypoint}
github/action-image-entrypoint-template:
  runner: shared
  config:
    identity: {provider: aws, serviceAccount: jobs}
    pod: {template: {spec: {containers: [{name: $job, securityContext: *hardened, resources: {limits: {memory: 1Gi}}}, {name: proxy, image: "envoy:1"}]}}}
  action: {image: "ghcr.io/acme/lint:1", registry: *ghcr}
github/action-profile: {config: *profiles, action: {image: "alpine:3", entryPoint: env, environmentVariables: {PODHOOK_PROFILE: gpu}}}
github/action-prebuilt:
  config: {allow: {images: []}, actions: {images: {acme/lint: "ghcr.io/acme/lint:prebuilt"}}}
  action: &dockerfile {dockerfile: /home/runner/_work/_actions/acme/lint/v1/Dockerfile}
github/action-not-prebuilt: {action: *dockerfile}
github/action-entrypoint-in-affinity-job: {during: github-affinity, action: *with-entrypoint}
github/action-entrypoint-in-copy-job: {during: github-copy, runner: copy, action: *with-entrypoint}
github/action-entrypoint-in-services-only-job: {during: github-services-only, runner: copy, action: *with-entrypoint}
github/action-image-entrypoint-in-shared-job: {during: github-shared, runner: shared, action: *without-entrypoint}
github/action-image-entrypoint-in-copy-job: {during: github-copy, runner: copy, action: *without-entrypoint}

# GitLab: services

gitlab/services: &gitlab-services
  variables: {PUBLIC: shown, MASKED: hidden}
  job:
    variables: [{key: PUBLIC, value: shown, public: true}, {key: MASKED, value: hidden}]
    services:
      - name: postgres:16
        alias: db,database
        variables: [{key: POSTGRES_PASSWORD, value: $MASKED}, {key: HEALTHCHECK_TCP_PORT, value: "5432"}]
      - name: registry.example.com:5000/team/redis:7
        entrypoint: [redis-server]
        command: [--requirepass, two words]
        ports: [{number: 6379}]
gitlab/services-shared: {<<: *gitlab-services, pvc: ReadWriteMany, config: &claim {workspace: {claim: builds}}}
gitlab/services-windows: {<<: *gitlab-services, config: &windows {pod: {os: windows}, agent: {windowsImage: "podhook-agent:windows"}}}
gitlab/services-azure-linux: {config: &azure {pod: {virtualNode: azure}}, job: &gitlab-redis {services: [{name: "redis:7", variables: [{key: A, value: b}]}]}}
gitlab/services-azure-linux-command: {<<: *gitlab-services, config: *azure}
gitlab/services-azure-windows: {config: {pod: {virtualNode: azure, os: windows}}, job: *gitlab-redis}
gitlab/services-privileged: {config: *allow, job: {services: [{name: "docker:28-dind"}]}}

# GitLab: overwrites and user

gitlab/overwrites:
  config: &overwrites
    allow: {cpu: 4, memory: 8Gi}
    pod: {template: {spec: {nodeSelector: {pool: ci}, containers: [{name: $job, resources: {requests: {cpu: 3}, limits: {memory: 1Gi}}}]}}}
    gitlab:
      overwrites: {nodeSelector: .*, tolerations: .*, serviceAccount: ci-.*, podLabels: .*, podAnnotations: .*, ephemeralStorage: 10Gi}
  job: *gitlab-redis
  variables: &requests
    KUBERNETES_CPU_LIMIT: "2"
    KUBERNETES_MEMORY_REQUEST: 2Gi
    KUBERNETES_EPHEMERAL_STORAGE_REQUEST: 1Gi
    KUBERNETES_EPHEMERAL_STORAGE_LIMIT: 5Gi
    KUBERNETES_HELPER_CPU_REQUEST: 200m
    KUBERNETES_HELPER_MEMORY_LIMIT: 2Gi
    KUBERNETES_SERVICE_CPU_LIMIT: 500m
    KUBERNETES_SERVICE_MEMORY_REQUEST: 128Mi
    KUBERNETES_NODE_SELECTOR_POOL: pool=large
    KUBERNETES_NODE_SELECTOR_ARCH: kubernetes.io/arch=s390x
    KUBERNETES_NODE_TOLERATIONS_SPOT: spot=true:NoSchedule
    KUBERNETES_NODE_TOLERATIONS_ANY: dedicated
    KUBERNETES_POD_LABELS_TEAM: team=web
    KUBERNETES_POD_ANNOTATIONS_NOTE: note=two words
    KUBERNETES_SERVICE_ACCOUNT_OVERWRITE: ci-deploy
    KUBERNETES_NAMESPACE_OVERWRITE: other
    KUBERNETES_BEARER_TOKEN: token
gitlab/overwrites-not-enabled: {variables: *requests}
gitlab/overwrites-over-limit: {config: *overwrites, variables: {KUBERNETES_CPU_LIMIT: "5"}}
gitlab/overwrites-no-match: {config: *overwrites, variables: {KUBERNETES_SERVICE_ACCOUNT_OVERWRITE: admin}}
gitlab/overwrites-reserved-label: {config: *overwrites, variables: {KUBERNETES_POD_LABELS_X: podhook.dev/slots=x}}
gitlab/overwrites-pod-resources:
  config: *allow
  variables: &pod-requests {KUBERNETES_POD_CPU_REQUEST: "1", KUBERNETES_POD_CPU_LIMIT: "2", KUBERNETES_POD_MEMORY_LIMIT: 512Mi}
gitlab/overwrites-windows:
  config: {<<: *windows, allow: {cpu: 4, memory: 8Gi}, gitlab: {overwrites: {nodeSelector: .*}}}
  job: {image: {name: "servercore:ltsc2019", executor_opts: {kubernetes: {user: 4321}}}}
  variables:
    <<: *pod-requests
    FF_USE_POWERSHELL_PATH_RESOLVER: "true"
    KUBERNETES_NODE_SELECTOR_BUILD: node.kubernetes.io/windows-build=10.0.17763
gitlab/overwrites-identity:
  config: {identity: {provider: azure, serviceAccount: jobs}, gitlab: {overwrites: {serviceAccount: ci-.*}}}
  variables: {KUBERNETES_SERVICE_ACCOUNT_OVERWRITE: ci-deploy}
gitlab/user:
  config: *allow
  job: &users
    image: {name: "debian:12", executor_opts: {kubernetes: {user: "4321:4322"}}}
    services: [{name: "redis:7", executor_opts: {docker: {user: 4999}}}, {name: "postgres:16", executor_opts: {docker: {user: postgres, platform: linux/s390x}}}]
gitlab/user-not-allowed: {job: *users}
gitlab/user-under-template: {config: {<<: *allow, pod: {template: {spec: {securityContext: {runAsUser: 4500}}}}}, job: *users}
gitlab/user-name: {config: *allow, job: {image: {name: "debian:12", executor_opts: {kubernetes: {user: nobody}}}}}

# GitLab: images and registry credentials

gitlab/registry-credentials:
  job:
    image: {name: "registry.example.com/acme/ci:1"}
    services: [{name: "acme/private:1"}]
    credentials:
      - {type: registry, url: registry.example.com, username: gitlab-ci-token, password: one}
      - {type: registry, url: unused.example.com, username: gitlab-ci-token, password: two}
  variables:
    DOCKER_AUTH_CONFIG: '{"auths": {"https://index.docker.io/v1/": {"auth": "Ym90OnRocmVl"}}, "credsStore": "pass"}'
gitlab/registry-credentials-invalid: {variables: {DOCKER_AUTH_CONFIG: "not JSON"}}
gitlab/pull-policy:
  config: {gitlab: {pullPolicies: [always, if-not-present]}}
  job: &policies {image: {name: "debian:12", pull_policy: [never, always, if-not-present]}, services: [{name: "redis:7", pull_policy: [if-not-present]}]}
gitlab/pull-policy-not-allowed: {config: {gitlab: {pullPolicies: [always]}}, job: *policies}
gitlab/image-missing: {job: {image: {}}}
gitlab/image-not-allowed: {config: {allow: {images: ["ghcr.io/acme/**"]}}}
gitlab/image-entrypoint: {variables: &honor {FF_KUBERNETES_HONOR_ENTRYPOINT: "true"}}
gitlab/job-entrypoint: {variables: *honor, job: {image: {name: "debian:12", entrypoint: [/init, $(HOME)]}}}
gitlab/helper-settings:
  config:
    pod: {deadline: 30m}
    gitlab: {helper: {image: "mirror.example.com/helper:1", imagePullPolicy: Never, resources: {limits: {memory: 4Gi}}}}
gitlab/helper-pwsh: {config: {gitlab: {shell: pwsh}}}

# GitLab: the rest

gitlab/profile: {config: *profiles, variables: {PODHOOK_PROFILE: gpu}}
gitlab/profile-unknown: {config: *profiles, variables: {PODHOOK_PROFILE: nope}}
gitlab/flags:
  config: *profiles
  args: [--profile, gpu, --agent-image, "mirror.example.com/podhook:2", --namespace, jobs]
gitlab/identity-aws: {config: {identity: {provider: aws, serviceAccount: jobs}}, job: *gitlab-redis}
gitlab/identity-azure: {config: {identity: {provider: azure, serviceAccount: jobs}}, job: *gitlab-redis}
gitlab/identity-azure-virtual-node: {config: {<<: *azure, identity: {provider: azure, serviceAccount: jobs}}}
gitlab/inherit: *inherit
gitlab/pod-resources: {config: *pod-resources, job: *gitlab-redis}
gitlab/unprotected-ref:
  pvc: ReadWriteMany
  config: *claim
  job: {git_info: {repo_url: "http://GitLab.example.com:8443/acme/app.git", ref: feature/x}, runner_info: {}}
gitlab/runner-mounts-pvc: {pvc: ReadWriteOnce, config: *claim, runnerPod: {spec: {volumes: [{name: builds, persistentVolumeClaim: {claimName: builds}}]}}}
gitlab/runner-outside-cluster: {env: {KUBERNETES_SERVICE_HOST: ""}}
gitlab/shared-without-pvc: {args: [--workspace, shared]}

# Other commands

cli/run: {args: &run [run, --image, "golang:1.26", -e, TOKEN=secret, --, go, test]}
cli/run-profile: {config: *profiles, args: [run, --profile, gpu, --image, "golang:1.26", go, test]}
cli/run-copy-pvc: {config: {workspace: {copy: {volume: {size: 20Gi, storageClass: fast}}}}, args: *run}
cli/run-azure-linux: {config: *azure, args: *run}
cli/run-fargate: {config: {pod: {virtualNode: fargate}}, args: *run}
cli/run-windows: {config: *windows, args: *run}
cli/render: {args: [render, --image, "debian:12"]}
cli/render-shared: {args: [render, --image, "debian:12", --workspace, shared]}
cli/render-profile: {config: *profiles, args: [render, --image, "debian:12", --profile, gpu]}
cli/render-gitlab: {args: [render, --image, "debian:12", --gitlab]}
cli/render-gitlab-shared: {config: *claim, args: [render, --image, "debian:12", --gitlab, --workspace, shared]}
cli/render-windows: {config: *windows, args: [render, --image, "servercore:ltsc2022"]}
cli/gc-slots: {pvc: ReadWriteMany, config: *profiles, args: [gc, --claim, builds]}
cli/doctor: {config: *profiles, args: [doctor, --profile, gpu]}
