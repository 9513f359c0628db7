package diagnose

// defaults returns the verdict, fault and advice for a code. Unless set here, the
// verdict is Wait and the fault is Infrastructure. Advice that depends on the pod's spec
// is in tailor.go.
func defaults(code Code) Finding {
	switch code {
	case QuotaFull:
		return Finding{Advice: "The pod is created as soon as other pods free up quota. If this is frequent, raise the quota or run fewer jobs at once; runner pods count too."}
	case QuotaTooSmall:
		return Finding{Verdict: FailNow, Advice: "Lower the pod's resources, or raise the quota. agent.resources and gitlab.helper.resources set those of podhook's own containers."}
	case AdmissionRefused:
		return Finding{Verdict: FailNow, Advice: "Change the pod template or the job to satisfy the policy, or ask its owner for an exception."}
	case PodInvalid:
		return Finding{Verdict: FailNow, Advice: "Correct the named field in the pod template or the job. `podhook render` prints the pod."}
	case PodNameTaken:
		return Finding{Verdict: FailNow, Advice: "Delete the other pod, or make sure that no two runners share a name."}
	case RightMissing:
		return Finding{Verdict: FailNow, Advice: "Check the credentials that podhook runs with. `podhook doctor` lists the RBAC permissions it needs."}
	case ServiceAccountMissing:
		return Finding{Verdict: FailAfterGrace, Advice: "Create the ServiceAccount in the pod's namespace, or correct serviceAccountName."}
	case IdentityMissing:
		return Finding{Verdict: FailNow, Advice: "Check the ServiceAccount's annotation, and the cloud's webhook."}
	case WebhookDown:
		return Finding{Advice: "Check the webhook's pods and its Service."}
	case APIUnavailable:
		return Finding{Advice: "podhook keeps trying. If this persists, check the control plane and the network path to it."}
	case RequestFailed:
		return Finding{Verdict: FailNow, Advice: "Run `podhook doctor` with the same credentials."}
	case ClaimMissing:
		return Finding{Verdict: FailAfterGrace, Storage: true, Advice: "Create the PVC in the pod's namespace, or correct the volume's claimName."}
	case ClaimDeleting:
		return Finding{Verdict: FailNow, Storage: true, Advice: "No new pod can use a PVC that is being deleted. Find out what deleted it, and create a new one."}
	case ClaimLost:
		return Finding{Verdict: FailNow, Storage: true, Advice: "Restore the PersistentVolume, or delete the PVC and create a new one."}
	case ClaimSinglePod:
		return Finding{Storage: true, Advice: "Use ReadWriteOnce or ReadWriteMany for a PVC that pods share, or use the copy strategy."}
	case ClaimNotCreated:
		return Finding{Storage: true, Advice: "Check the namespace's quota for PVCs, its admission policies, and that kube-controller-manager is running."}
	case ClaimNameTaken:
		return Finding{Verdict: FailAfterGrace, Storage: true, Advice: "Delete the other PVC if nothing needs it, or rename the volume."}
	case ClaimPending:
		return Finding{Storage: true, Advice: "Check that the StorageClass exists and that its provisioner is running. `kubectl describe pvc` shows the PVC's events."}
	case ClassMissing: // a volume made by hand could still bind
		return Finding{Storage: true, Advice: "Create the StorageClass, or correct storageClassName. `kubectl get storageclass` lists those that exist."}
	case NoDefaultClass: // a volume made by hand could still bind
		return Finding{Storage: true, Advice: "Set storageClassName on the PVC, or mark one StorageClass as the default."}
	case NoMatchingVolume:
		return Finding{Storage: true, Advice: "Create a PersistentVolume of the PVC's StorageClass, size and access mode that the pod's node can reach, or use a StorageClass that has a provisioner."}
	case ProvisionerSilent:
		return Finding{Storage: true, Advice: "Check that the CSI driver's controller is installed and running, and that its name is the StorageClass's provisioner."}
	case ProvisioningSlow:
		return Finding{Storage: true, Advice: "Slow storage is waited for, up to the storage time limit. If this delays every job, use a faster StorageClass, or keep the work directory on an emptyDir."}
	case ProvisioningFailed:
		return Finding{Storage: true, Advice: "The provisioner will try again. Check its log, its cloud permissions and the StorageClass's parameters."}
	case AccessModeUnsupported:
		return Finding{Verdict: FailAfterGrace, Storage: true, Advice: "Ask for an access mode that the driver offers (block storage: ReadWriteOnce), or use another StorageClass. podhook does not need ReadWriteMany."}
	case SchedulingGated:
		return Finding{Advice: "The controller that owns the gate, such as a job queue, decides when the pod can be scheduled. Check its queue."}
	case SchedulerSilent:
		return Finding{Advice: "Check schedulerName, and that this scheduler is running."}
	case NoNodes:
		return Finding{Advice: "An autoscaler may add a node. If none comes, check the node pools."}
	case InsufficientResources:
		return Finding{Advice: "The pod starts when room is freed or a node is added. Otherwise lower its requests, or use larger nodes."}
	case TaintNotTolerated:
		return Finding{Advice: "Add a toleration to the pod template, or wait for the taint to be removed if the node is still booting."}
	case SelectorMismatch:
		return Finding{Advice: "Check nodeSelector and node affinity against the nodes' labels. An autoscaler may still add a node that matches."}
	case NodeCordoned:
		return Finding{Advice: "Uncordon the node, or wait for its replacement."}
	case VolumeNodeConflict:
		return Finding{Storage: true, Advice: "Let the pod run in the volume's zone or on its node. A StorageClass with volumeBindingMode: WaitForFirstConsumer avoids this."}
	case AttachLimit:
		return Finding{Storage: true, Advice: "Add nodes, run fewer pods with PVCs on each, or keep the work directory on an emptyDir."}
	case StorageCapacity:
		return Finding{Storage: true, Advice: "Ask for a smaller volume, or add capacity to the storage pool."}
	case Unschedulable:
		return Finding{Advice: "Compare the scheduler's reason with the pod's affinity, spread constraints and ports."}
	case NodeNotReady:
		return Finding{Advice: "A new node may need a few minutes. Otherwise check its kubelet and its network plugin."}
	case NodeRejected:
		return Finding{Verdict: FailNow, Advice: "Run the job again. If this is frequent, compare the kubelet's reason with the pod, and look for pods that reach the node without the scheduler."}
	case MultiAttach:
		return Finding{Storage: true, Advice: "Wait for the other node to release the volume. Pods that share a ReadWriteOnce PVC must be on one node: use the affinity or copy strategy."}
	case AttachFailed:
		return Finding{Storage: true, Advice: "Check the log of the CSI driver's controller, and its cloud permissions."}
	case DriverNotRegistered:
		return Finding{Storage: true, Advice: "On a new node the driver may still be starting. Otherwise check that its DaemonSet runs there and tolerates the node's taints."}
	case CSIProxyMissing:
		return Finding{Storage: true, Advice: "Install and start csi-proxy on the Windows node, or use the driver's HostProcess variant, or keep the work directory on an emptyDir."}
	case MountFailed:
		return Finding{Storage: true, Advice: "Check the log of the CSI driver on that node, the volume's mount options, and the network path to the storage."}
	case MountSlow:
		return Finding{Storage: true, Advice: "Check the CSI driver on that node, and the network path to the storage."}
	case MountOrPullSlow:
		return Finding{Advice: "`kubectl describe pod` shows which it is."}
	case OwnershipSlow:
		return Finding{Storage: true, Advice: "Set fsGroupChangePolicy: OnRootMismatch in the pod's securityContext, or drop fsGroup."}
	case VolumeSourceMissing:
		return Finding{Verdict: FailAfterGrace, Advice: "Create it in the pod's namespace, or mark the volume as optional."}
	case SandboxFailed:
		return Finding{Advice: "Check the node's network plugin, its free addresses, and the pod's runtimeClassName."}
	case Starting:
		return Finding{Advice: "A large image takes time. A registry mirror, or images pulled in advance, shorten the wait."}
	case ImageNameInvalid:
		return Finding{Verdict: FailNow, Fault: Job, Advice: "Correct the image name. Repository names are lower case, and an empty variable leaves a stray colon or slash."}
	case ImageNotFound:
		return Finding{Verdict: FailAfterGrace, Fault: Job, Advice: "Check the image's name and tag, and that it was pushed for the node's platform."}
	case ImagePullDenied:
		return Finding{Verdict: FailAfterGrace, Fault: Job, Advice: "Check the image's name, and the job's registry credentials or the pod's imagePullSecrets."}
	case ACRPullDenied:
		return Finding{Verdict: FailAfterGrace, Advice: "Give the kubelet's identity the AcrPull role on the registry."}
	case ImagePullFailing:
		return Finding{Advice: "The node will try again. If this persists, check the registry's name, its rate limits, and the node's route to it."}
	case ContainerNotCreated:
		return Finding{Verdict: FailAfterGrace, Advice: "Correct what the kubelet names, in the pod template or the image."}
	case InitContainerRunning:
		return Finding{Advice: "Later containers wait for it. Its log may say what it is doing."}
	case InitContainerFailed:
		return Finding{Verdict: FailNow, Advice: "Read that container's log, and check its command and image."}
	case SidecarCrashing:
		return Finding{Advice: "The node restarts it. Read that container's log."}
	case ContainerExited:
		return Finding{Verdict: FailNow, Fault: Job, Advice: "Read that container's log, and check its command and that its image suits the node's platform."}
	case AgentSilent:
		return Finding{Advice: "Check that the API server can reach the node's kubelet, as `kubectl exec` needs to."}
	case ExecRefused:
		return Finding{Verdict: FailNow, Advice: "Every step needs exec. Ask the policy's owner to exempt the runner's ServiceAccount, or the namespace of job pods."}
	case OutOfMemory:
		return Finding{Verdict: FailNow, Fault: Job, Advice: outOfMemoryAdvice}
	case StepOOM:
		return Finding{Verdict: FailNow, Fault: Job, Advice: "Raise the container's memory limit, or reduce the step's memory use."}
	case Evicted:
		return Finding{Verdict: FailNow, Advice: "Run the job again. If this is frequent, check the node's conditions and taints."}
	case Preempted:
		return Finding{Verdict: FailNow, Advice: "Run the job again, or give job pods a higher priorityClassName."}
	case PodDeleted:
		return Finding{Verdict: FailNow, Advice: "Run the job again. The cluster's audit log says who deleted the pod."}
	case DeadlineExceeded:
		return Finding{Verdict: FailNow, Fault: Job, Advice: "Shorten the job, or raise the pod's activeDeadlineSeconds (pod.deadline)."}
	case NodeLost:
		return Finding{Verdict: FailNow, Advice: "Run the job again. If this is frequent, check for reclaimed spot nodes and for node upgrades."}
	case AgentExited:
		return Finding{Verdict: FailNow, Advice: "Check whether a step signals process 1, and read the container's log."}
	case PodEnded:
		return Finding{Verdict: FailAfterGrace, Advice: "Run the job again. `kubectl describe pod` may say more."}
	case ConnectionLost:
		return Finding{Advice: "Check the API server, and any proxy between it and the runner or the node."}
	case VolumeUnwritable:
		return Finding{Verdict: FailNow, Storage: true, Advice: "Make the volume writable for the job's uid or gid. Most ReadWriteMany drivers ignore fsGroup: set the ids in the StorageClass (EFS: uid and gid) or its mount options (SMB: uid, gid, dir_mode)."}
	case VolumeChmodRefused:
		return Finding{Verdict: FailNow, Storage: true, Advice: "The storage sets owners and modes by itself, as EFS access points and SMB do. Set its uid and gid to the job's, or on SMB add the mount option noperm."}
	case LimitedView:
		return Finding{Routine: true}
	default:
		return Finding{}
	}
}
