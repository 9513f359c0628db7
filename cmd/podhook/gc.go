package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podhook/podhook/hook/gc"
	"github.com/podhook/podhook/hook/joblog"
)

type gcFlags struct {
	gc.Options
	output  *outputFormat
	config  *configFlags
	cluster clusterFlags
}

func newGCCommand() *cobra.Command {
	f := &gcFlags{}
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Delete orphaned job pods and Secrets, idle pooled PVCs and unused checkouts",
		Long: `Delete the pods and Secrets of jobs whose runner is gone, the free PVCs of volume
pools after their maxIdle, and unused checkouts.

It prints a reason for each of podhook's objects, and keeps any that may be in use.
With --claim it also deletes old slots, the checkouts that GitLab jobs reuse on a PVC.
For that it creates pods from the agent image: one to list the slots, even in a dry
run, and one for each slot that it deletes. The exit code is 1 if something could not
be listed or deleted.`,
		Example: `  podhook gc -n ci --dry-run
  podhook gc -A -o json
  podhook gc -n ci --claim builds --slots-older-than 168h --agent-image registry.example/podhook:1`,
		Args: noArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.DryRun, "dry-run", false, "only print what would be deleted")
	flags.DurationVar(&f.Grace, "grace", time.Hour, "how long to keep an object after its end, deadline or expiry")
	flags.StringVar(&f.Claim, "claim", "", "also delete the old slots on the PVC with this `name`")
	flags.DurationVar(&f.SlotsOlderThan, "slots-older-than", 30*24*time.Hour, "how long a slot must have been unused")
	flags.BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "collect the pods, Secrets and pooled PVCs of all namespaces")
	f.output, f.config, f.cluster = addOutputFlag(cmd), addConfigFlags(cmd), addClusterFlags(cmd)
	cmd.Flag("workspace").Hidden = true // the PVC's access modes decide the strategy
	return cmd
}

func (f *gcFlags) run(cmd *cobra.Command, _ []string) (err error) {
	if err := f.validate(cmd); err != nil {
		return usageError(err.Error())
	}
	if f.Config, err = f.config.load(nil, cmd.ErrOrStderr()); err != nil {
		return err
	}
	if f.Claim != "" && f.Config.Agent.Image == "" {
		return usageError("--claim needs podhook's image: pass --agent-image, or set PODHOOK_AGENT_IMAGE")
	}
	f.Cluster, f.Log = f.cluster.loader(f.Config.Namespace), joblog.NewPlain(cmd.ErrOrStderr())
	report := gc.Run(cmd.Context(), f.Options)
	for _, text := range report.Warnings {
		f.Log.Warnf("%s", text)
	}
	if err := f.output.write(cmd.OutOrStdout(), report); err != nil || len(report.Errors) == 0 {
		return err
	}
	for _, text := range report.Errors {
		f.Log.Infof("%s", text)
	}
	return exitCode(exitFailure)
}

func (f *gcFlags) validate(cmd *cobra.Command) error {
	switch {
	case f.Grace < 0:
		return fmt.Errorf("--grace is %s: use a duration of 0 or more", f.Grace)
	case f.SlotsOlderThan <= 0:
		return fmt.Errorf("--slots-older-than is %s: use a duration above 0, such as 168h", f.SlotsOlderThan)
	case f.Claim == "" && cmd.Flags().Changed("slots-older-than"):
		return errors.New("--slots-older-than needs --claim")
	case f.Claim != "" && f.AllNamespaces:
		return errors.New("--claim cannot be combined with --all-namespaces")
	case f.Claim != "" && len(validation.IsDNS1123Subdomain(f.Claim)) > 0:
		return fmt.Errorf("--claim: %q is not a valid PVC name", f.Claim)
	}
	return nil
}
