# What a runner needs for volume pools, besides its own Role. Apply it in the job pods' namespace,
# with the name and namespace of the runner's ServiceAccount below.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podhook-pools
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, create, patch, delete]
  # Events tell a slow volume from a slow image pull.
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podhook-pools
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podhook-pools}
subjects:
  - {kind: ServiceAccount, name: arc-runner-set-gha-rs-kube-mode, namespace: arc-runners}
