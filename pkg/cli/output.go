package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// outputFlag is -o.
type outputFlag string

var outputFormats = []string{"table", "wide", "json", "yaml"}

func (o *outputFlag) bind(cmd *cobra.Command) {
	*o = "table"
	cmd.Flags().VarP(o, "output", "o", "output format: table, wide, json or yaml")
	_ = cmd.RegisterFlagCompletionFunc("output", // fails only for an unknown flag
		cobra.FixedCompletions(outputFormats, cobra.ShellCompDirectiveNoFileComp))
}

// structured reports whether the output is for a program.
func (o *outputFlag) structured() bool { return *o == "json" || *o == "yaml" }

func (o *outputFlag) wide() bool { return *o == "wide" }

func (o *outputFlag) String() string { return string(*o) }
func (o *outputFlag) Type() string   { return "format" }

func (o *outputFlag) Set(value string) error {
	if !slices.Contains(outputFormats, value) {
		return errors.New("use table, wide, json or yaml")
	}
	*o = outputFlag(value)
	return nil
}

// write writes one document of structured output.
func (o *outputFlag) write(w io.Writer, v any) error {
	if *o == "yaml" {
		text, err := yaml.Marshal(v)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 3, ' ', 0) }

// counted writes "1 cluster" or "2 clusters".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
