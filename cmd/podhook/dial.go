package main

import (
	"github.com/spf13/cobra"

	"github.com/podhook/podhook/hook/doctor"
)

func newDialCommand() *cobra.Command {
	return &cobra.Command{
		Use:    doctor.DialCommand,
		Long:   "Test a direct connection to a probe pod.\npodhook doctor starts this command itself, in the runner's container.",
		Hidden: true,
		Args:   noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return doctor.Dial(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
