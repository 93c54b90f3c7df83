package credentials

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// entryKeys are the keys beside auth that bear on a login, for finding slips. An entry may have many more, for other services.
var entryKeys = []string{"auth_type", "region_name", "regions", "interface", "endpoint_type", "identity_api_version", "cacert", "verify", "insecure"}

// looksLikeKey keeps a piece of a password, which YAML has taken for a key, out of messages.
var looksLikeKey = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,4}$`)

const (
	// maxIgnored is the most keys that one message names.
	maxIgnored = 5
	// maxSlip is the most letters by which a misspelt key differs from the right one.
	maxSlip = 2
)

// ignoredKeys names what an entry has for its login that is not read: each unknown key
// under auth, and each likely slip beside it. alsoRead are this reader's own keys under auth.
func ignoredKeys(entry tree, alsoRead ...string) string {
	inAuth := slices.Concat(authKeys, alsoRead)
	beside := slices.Concat(inAuth, entryKeys)
	var names []string
	for _, key := range slices.Sorted(maps.Keys(entry.child("auth"))) {
		if len(names) == maxIgnored || slices.Contains(inAuth, key) {
			continue
		}
		switch likely := slipFor(key, inAuth); {
		case likely != "":
			names = append(names, fmt.Sprintf("auth.%s (did you mean %s?)", lb.Printable(key), likely))
		case slices.Contains(entryKeys, key):
			names = append(names, fmt.Sprintf("auth.%s (it belongs beside auth, not under it)", key))
		case looksLikeKey.MatchString(key) && len(key) <= 40 || key == "passcode":
			names = append(names, "auth."+key)
		default:
			names = append(names, "an unknown key under auth")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if len(names) == maxIgnored || slices.Contains(beside, key) {
			continue
		}
		if likely := slipFor(key, beside); likely != "" {
			names = append(names, fmt.Sprintf("%s (did you mean %s?)", lb.Printable(key), likely))
		} else if slices.Contains(unsupportedKeys, key) {
			names = append(names, key)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "lbhealth does not read " + strings.Join(slices.Compact(names), ", ")
}

// unsupportedKeys mean something to the openstack client's login, and nothing here.
var unsupportedKeys = []string{"system_scope", "default_domain_id", "default_domain_name", "passcode"}

// slipFor returns the known key that differs from this one by a letter or two, or "".
func slipFor(key string, known []string) string {
	if len(key) < len("cacert") || len(key) > 40 {
		return ""
	}
	likely, least := "", maxSlip+1
	for _, other := range known {
		if len(other) > len(key)+maxSlip || len(key) > len(other)+maxSlip { // too far, whatever the letters
			continue
		}
		if distance := levenshtein.ComputeDistance(key, other); distance < least {
			likely, least = other, distance
		}
	}
	return likely
}

// noteIgnored warns of the keys, and keeps them for the error if Keystone refuses the login.
func (c *Credentials) noteIgnored(ignored string) {
	if c.Ignored = ignored; ignored != "" {
		c.warn("%s", ignored)
	}
}

// withIgnored adds the keys to an error, whose cause they may be.
func withIgnored(err error, ignored string) error {
	if ignored == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, ignored)
}
