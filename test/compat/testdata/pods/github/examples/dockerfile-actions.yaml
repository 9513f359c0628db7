warnings: 0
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
    podhook.dev/strategy: affinity
    podhook.dev/workflow: Build & test
  labels:
    app.kubernetes.io/managed-by: podhook
    podhook.dev/job: build
    podhook.dev/repository: acme-app-5f89da0438fa
    podhook.dev/run-attempt: "1"
    podhook.dev/run-id: "4242"
    podhook.dev/strategy: affinity
    podhook.dev/workflow: Build-test-9ac5c9adc3ef
    runner-pod: runner
  name: runner-workflow
  namespace: ci
  ownerReferences: [{apiVersion: v1, kind: Pod, name: runner, uid: runner-uid}]
spec:
  activeDeadlineSeconds: 435600
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]}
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
      workingDir: /__w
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
  securityContext: {supplementalGroups: [1001]}
  volumes:
    - {name: work, persistentVolumeClaim: {claimName: runner-work}}
    - {emptyDir: {}, name: podhook-externals}
    - {emptyDir: {}, name: podhook-run}
    - {emptyDir: {}, name: podhook-bin}
