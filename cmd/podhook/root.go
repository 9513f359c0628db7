package main

//go:generate go test -vet=off -run TestCLIReferenceIsCurrent -update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/podhook/podhook/hook/doctor"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/service"

	"github.com/spf13/cobra"
)

// podhook's own exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Streams are the standard streams of one call.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// exitCode is the error of a command that has already printed its result.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// usageError reports wrong arguments or flags.
type usageError string

func (e usageError) Error() string { return string(e) }

// subcommands holds each command's constructor under the command's name.
func subcommands() map[string]func() *cobra.Command {
	return map[string]func() *cobra.Command{
		"completion":           newCompletionCommand,
		"convert":              newConvertCommand,
		"doctor":               newDoctorCommand,
		"explain":              newExplainCommand,
		service.ForwardCommand: newForwardCommand,
		job.PrefetchCommand:    newPrefetchCommand,
		doctor.DialCommand:     newDialCommand,
		"gc":                   newGCCommand,
		"github":               newGitHubCommand,
		"gitlab":               newGitLabCommand,
		"install":              newInstallCommand,
		"render":               newRenderCommand,
		"run":                  newRunCommand,
		"shell":                newShellCommand,
		"version":              newVersionCommand,
	}
}

// Run runs the command that args name, and returns the exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	root := newRootCommand(args)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	// cobra's errors have no type, but all of them come before this call.
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }

	cmd, err := root.ExecuteContextC(ctx)
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case !parsed, errors.As(err, new(usageError)):
		fmt.Fprintf(streams.Err, "%s: %s\nSee `%[1]s --help`.\n", cmd.CommandPath(), strings.TrimSpace(err.Error()))
		return exitUsage
	}
	fmt.Fprintf(streams.Err, "podhook: %v\n", err)
	return exitFailure
}

// newRootCommand returns the command tree. If args begin with a command's name it
// has only that command, since podhook starts once for each step of a job.
//
// Do not set a help, usage or version template: cobra would link in text/template,
// whose use of reflection makes the linker keep every exported method.
func newRootCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "podhook",
		Short: "Run CI jobs as Kubernetes pods",
		Long: `podhook runs CI jobs as Kubernetes pods. It is a container hook for GitHub Actions
runners under ARC, and a driver for GitLab's Custom executor.`,
		Example: `  podhook install /opt/podhook          # then set ACTIONS_RUNNER_CONTAINER_HOOKS=/opt/podhook/index.js
  podhook render --image ubuntu:24.04   # print the pod that a job would get
  podhook run --image golang:1.26 -- go test ./...`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	showVersion := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *showVersion {
			return printVersion(cmd, args)
		}
		fmt.Fprint(cmd.ErrOrStderr(), cmd.UsageString())
		return exitCode(exitUsage)
	}

	constructors := subcommands()
	if len(args) > 0 && constructors[args[0]] != nil {
		root.AddCommand(constructors[args[0]]())
		return root
	}
	for _, construct := range constructors {
		root.AddCommand(construct())
	}
	// cobra's own help command exits with 0 for an unknown topic.
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	return root
}

// noArgs is cobra.NoArgs, whose message calls any argument an unknown command.
func noArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q", args[0])
	}
	return nil
}
