package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"hpad/internal/cli/starter"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// policyFolder is where `hpad init` writes, and where plain `hpad agent` looks.
const policyFolder = "hpad-policies"

func initCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{
		Use:   "init [FILE]...",
		Short: "Write policies for the Compose project or the Nomad jobs in this folder",
		Long: `Init writes a commented policy to ` + policyFolder + ` for each service or group that can scale, and says for
each other one what stands in the way. It asks the backend what runs, or goes by the files alone
if that does not answer. It overwrites nothing, so run it again after each fix.`,
		Example: `  hpad init && hpad agent
  hpad init shop.nomad.hcl
  hpad init compose.yaml compose.prod.yaml --dry-run`,
	}
	configFile := configFlag(command)
	flags := command.Flags()
	paths := flags.StringArrayP("file", "f", nil, "a Compose file or a Nomad job `FILE`, as an argument is; may be repeated")
	include := flags.StringSlice("include", nil, "write a policy for the service or group with this `NAME`, whatever stands in the way; may be repeated")
	printOnly := flags.Bool("dry-run", false, "print the policies, with the report on standard error, and write nothing")

	command.RunE = func(command *cobra.Command, args []string) error {
		// The flags of this command are not the agent's settings of the same names.
		settings, err := drivers.LoadConfig(*configFile, os.Environ(), new(pflag.FlagSet))
		if err != nil {
			return err
		}
		ctx, stopDrivers := context.WithCancel(command.Context())
		defer stopDrivers()
		drivers.Start(ctx, settings, hclog.NewNullLogger())

		surveyors := driver.All[driver.Surveyor](drivers)
		surveys, surveyErr := survey(ctx, surveyors, slices.Concat(*paths, args))
		if len(surveys) == 0 {
			return surveyErr
		}
		writer := starter.Writer{
			Folder:    policyFolder,
			Elsewhere: otherPolicies(surveyors, settings.Policies),
			Include:   *include,
			IsDefault: usesFolder(settings, *configFile),
			Report:    command.OutOrStdout(),
		}
		if *printOnly {
			writer.Print = command.OutOrStdout()
			writer.Report = command.ErrOrStderr()
		}
		return errors.Join(surveyErr, writer.Write(surveys))
	}
	return command
}

// survey gives each file to the driver that knows it. With no paths, each driver looks in the working directory.
// It returns an error if it has no survey to return.
func survey(ctx context.Context, surveyors []driver.Surveyor, paths []string) (surveys []driver.Survey, err error) {
	filesOf := make([][]tree.File, len(surveyors))
	for _, path := range paths {
		if info, err := os.Stat(path); path == tree.Stdin || (err == nil && !info.Mode().IsRegular()) {
			return nil, fmt.Errorf("%s is not a file: name a Compose file or a Nomad job file, or run `hpad init` in their folder", path)
		}
		file := tree.ReadFile(path)
		if err := file.Problems.Err(); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(surveyors, func(s driver.Surveyor) bool { return s.Defines(file) })
		if i < 0 {
			return nil, fmt.Errorf("%s is neither a Compose file nor a Nomad job in HCL", path)
		}
		filesOf[i] = append(filesOf[i], file)
	}
	for i, surveyor := range surveyors {
		if len(paths) == 0 || len(filesOf[i]) > 0 {
			found, failure := surveyor.Survey(ctx, filesOf[i])
			surveys = append(surveys, found...)
			err = errors.Join(err, failure)
		}
	}
	if len(surveys) == 0 && err == nil {
		return nil, errors.New("found no Compose project and no Nomad job here: run `hpad init` in the folder of one, or name its file, as in `hpad init deploy/compose.yaml`")
	}
	if len(paths) == 0 {
		keepDeployed(surveys)
	}
	return surveys, err
}

// keepDeployed drops the candidates that are not deployed, if others are. A job's folder often has a Compose file just for development.
func keepDeployed(surveys []driver.Survey) {
	if !slices.ContainsFunc(surveys, func(s driver.Survey) bool { return s.IsDeployed }) {
		return
	}
	for i, s := range surveys {
		if !s.IsDeployed {
			surveys[i] = driver.Survey{Title: s.Title, Notes: []string{"left out, since it was not seen running: to include it, name its file"}}
		}
	}
}

// otherPolicies returns the policies that the config names, and those in the files of the working directory.
// Most files there are no policies, so their mistakes mean nothing.
func otherPolicies(surveyors []driver.Surveyor, configured []string) []manifest.HPA {
	hpas := manifest.Load(configured).HPAs
	for file := range driver.FilesInFolder(tree.HasKnownExtension) {
		if !slices.ContainsFunc(surveyors, func(s driver.Surveyor) bool { return s.Defines(file) }) {
			hpas = append(hpas, manifest.Load([]string{file.Name}).HPAs...)
		}
	}
	return hpas
}
