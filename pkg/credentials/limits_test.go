package credentials

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

// costly holds the ways to make the parser spend most on few bytes: an opening, a unit to repeat, and an end.
var costly = map[string][3]string{
	"items":       {"x: [", "a,", "]"},
	"keys":        {"x: {", "a,", "}"},
	"empty pairs": {"x: [", "?a,", "]"},
	"mappings":    {"x:\n", "- ?\n", ""},
	"dashes":      {"x:\r", "-\r", ""},
	"nesting":     {"x:\n", "? ? ? ? ? ? ? ? ?\n", ""},
	"comments":    {"x:\n", "  #\n\n #\n#\n\n", "y: z"},
	"documents":   {"", "--- a\n", ""},
}

func repeated(shape [3]string, times int) string {
	return shape[0] + strings.Repeat(shape[1], times) + shape[2]
}

func inUTF16(text string) string {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	return string(data)
}

func TestCostlySecretsAreRefused(t *testing.T) {
	const tagged = "%TAG !t! tag:long\n---\nx: !t!a b"
	type refusal struct{ text, problem string }
	cases := map[string]refusal{
		"a tag directive":           {tagged, "%TAG directive"},
		"a tag directive in UTF-16": {inUTF16(tagged), "%TAG directive"},
		"dashes in UTF-16":          {inUTF16(repeated(costly["dashes"], maxMarks)), "more than 50000 keys"},
		"a huge password":           {entryOf(userAuth+strings.Repeat("p", maxLoginSize), ""), "more than 32 KiB"},
	}
	for name, shape := range costly {
		cases[name] = refusal{repeated(shape, 1_000_000/len(shape[1])), "clouds.yaml: the file holds more than 50000 keys"}
	}
	for name, tc := range cases {
		_, err := FromSecret("ns/creds", secretOf(tc.text), "c", "", nil)
		if !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), tc.problem) {
			t.Errorf("%s: got %v, want an unusable Secret and %q", name, err, tc.problem)
		}
	}
}

func TestALargeRealSecretIsRead(t *testing.T) {
	var text strings.Builder
	text.WriteString(strings.Repeat("# "+strings.Repeat("-", 70)+"\n# Ask the platform team first: it is their cloud, and their quota.\n", 3000))
	text.WriteString("clouds:\n")
	for i := range 1000 {
		fmt.Fprintf(&text, `  ########## cloud %[1]d ##########
  cloud-%[1]d:
    auth:
      auth_url: https://keystone.example:5000/v3
      username: user-%[1]d
      password: "a,b:c#d-%%TAG"
      project_id: 0b9f3c1e-77aa-4c1e-9d02-5d02e6b419c3
      user_domain_name: Default
    regions:
      - RegionOne
      - RegionTwo
    interface: public
    identity_api_version: 3
`, i)
	}
	got, err := FromSecret("ns/creds", secretOf(text.String()), "cloud-999", "", nil)
	if err != nil || got.Username != "user-999" {
		t.Errorf("got the user %q and %v, want user-999", got.Username, err)
	}
}

// BenchmarkCostliestSecret shows, as B/op, the most that one Secret within the
// limits can allocate. The target is under 64 MB.
func BenchmarkCostliestSecret(b *testing.B) {
	texts := map[string]string{
		"aliases": "a: &a [" + strings.Repeat("{k: v},", 200) + "]\nclouds: {c: {x: [" + strings.Repeat("*a,", 200) + "]}}",
	}
	// Each key of the entry is compared with the known ones, to find slips.
	var keys strings.Builder
	for i := range maxMarks/2 - 10 {
		fmt.Fprintf(&keys, "    unknown_key_%05d: v\n", i)
	}
	texts["unknown keys"] = "clouds:\n  c:\n" + keys.String()
	for name, shape := range costly {
		texts[name] = repeated(shape, (maxMarks-10)/countMarks([]byte(shape[1])))
	}
	for name, text := range texts {
		b.Run(name, func(b *testing.B) {
			data := secretOf(text)
			if err := checkParsingCost(data[cloudsKey]); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				_, _ = FromSecret("ns/creds", data, "c", "", nil) // none of them holds a login
			}
		})
	}
}
