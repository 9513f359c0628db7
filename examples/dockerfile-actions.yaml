# Builds the actions that have a Dockerfile, once each. Create the Secrets in the job pods' namespace:
#
#   kubectl create secret docker-registry registry-push --docker-server=registry.example.com --docker-username=... --docker-password=...
#
# and registry-pull likewise, with credentials that can only pull.
version: 1

actions:
  build:
    registry: registry.example.com/ci/actions
    pushSecret: registry-push
    pullSecret: registry-pull
    rebuildEvery: 168h # picks up new base images
    # The build pod runs rootless BuildKit, which the baseline Pod Security level refuses.
    # To use a daemon in another namespace instead:
    # address: tcp://buildkitd.buildkit.svc:1234
    # tlsSecret: buildkit-client
    template:
      spec:
        volumes:
          # Credentials for private base images, or for Docker Hub's rate limit. Any Dockerfile can use and read them.
          - name: base-images
            secret: {secretName: base-images, optional: true, items: [{key: .dockerconfigjson, path: config.json}]}
        containers:
          - name: $job
            volumeMounts: [{name: base-images, mountPath: /home/user/.docker}]
            resources:
              requests: {cpu: 1, memory: 1Gi}
              limits: {memory: 4Gi}
