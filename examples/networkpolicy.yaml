# Lets runners connect directly to the agents in job pods, in a namespace that denies traffic
# by default. The runners' label is ARC's. For GitLab, use the runner Deployment's labels.
#
# A pod that a policy selects accepts, or sends, only what some policy allows. So apply each
# of these only if its direction is restricted already.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podhook-agent-ingress
  namespace: arc-runners
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: podhook}
  policyTypes: [Ingress]
  ingress:
    # For runners in another namespace, add a namespaceSelector to the podSelector.
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: runner}
      ports:
        - {protocol: TCP, port: 61700, endPort: 61999}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podhook-runner-egress
  namespace: arc-runners
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: runner}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/managed-by: podhook}
      ports:
        - {protocol: TCP, port: 61700, endPort: 61999}
