warnings: 0
---
data: {"0": "true", "1": "true", "2": --requirepass, "3": two words}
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
data: {"0": "true", "1": "true", "2": pa$$word $(HOME)}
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
  name: runner-secret-RANDOM2
  ownerReferences: [{apiVersion: v1, kind: Pod, name: runner, uid: runner-uid}]
type: Opaque
---
data: {"0": "true", "1": "true", "2": test}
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
  name: runner-secret-RANDOM3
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
        - {mountPath: /etc/hosts, name: podhook-bin, subPath: hosts}
      workingDir: /__w
    - env:
        - {name: CI, valueFrom: {secretKeyRef: {key: "0", name: runner-secret-RANDOM2}}}
        - {name: GITHUB_ACTIONS, valueFrom: {secretKeyRef: {key: "1", name: runner-secret-RANDOM2}}}
        - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {key: "2", name: runner-secret-RANDOM2}}}
      image: postgres:16
      name: postgres
      ports: [{containerPort: 5432, protocol: TCP}]
      volumeMounts:
        - {mountPath: /__podhook/bin, name: podhook-bin, readOnly: true}
        - {mountPath: /etc/hosts, name: podhook-bin, subPath: hosts}
    - args: [$(PODHOOK_ARG_1), $(PODHOOK_ARG_2)]
      command: [redis-server]
      env:
        - {name: CI, valueFrom: {secretKeyRef: {key: "0", name: runner-secret-RANDOM1}}}
        - {name: GITHUB_ACTIONS, valueFrom: {secretKeyRef: {key: "1", name: runner-secret-RANDOM1}}}
        - {name: PODHOOK_ARG_1, valueFrom: {secretKeyRef: {key: "2", name: runner-secret-RANDOM1}}}
        - {name: PODHOOK_ARG_2, valueFrom: {secretKeyRef: {key: "3", name: runner-secret-RANDOM1}}}
      image: ghcr.io/acme/redis:7
      name: redis
      ports: [{containerPort: 6379, protocol: TCP}, {containerPort: 5353, protocol: UDP}]
      volumeMounts: [{mountPath: /etc/hosts, name: podhook-bin, subPath: hosts}]
    - command: [/start]
      env:
        - {name: CI, valueFrom: {secretKeyRef: {key: "0", name: runner-secret-RANDOM3}}}
        - {name: GITHUB_ACTIONS, valueFrom: {secretKeyRef: {key: "1", name: runner-secret-RANDOM3}}}
        - {name: MODE, valueFrom: {secretKeyRef: {key: "2", name: runner-secret-RANDOM3}}}
      image: nginx
      name: nginx
      ports: [{containerPort: 80, protocol: TCP}]
      volumeMounts: [{mountPath: /etc/hosts, name: podhook-bin, subPath: hosts}]
  enableServiceLinks: false
  hostAliases: [{hostnames: [db, database, pg, postgres, cache-1, redis, web, frontend, nginx], ip: 127.0.0.1}]
  initContainers:
    - command: [/podhook-agent, copy, /__podhook/bin, 127.0.0.1, cache_1]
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
