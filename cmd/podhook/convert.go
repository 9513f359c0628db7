package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/podhook/podhook/hook/convert"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/spec/docker"
)

func newConvertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert arc|gitlab FILE",
		Short: "Switch a runner's Helm values or config.toml to podhook",
		Long: `Switch a runner's Helm values or config.toml to podhook. It needs no cluster, and
never changes FILE. FILE may be - for standard input, and is limited to 1 MiB.`,
		Args:                  cobra.ArbitraryArgs,
		DisableFlagsInUseLine: true,
		RunE: func(*cobra.Command, []string) error {
			return usageError("name the CI system: use convert arc FILE or convert gitlab FILE")
		},
	}
	cmd.AddCommand(newConvertARCCommand(), newConvertGitLabCommand())
	return cmd
}

func newConvertARCCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "arc VALUES --image IMAGE",
		Short: "Print a scale set's Helm values with podhook added",
		Long: `Print a scale set's Helm values with podhook added. Lists are merged, and comments and
order are kept. Run it on its own output to change the image or the configuration.`,
		Example: `  podhook convert arc values.yaml --image registry.example.com/podhook:1 --rbac > podhook-values.yaml
  helm get values arc-runners -n arc-runners -o yaml | podhook convert arc - --image registry.example.com/podhook:1`,
		Args: cobra.ExactArgs(1),
	}
	var options convert.ARCOptions
	flags := cmd.Flags()
	flags.StringVar(&options.Image, "image", "", "podhook's `image`")
	configFile := flags.String("config", "", "embed this configuration `file` in the values, with the RBAC rules for its pools")
	flags.BoolVar(&options.Rules, "rbac", false, "let the chart's Role read events and PVCs, to show storage errors (chart 0.13.1 or later)")
	roleFile := flags.String("rbac-file", "", "write those rules to this `file` as Roles and RoleBindings, for an older chart or your own ServiceAccount")
	flags.StringVar(&options.Release, "release", "", "`name` of the Helm release, for --rbac-file")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.Image == "" {
			return usageError("--image is required")
		}
		if err := checkImageFlags(cmd, "image"); err != nil {
			return err
		}
		values, err := readInput(cmd, args[0])
		if err != nil {
			return err
		}
		if options.Config, err = readOptionalInput(cmd, *configFile); err != nil {
			return err
		}
		if options.Role = *roleFile != ""; sameFile(*roleFile, args[0]) || sameFile(*roleFile, *configFile) {
			return usageError("--rbac-file would overwrite an input: name another file")
		}
		result, err := convert.ARC(values, options)
		if err == nil && options.Role {
			err = os.WriteFile(*roleFile, []byte(result.RBAC), 0o644)
		}
		return printResult(cmd, result, err)
	}
	return cmd
}

func newConvertGitLabCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gitlab FILE",
		Short: "Print podhook's configuration for a Kubernetes executor",
		Long: `Print podhook's configuration for a runner that uses the Kubernetes executor.

For a config.toml, the Custom executor's section is in a comment at the top. For the
values of GitLab's chart, it prints a second values file that has both. Keys that have
no equivalent are listed on standard error. Tokens are never printed.`,
		Example: `  podhook convert gitlab values.yaml --runner-image registry.example.com/gitlab-runner:1 > podhook-values.yaml
  podhook convert gitlab /etc/gitlab-runner/config.toml --image registry.example.com/podhook:1 > podhook.yaml`,
		Args: cobra.ExactArgs(1),
	}
	var options convert.GitLabOptions
	flags := cmd.Flags()
	flags.StringVar(&options.Image, "image", "", "podhook's `image`, which provides the agent (default: the runner's image)")
	flags.StringVar(&options.RunnerImage, "runner-image", "", "GitLab Runner's `image` with podhook in it, for the chart")
	flags.StringVar(&options.Runner, "runner", "", "`name` or position, from 1, of the [[runners]] entry, if there are several")
	configFile := flags.String("config", "", "add the settings in this configuration `file`, with the RBAC rules for its pools")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkImageFlags(cmd, "image", "runner-image"); err != nil {
			return err
		}
		file, err := readInput(cmd, args[0])
		if err != nil {
			return err
		}
		if options.Config, err = readOptionalInput(cmd, *configFile); err != nil {
			return err
		}
		result, err := convert.GitLab(file, options)
		return printResult(cmd, result, err)
	}
	return cmd
}

func checkImageFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		image := cmd.Flag(name).Value.String()
		if _, err := docker.ParseImage(image); image != "" && err != nil {
			return usageError(fmt.Sprintf("--%s: %q is not an image, since %v: write it as registry.example.com/podhook:1", name, image, err))
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// readInput reads a file, or standard input for "-", up to one byte over the size limit.
func readInput(cmd *cobra.Command, name string) (convert.File, error) {
	in := cmd.InOrStdin()
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return convert.File{}, err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, convert.MaxSize+1))
	return convert.File{Name: name, Data: data}, err
}

// readOptionalInput returns nil if name is empty.
func readOptionalInput(cmd *cobra.Command, name string) (*convert.File, error) {
	if name == "" {
		return nil, nil
	}
	file, err := readInput(cmd, name)
	return &file, err
}

func printResult(cmd *cobra.Command, result convert.Result, err error) error {
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		joblog.NewPlain(cmd.ErrOrStderr()).Warnf("%s", warning)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), result.Output)
	return err
}
