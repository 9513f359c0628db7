# Runs podhook gc every hour. Apply it in the namespace of the job pods:
#   kubectl apply -n NAMESPACE -f cronjob.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podhook-gc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podhook-gc
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, delete]
  # Kubernetes has no permission to list Secrets without reading them.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, delete]
  # For volume pools. Without this rule gc warns, and does the rest.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podhook-gc
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podhook-gc}
subjects:
  - {kind: ServiceAccount, name: podhook-gc}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: podhook-gc
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 21600
      template:
        spec:
          serviceAccountName: podhook-gc
          restartPolicy: Never
          nodeSelector: {kubernetes.io/os: linux}
          containers:
            - name: gc
              image: registry.example.com/podhook:1
              # To also delete old reusable checkouts on a PVC, apply slots.yaml and add:
              #   --claim=PVC_NAME, --agent-image=registry.example.com/podhook:1
              args: [gc]
              resources:
                requests: {cpu: 10m, memory: 64Mi}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
