package main

import (
	"github.com/spf13/cobra"

	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/service"
)

func newForwardCommand() *cobra.Command {
	return &cobra.Command{
		Use:    service.ForwardCommand,
		Long:   "Forward the service ports of a job that has no container.\npodhook starts this command itself, and stops it when the job ends.",
		Hidden: true,
		Args:   noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return service.Forward(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}

func newPrefetchCommand() *cobra.Command {
	return &cobra.Command{
		Use:    job.PrefetchCommand,
		Long:   "Copy Node to a job's pod while earlier steps run.\npodhook starts this command itself.",
		Hidden: true,
		Args:   noArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return job.Prefetch(cmd.Context(), cmd.InOrStdin()) },
	}
}
