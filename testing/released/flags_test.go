package released

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	commandList = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)(.*)$`)
	flagDefault = regexp.MustCompile(` \(default ([^ ]+)\)$`)
)

func TestCommandsAndFlags(t *testing.T) {
	compareWithGolden(t, "flags", describeCommand(t))
}

// describeCommand lists a command, its flags, and the commands below it.
func describeCommand(t *testing.T, command ...string) []string {
	name := strings.Join(append([]string{"lbhealth"}, command...), " ")
	help := lbhealth(t.Context(), slices.Concat(command, []string{"--help"})...).stdout
	facts := []string{name}
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		shorthand, flag, usage := match[1], match[2], match[3]
		if flag == "--help" {
			continue
		}
		fact := name + " " + flag + ": " + flagType(t, command, flag)
		if shorthand != "" {
			fact += ", also " + shorthand
		}
		if value := flagDefault.FindStringSubmatch(usage); value != nil {
			fact += ", default " + value[1]
		}
		facts = append(facts, fact)
	}
	if list := commandList.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			facts = append(facts, describeCommand(t, slices.Concat(command, strings.Fields(line)[:1])...)...)
		}
	}
	return facts
}

// flagType goes by the values that a flag takes, since the help shows only a placeholder.
func flagType(t *testing.T, command []string, flag string) string {
	takes := func(value string) bool {
		return lbhealth(t.Context(), slices.Concat(command, []string{flag + "=" + value, "--help"})...).code == 0
	}
	switch {
	case takes("anything"):
		return "text"
	case takes("true"):
		return "boolean"
	case takes("7s"):
		return "duration"
	case takes("0.5"):
		return "number"
	case takes("7"):
		return "integer"
	}
	formats := slices.DeleteFunc([]string{"table", "wide", "json", "yaml"}, func(format string) bool { return !takes(format) })
	return strings.Join(formats, "|")
}
