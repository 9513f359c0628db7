warnings: 1
---
data: {"0": "true", "1": "true"}
immutable: true
metadata:
  annotations:
    podhook.dev/creation: RANDOM
    podhook.dev/job: build
    podhook.dev/repository: acme/app
    podhook.dev/run-attempt: "1"
    podhook.dev/run-id: "4242"
    podhook.dev/runner: ci/runner/runner-uid
    podhook.dev/workflow: Build & test
  labels:
    app.kubernetes.io/managed-by: podhook
    podhook.dev/job: build
    podhook.dev/repository: acme-app-5f89da0438fa
    podhook.dev/run-attempt: "1"
    podhook.dev/run-id: "4242"
    podhook.dev/workflow: Build-test-9ac5c9adc3ef
    runner-pod: runner
  name: runner-secret-RANDOM1
  ownerReferences: [{apiVersion: v1, kind: Pod, name: runner, uid: runner-uid}]
type: Opaque
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    karpenter.sh/do-not-disrupt: "true"
    podhook.dev/creation: RANDOM
    podhook.dev/job: build
    podhook.dev/repository: acme/app
    podhook.dev/run-attempt: "1"
    podhook.dev/run-id: "4242"
    podhook.dev/runner: ci/runner/runner-uid
    podhook.dev/strategy: copy
    podhook.dev/workflow: Build & test
  labels:
    app.kubernetes.io/managed-by: podhook
    podhook.dev/job: build
    podhook.dev/repository: acme-app-5f89da0438fa
    podhook.dev/run-attempt: "1"
    podhook.dev/run-id: "4242"
    podhook.dev/strategy: copy
    podhook.dev/workflow: Build-test-9ac5c9adc3ef
    runner-pod: runner
  name: runner-workflow
  namespace: ci
  ownerReferences: [{apiVersion: v1, kind: Pod, name: runner, uid: runner-uid}]
spec:
  activeDeadlineSeconds: 435600
  automountServiceAccountToken: false
  containers:
    - command: [/__podhook/bin/podhook-agent, serve, /__podhook/run]
      image: debian:12
      name: job
      volumeMounts:
        - {mountPath: /__w, name: work}
        - {mountPath: /__e, name: podhook-externals, readOnly: true}
        - {mountPath: /github, name: work, subPath: _temp/_github}
        - {mountPath: /github/workflow, name: work, subPath: _temp/_github_workflow}
        - {mountPath: /__t, name: work, subPath: _tool}
        - {mountPath: /home/runner/_work, name: work}
        - {mountPath: /__podhook/externals, name: podhook-externals}
        - {mountPath: /__podhook/bin, name: podhook-bin, readOnly: true}
        - {mountPath: /__podhook/run, name: podhook-run}
        - {mountPath: /reports, name: podhook-volume-7f26104f77a7ce47}
        - {mountPath: /scratch, name: podhook-anonymous-404b4c8b34d66513}
        - {mountPath: /db, name: work, readOnly: true, subPath: app/app/db}
        - {mountPath: /go, name: tools, readOnly: true, subPath: go}
        - {mountPath: /gradle, name: caches, subPath: gradle}
        - {mountPath: /more, name: podhook-volume-187897ce0afcf20b}
      workingDir: /__w
    - env:
        - {name: CI, valueFrom: {secretKeyRef: {key: "0", name: runner-secret-RANDOM1}}}
        - {name: GITHUB_ACTIONS, valueFrom: {secretKeyRef: {key: "1", name: runner-secret-RANDOM1}}}
      image: postgres:16
      name: postgres
      volumeMounts:
        - {mountPath: /out, name: podhook-volume-7f26104f77a7ce47, readOnly: true}
        - {mountPath: /scratch, name: podhook-anonymous-404b4c8b34d66513}
        - {mountPath: /init, name: work, subPath: app/app/db}
  enableServiceLinks: false
  hostAliases: [{hostnames: [db, postgres], ip: 127.0.0.1}]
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
    - {emptyDir: {}, name: podhook-externals}
    - {emptyDir: {}, name: podhook-run}
    - {emptyDir: {}, name: podhook-bin}
    - {name: tools, nfs: {path: /tools, server: nfs.example.com}}
    - {name: caches, persistentVolumeClaim: {claimName: ci-caches}}
    - {emptyDir: {}, name: podhook-volume-7f26104f77a7ce47}
    - {emptyDir: {}, name: podhook-anonymous-404b4c8b34d66513}
    - {emptyDir: {}, name: podhook-volume-187897ce0afcf20b}
