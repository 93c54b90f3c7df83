package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/realcapo"
	"github.com/lbhealth/lbhealth/testing/wait"
)

type object = map[string]any

// imageIDs are by the version of Kubernetes that the image has.
var imageIDs = map[string]string{
	kubeadm.EarlierVersion: "00000000-0000-4000-8000-000000000001",
	kubeadm.Version:        "00000000-0000-4000-8000-000000000002",
}

// A machine of the first flavor gets the control plane's images.
const planeFlavor, workerFlavor = "control-plane", "worker"

// nova is a stand-in that boots the lab's machines. A server is ACTIVE as soon as it has booted, and ends at the request to delete it.
type nova struct {
	ctx     context.Context
	network *lab.Bridged
	etcd    string

	mu sync.Mutex
	// cluster gets the machines that are booted now.
	cluster *cluster
	servers map[string]*server
	// beforeEnd, if set, is called just before a machine is destroyed.
	beforeEnd func(*kubeadm.Machine)
}

type server struct {
	id      string
	machine *kubeadm.Machine
	cluster *cluster
}

func (s *server) describe() object {
	return realcapo.Server(s.id, s.machine.Name, lab.BridgedNetwork, s.machine.IP)
}

func (n *nova) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v2.1/servers", n.create)
	mux.HandleFunc("GET /v2.1/servers/detail", n.list)
	mux.HandleFunc("GET /v2.1/servers/{id}", n.withServer(func(w http.ResponseWriter, s *server) {
		realcapo.Reply(w, http.StatusOK, object{"server": s.describe()})
	}))
	mux.HandleFunc("DELETE /v2.1/servers/{id}", n.withServer(n.delete))
	return mux
}

func (n *nova) withServer(handle func(http.ResponseWriter, *server)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if s := n.servers[r.PathValue("id")]; s != nil {
			handle(w, s)
		} else {
			http.NotFound(w, r)
		}
	}
}

func (n *nova) list(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	found := []object{}
	for _, s := range n.servers {
		if "^"+s.machine.Name+"$" == r.FormValue("name") {
			found = append(found, s.describe())
		}
	}
	realcapo.Reply(w, http.StatusOK, object{"servers": found})
}

func (n *nova) delete(w http.ResponseWriter, s *server) {
	if n.beforeEnd != nil {
		n.beforeEnd(s.machine)
	}
	delete(n.servers, s.id)
	if err := s.cluster.destroy(s.machine); err != nil {
		fail(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func fail(w http.ResponseWriter, err error) {
	log.Print("  Nova: ", err)
	http.Error(w, err.Error(), http.StatusInternalServerError)
}

type serverRequest struct {
	Name, ImageRef, FlavorRef string
	UserData                  []byte `json:"user_data"`
	Networks                  []struct{ Port string }
}

func (n *nova) create(w http.ResponseWriter, r *http.Request) {
	var body struct{ Server serverRequest }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		fail(w, err)
		return
	}
	m, err := n.boot(body.Server)
	if err != nil {
		fail(w, err)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	s := &server{id: strings.ToLower(rand.Text()), machine: m, cluster: n.cluster}
	n.servers[s.id] = s
	s.cluster.add(m)
	go func() {
		log.Print("  Nova has booted ", m.Name)
		if wait.Sleep(n.ctx, bootTime) != nil {
			return
		}
		if err := cloudInit(n.ctx, m, s.id, string(body.Server.UserData)); err != nil {
			log.Print("  cloud-init: ", err)
		}
	}()
	realcapo.Reply(w, http.StatusAccepted, object{"server": s.describe()})
}

func (n *nova) boot(request serverRequest) (*kubeadm.Machine, error) {
	if len(request.Networks) != 1 {
		return nil, errors.New("a server must have one port")
	}
	address, err := n.network.PortAddress(n.ctx, request.Networks[0].Port)
	if err != nil {
		return nil, err
	}
	host, err := n.network.Plug(n.ctx, address)
	if err != nil {
		return nil, err
	}
	image := kubeadm.Image{Kubernetes: kubeadm.Version}
	if request.ImageRef == imageIDs[kubeadm.EarlierVersion] {
		image.Kubernetes = kubeadm.EarlierVersion
	}
	if request.FlavorRef == planeFlavor {
		image.Etcd, image.More = n.etcd, []string{agentArchive}
	}
	return kubeadm.Boot(n.ctx, request.Name, host, image)
}

// cloudInit is a stand-in for the two modules that Cluster API uses, and the two variables that CAPO's templates do.
func cloudInit(ctx context.Context, m *kubeadm.Machine, id, userData string) error {
	var config struct {
		Files    []struct{ Path, Content string } `json:"write_files"`
		Commands []string                         `json:"runcmd"`
	}
	userData = strings.NewReplacer("{{ local_hostname }}", m.Name, "{{ instance_id }}", id).Replace(userData)
	if err := yaml.Unmarshal([]byte(userData), &config); err != nil {
		return fmt.Errorf("read the user data: %w", err)
	}
	for _, file := range config.Files {
		if err := m.WriteFile(ctx, file.Path, file.Content); err != nil {
			return err
		}
	}
	_, err := m.Run(ctx, "sh", "-ec", strings.Join(config.Commands, "\n"))
	return err
}
