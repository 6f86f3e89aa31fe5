package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"hpad/internal/config"
	"hpad/internal/manifest"
	"hpad/internal/text"
)

func validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate -f PATH...",
		Short: "Check policies, and an agent config, without contacting anything",
		Example: `  hpad validate -f web.yaml
  hpad validate -c hpad.yaml -f policies/`,
	}
	files, configFile := fileFlag(command), configFlag(command)
	command.RunE = func(command *cobra.Command, more []string) error {
		// A shell glob after -f arrives as arguments.
		paths := slices.Concat(*files, more)
		if *configFile != "" {
			settings, err := config.Load(*configFile, os.Environ(), command.Flags())
			if err != nil {
				return err
			}
			paths = slices.Concat(settings.Policies, more)
		} else if len(paths) == 0 {
			return errors.New("name a policy file or folder with -f")
		}
		set := manifest.Load(paths)
		for _, hpa := range set.HPAs {
			fmt.Fprintln(command.OutOrStdout(), text.Line(fmt.Sprintf("%s is valid: %s, %d to %d replicas",
				hpa.Key(), hpa.Spec.ScaleTargetRef, *hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas)))
		}
		return reportProblems(command.ErrOrStderr(), set)
	}
	return command
}

// reportProblems prints mistakes and warnings, and fails if there was a mistake.
func reportProblems(stderr io.Writer, set manifest.Set) error {
	for _, problem := range set.Problems.Sorted() {
		fmt.Fprintln(stderr, problem)
	}
	if set.Problems.Err() != nil {
		return errReported
	}
	return nil
}
