package remedy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const authenticationFile = "/etc/kubernetes/lbhealth-authentication.yaml"

func (b *builder) changeAPIServers(wanted Wanted) {
	if b.ControlPlane == nil {
		b.ByHand = append(b.ByHand, "the control plane is not kubeadm's: set its API servers' flags as docs/upgrades.md says")
		return
	}
	plane, config := b.ControlPlane, []string{"spec", "kubeadmConfigSpec"}
	if b.Class != nil {
		plane, config = object{"spec": object{"template": object{"spec": plane["spec"]}}}, []string{"spec", "template", "spec", "kubeadmConfigSpec"}
	}
	in := func(path ...string) []string { return slices.Concat(config, path) }
	e, flagsPath := newEditor(plane, b.Class != nil), in("clusterConfiguration", "apiServer", "extraArgs")

	set, remove := map[string]string{}, []string(nil)
	if wanted.ShutdownDelay != "" {
		set["shutdown-delay-duration"] = wanted.ShutdownDelay
	}
	if wanted.OpenReadyz {
		flags := e.flags(flagsPath...)
		if content, err := authentication(at[string](b.ControlPlane, "spec", "version"), flags, at[[]any](e.object, in("files")...)); err != nil {
			b.ByHand = append(b.ByHand, "/readyz cannot be opened by a patch: "+err.Error())
		} else {
			e.push(file(authenticationFile, content), in("files")...)
			e.push(object{"name": "lbhealth-authentication", "hostPath": authenticationFile, "mountPath": authenticationFile, "pathType": "File", "readOnly": true},
				in("clusterConfiguration", "apiServer", "extraVolumes")...)
			set["authentication-config"], remove = authenticationFile, replacedByFile(flags)
		}
		if len(remove) > 1 {
			b.Notes = append(b.Notes, "The --oidc-* flags move into the new file, as a server that has both exits. The file accepts any asymmetric signing algorithm.")
		}
	}
	if len(set) == 0 {
		return
	}
	if targetOf(b.ControlPlane).Version == "v1beta1" {
		e.changeFlagMap(set, remove, flagsPath...)
	} else if e.changeFlagList(set, remove, flagsPath...) {
		b.Notes = append(b.Notes, "A class's patch cannot remove one flag, so this one restates all of the API server's. Later changes to them must be made there.")
	}
	if b.Class != nil {
		b.define(b.ControlPlane, object{"controlPlane": true}, e)
	} else {
		b.patch(b.ControlPlane, e)
	}
	b.Notes = append(b.Notes, "This replaces the control plane's machines.")
}

// replacedByFile returns the flags with which a server that is given --authentication-config exits.
func replacedByFile(flags map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(flags)), func(name string) bool { return name != "anonymous-auth" && !strings.HasPrefix(name, "oidc-") })
}

// authentication returns the file that opens the health paths, and no other, to anonymous requests.
func authentication(version string, flags map[string]string, files []any) (string, error) {
	var minor int
	_, _ = fmt.Sscanf(version, "v1.%d", &minor) // a version that cannot be read counts as too old
	switch {
	case flags["authentication-config"] != "":
		return "", errors.New("the servers have an --authentication-config already. Unless it is rolling out now, let that file open /readyz and /livez, as docs/upgrades.md shows")
	case flags["anonymous-auth"] == "":
		return "", errors.New("nothing in the control plane's spec closes it. Look for a kubeadm patch or a command that sets --anonymous-auth=false")
	case minor < 32:
		return "", errors.New("that takes Kubernetes 1.32")
	}
	// kubeadm's liveness probe asks for /livez, as anonymously as the monitor.
	config := object{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthenticationConfiguration",
		"anonymous": object{"enabled": true, "conditions": []object{{"path": "/readyz"}, {"path": "/livez"}}},
	}
	if minor < 34 {
		config["apiVersion"] = "apiserver.config.k8s.io/v1beta1"
	}
	if flags["oidc-issuer-url"] != "" {
		authenticator, err := jwtAuthenticator(flags, files)
		if err != nil {
			return "", err
		}
		config["jwt"] = []object{authenticator}
	}
	text, err := yaml.Marshal(config)
	return string(text), err
}

// jwtAuthenticator gives every user the name and the groups that the --oidc-* flags do.
func jwtAuthenticator(flags map[string]string, files []any) (object, error) {
	issuer := object{"url": flags["oidc-issuer-url"], "audiences": []string{flags["oidc-client-id"]}}
	if path := flags["oidc-ca-file"]; path != "" {
		for _, entry := range files {
			if f, _ := entry.(object); f["path"] == path && at[string](f, "encoding") == "" && at[string](f, "content") != "" {
				issuer["certificateAuthority"] = f["content"]
			}
		}
		if issuer["certificateAuthority"] == nil {
			return nil, errors.New("the --oidc-* flags would have to move into a file, together with the certificates of --oidc-ca-file, which are not in the spec")
		}
	}
	claim, prefix := flags["oidc-username-claim"], flags["oidc-username-prefix"]
	if claim == "" {
		claim = "sub"
	}
	switch {
	case prefix == "-":
		prefix = ""
	case prefix == "" && claim != "email":
		prefix = flags["oidc-issuer-url"] + "#"
	}
	mappings := object{"username": object{"claim": claim, "prefix": prefix}}
	if groups := flags["oidc-groups-claim"]; groups != "" {
		mappings["groups"] = object{"claim": groups, "prefix": flags["oidc-groups-prefix"]}
	}
	authenticator := object{"issuer": issuer, "claimMappings": mappings}
	if required := flags["oidc-required-claim"]; required != "" {
		// The flag takes one pair, and does not split at commas.
		claim, value, _ := strings.Cut(required, "=")
		authenticator["claimValidationRules"] = []object{{"claim": strings.TrimSpace(claim), "requiredValue": strings.TrimSpace(value)}}
	}
	return authenticator, nil
}
