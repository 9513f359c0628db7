warnings: 0
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    karpenter.sh/do-not-disrupt: "true"
    podhook.dev/runner: default/runner/00000000-0000-0000-0000-000000000000
    podhook.dev/strategy: affinity
  labels: {app.kubernetes.io/managed-by: podhook, podhook.dev/strategy: affinity, runner-pod: runner}
  name: runner-workflow
  namespace: default
  ownerReferences: [{apiVersion: v1, kind: Pod, name: runner, uid: 00000000-0000-0000-0000-000000000000}]
spec:
  activeDeadlineSeconds: 435600
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [runner-node]}]}]}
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
