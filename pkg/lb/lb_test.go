package lb

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestAccepts(t *testing.T) {
	for _, c := range []struct {
		codes  string
		status int
		want   bool
	}{{"200", 200, true}, {"200", 0, false}, {"200,401", 401, true}, {"200,401", 403, false}, {"200-204", 204, true}, {"200-204", 205, false}, {"000-599", 0, false}} {
		if got := (Probe{ExpectedCodes: c.codes}).Accepts(c.status); got != c.want {
			t.Errorf("%s accepts %d: %t", c.codes, c.status, got)
		}
	}
}

func TestPrintable(t *testing.T) {
	if got, want := Printable("é\x1b[2J\r\n\u202e\xff"), "é\ufffd[2J  \ufffd\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheManualListsEveryStateAndReason(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/reference/states.md")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`(?:State|Reason) += "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(names) == 0 {
		t.Fatal("found no reasons")
	}
	for _, name := range names {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("docs/reference/states.md does not describe %s", name[1])
		}
	}
}
