# Docker lets a job ask for anything, so this allows what the workflows ask for.
version: 1
allow:
  users: [any]
  groups: [any]
  cpu: 2
  memory: 1Gi
  capabilities: [SYS_PTRACE]
volumes:
  /opt/node20: {volume: node}
pod:
  template:
    spec:
      volumes: [{name: node, emptyDir: {}}]
