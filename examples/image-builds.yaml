# Three ways to build images, for GitHub and GitLab under every strategy. The engine is privileged, so
# each gives a job root access to its node: set allowedFor to the repositories that you trust, and use
# a namespace that allows privileged pods.
#
#   # GitHub                              # GitLab
#   container:                            image: docker:28-cli
#     image: docker:28-cli                services: [docker:28-dind]
#     env: {PODHOOK_PROFILE: docker}      variables: {PODHOOK_PROFILE: docker-service}
#
# - The job's image needs the client. A pipeline must drop its own DOCKER_HOST and DOCKER_TLS_* variables.
# - Builds run in the engine's container, so give it requests and limits. Its flags, such as --mtu, go
#   in args, which replace a service's command.
# - The engine starts empty in every job. To keep its layers on a volume pool (docs/operating/pools.md),
#   uncomment the lines marked with a colon.
# - A container action does not see the job's images: with a sidecar, its pod has its own engine.
# - A job without a container cannot reach the socket.
# - In a non-root job, pass --user "$(id -u)" to docker run, or its files cannot be cleaned up.
version: 1
#: pools:
#:   layers: {storageClass: gp3, size: 100Gi}

profiles:
  # A Docker daemon as a sidecar of every job that uses this profile.
  docker:
    allowedFor: &trusted
      repositories: [acme/**]
      # Add these to keep out pull requests and unreviewed branches:
      # refs: [main, refs/tags/v*]
      # protected: true
    #: volumes: {docker-layers: {volume: engine-data, pool: layers}}
    pod:
      template:
        spec:
          # The socket's group, so that the job can open it as any user.
          securityContext: &socket-group {supplementalGroups: [2375]}
          volumes: &volumes
            - {name: engine-socket, emptyDir: {}}
            - {name: engine-data, emptyDir: {}}
          initContainers:
            - name: dockerd
              image: docker:28-dind
              restartPolicy: Always # a native sidecar: the job starts once its probe passes
              securityContext: {privileged: true}
              <<: &dockerd
                # With "dockerd" first, the image's entrypoint opens no TCP port.
                args: [dockerd, --host=unix:///run/engine/docker.sock, --group=2375]
                startupProbe:
                  exec: {command: [docker, --host=unix:///run/engine/docker.sock, version]}
                  periodSeconds: 1
                  timeoutSeconds: 5
                  failureThreshold: 120
                volumeMounts:
                  - {name: engine-socket, mountPath: /run/engine}
                  - {name: engine-data, mountPath: /var/lib/docker}
                  - {name: $workspace} # for docker run -v
          containers:
            - &docker-client
              name: $job
              env:
                - {name: DOCKER_HOST, value: "unix:///run/engine/docker.sock"}
              volumeMounts:
                - {name: engine-socket, mountPath: /run/engine}

  # The same daemon, for jobs that list docker:dind or docker:VERSION-dind under services.
  docker-service:
    allowedFor: *trusted
    #: volumes: {docker-layers: {volume: engine-data, pool: layers}}
    allow:
      privilegedImages: ["docker:*dind"]
    pod:
      template:
        spec:
          securityContext: *socket-group
          volumes: *volumes
          containers:
            - *docker-client
            - name: $docker # the service whose image is named docker
              <<: *dockerd

  # BuildKit, for buildctl or docker buildx's remote driver.
  buildkit:
    allowedFor: *trusted
    #: volumes: {buildkit-layers: {volume: engine-data, pool: layers}}
    pod:
      template:
        spec:
          securityContext: *socket-group
          volumes: *volumes
          initContainers:
            - name: buildkitd
              image: moby/buildkit:v0.35.1
              restartPolicy: Always
              securityContext: {privileged: true}
              args: [--addr=unix:///run/engine/buildkitd.sock, --group=2375]
              startupProbe:
                exec: {command: [buildctl, --addr=unix:///run/engine/buildkitd.sock, debug, workers]}
                periodSeconds: 1
                timeoutSeconds: 5
                failureThreshold: 120
              volumeMounts:
                - {name: engine-socket, mountPath: /run/engine}
                - {name: engine-data, mountPath: /var/lib/buildkit}
                - {name: $workspace}
          containers:
            - name: $job
              env:
                - {name: BUILDKIT_HOST, value: "unix:///run/engine/buildkitd.sock"}
              volumeMounts:
                - {name: engine-socket, mountPath: /run/engine}
