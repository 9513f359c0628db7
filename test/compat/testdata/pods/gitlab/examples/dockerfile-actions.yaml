warnings: 0
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    karpenter.sh/do-not-disrupt: "true"
    podhook.dev/creation: RANDOM
    podhook.dev/expires: NOW+1h15m0s
    podhook.dev/job: unit tests
    podhook.dev/job-id: "7"
    podhook.dev/pipeline-id: "900"
    podhook.dev/project: acme/app
    podhook.dev/project-id: "42"
    podhook.dev/ref: main
    podhook.dev/runner: ci/runner/runner-uid
    podhook.dev/runner-host: HOSTNAME
    podhook.dev/strategy: copy
  labels:
    app.kubernetes.io/managed-by: podhook
    podhook.dev/gitlab-job: podhook-7-RANDOM
    podhook.dev/job: unit-tests-63724a61b9f3
    podhook.dev/job-id: "7"
    podhook.dev/pipeline-id: "900"
    podhook.dev/project: acme-app-5f89da0438fa
    podhook.dev/project-id: "42"
    podhook.dev/ref: main
    podhook.dev/runner-host: HOSTNAME
    podhook.dev/strategy: copy
    runner-pod: runner
  name: podhook-7-RANDOM-job
  namespace: ci
  ownerReferences: [{apiVersion: v1, kind: Pod, name: runner, uid: runner-uid}]
spec:
  activeDeadlineSeconds: 4500
  automountServiceAccountToken: false
  containers:
    - command: [/__podhook/bin/podhook-agent, serve, /__podhook/run]
      image: debian:12
      name: job
      volumeMounts:
        - {mountPath: /builds, name: work}
        - {mountPath: /__podhook/bin, name: podhook-bin, readOnly: true}
        - {mountPath: /__podhook/run, name: podhook-run}
      workingDir: /builds
    - command: [/__podhook/bin/podhook-agent, serve, /__podhook/run]
      image: registry.gitlab.com/gitlab-org/gitlab-runner/gitlab-runner-helper:x86_64-v18.3.1
      name: podhook-helper
      resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 10m, memory: 32Mi}}
      volumeMounts:
        - {mountPath: /builds, name: work}
        - {mountPath: /__podhook/bin, name: podhook-bin, readOnly: true}
        - {mountPath: /__podhook/run, name: podhook-helper}
        - {mountPath: /cache, name: podhook-cache}
  enableServiceLinks: false
  initContainers:
    - command: [/podhook-agent, copy, /__podhook/bin]
      image: registry.example.com/podhook:1
      name: podhook-init
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts: [{mountPath: /__podhook/bin, name: podhook-bin}]
  nodeSelector: {kubernetes.io/arch: amd64, kubernetes.io/os: linux}
  restartPolicy: OnFailure
  volumes:
    - {emptyDir: {}, name: work}
    - {emptyDir: {}, name: podhook-cache}
    - {emptyDir: {}, name: podhook-run}
    - {emptyDir: {}, name: podhook-bin}
    - {emptyDir: {}, name: podhook-helper}
