package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write the generated files")

const flagsOpening = `# Flags

This page is generated from the commands by ` + "`make generate`" + `. [Commands](commands.md) says what each one does.
A duration is written like ` + "`90s`" + ` or ` + "`10m`" + `, and is at most a year.
`

// flagReference lists each flag once, under the commands that share it.
func flagReference(root *cobra.Command) string {
	var rows []string
	sharers := map[string][]string{}
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if row := flagRow(f); !f.Hidden {
				if sharers[row] == nil {
					rows = append(rows, row)
				}
				sharers[row] = append(sharers[row], "`"+cmd.Name()+"`")
			}
		})
	}
	heading := func(row string) string { return strings.Join(sharers[row], ", ") }
	slices.SortStableFunc(rows, func(a, b string) int {
		if more := len(sharers[b]) - len(sharers[a]); more != 0 {
			return more
		}
		return strings.Compare(heading(a), heading(b))
	})
	page := flagsOpening
	for i, row := range rows {
		if i == 0 || heading(row) != heading(rows[i-1]) {
			page += "\n## " + heading(row) + "\n\n| Flag | Default | Meaning |\n| --- | --- | --- |\n"
		}
		page += row
	}
	return page
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name, byDefault := strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(value)), "`"+f.DefValue+"`"
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if slices.Contains([]string{"", "false", "[]", "0"}, f.DefValue) {
		byDefault = ""
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", name, byDefault, strings.NewReplacer("*", `\*`, "|", `\|`).Replace(usage))
}

func TestGeneratedFlagReference(t *testing.T) {
	const path = "../../docs/reference/flags.md"
	var err error
	want := flagReference(newRootCommand(""))
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	}
	if stored, _ := os.ReadFile(path); err != nil || string(stored) != want {
		t.Errorf("%s is stale (%v); run make generate", path, err)
	}
}

// pages returns the manual, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	deeper, _ := filepath.Glob("../../docs/*/*.md")
	if paths = append(paths, deeper...); err != nil || len(deeper) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	all := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CHANGELOG.md", "../../testing/kubeadm/README.md", "../../.github/SECURITY.md", "../../testing/lab/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[path] = string(text)
	}
	return all
}

var (
	// An example is a line of a code block, or a code span, that starts with the command's name.
	example   = regexp.MustCompile("(?m)(?:^ *(?:\\$ )?|`)lbhealth ([a-z][^`#&|>\\[\n]*)")
	codeBlock = regexp.MustCompile("(?s)```(?:sh|console)\n.*?```")
	codeSpan  = regexp.MustCompile("`lbhealth [^`\n]*`")
)

// testing/e2e/controller also runs those that need only a management cluster.
func TestEveryExampleHasACommandAndFlagsThatExist(t *testing.T) {
	root := newRootCommand("")
	all := pages(t)
	for _, cmd := range root.Commands() {
		all["the help of "+cmd.Name()] = "```sh\n" + cmd.Example + "\n```"
	}
	for path, text := range all {
		code := strings.Join(append(codeBlock.FindAllString(text, -1), codeSpan.FindAllString(text, -1)...), "\n")
		for _, match := range example.FindAllStringSubmatch(code, -1) {
			root := newRootCommand("")
			root.InitDefaultCompletionCmd()
			cmd, rest, err := root.Find(strings.Fields(match[1]))
			if err == nil {
				err = cmd.ParseFlags(rest)
			}
			if err != nil {
				t.Errorf("%s: lbhealth %s: %v", path, match[1], err)
			}
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all, heading, link := pages(t), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	anchorOf := func(title []string) string {
		return "#" + strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
	}
	for path, text := range all {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(all[target], -1), func(h []string) bool { return anchorOf(h) == anchor }) {
				t.Errorf("%s: %s%s leads nowhere", path, match[1], anchor)
			}
		}
	}
}

func TestTheGuidesStayShort(t *testing.T) {
	words := 0
	for path, text := range pages(t) {
		if path == "../../README.md" || filepath.Dir(path) == "../../docs" {
			words += len(strings.Fields(text))
		}
	}
	if words > 10000 {
		t.Errorf("the README and the guides have %d words; move what is for looking up to docs/reference", words)
	}
}

// Flux removes the fields of any manager whose name begins with kubectl.
func TestEveryKubectlExampleOutlastsFlux(t *testing.T) {
	for path, text := range pages(t) {
		for _, command := range regexp.MustCompile(`kubectl (annotate|label|patch) .*=.*`).FindAllString(text, -1) {
			if !strings.Contains(command, "--field-manager") {
				t.Errorf("%s: %s needs --field-manager", path, command)
			}
		}
	}
}
