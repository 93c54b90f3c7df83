package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"path/filepath"
)

// kmsPlugin is a stand-in for a KMS v2 plugin, which API servers ask for the keys of their Secrets.
// It speaks the real protocol, so the servers run their real health check on it. It encrypts nothing.
type kmsPlugin struct {
	// configFile is for the servers' --encryption-provider-config.
	configFile, socket string
	server             *http.Server
}

const encryptionConfig = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - kms: {apiVersion: v2, name: bench, endpoint: "unix://%s"}
`

func startKMSPlugin(dir string) (*kmsPlugin, error) {
	k := &kmsPlugin{configFile: filepath.Join(dir, "encryption.yaml"), socket: filepath.Join(dir, "kms.sock")}
	if err := writeFile(k.configFile, fmt.Appendf(nil, encryptionConfig, k.socket)); err != nil {
		return nil, err
	}
	return k, k.start()
}

func (k *kmsPlugin) start() error {
	listener, err := net.Listen("unix", k.socket)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(serveKMS), Protocols: new(http.Protocols)}
	server.Protocols.SetUnencryptedHTTP2(true)
	k.server = server
	go func() { _ = server.Serve(listener) }() // it returns when the plugin is stopped
	return nil
}

func (k *kmsPlugin) stop() {
	if k.server != nil {
		_ = k.server.Close()
	}
}

// grpcHeaderSize is that of the flag and the length ahead of each gRPC message.
const grpcHeaderSize = 5

// serveKMS answers a gRPC call. The messages are so simple that they need no gRPC library.
func serveKMS(w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(r.Body)
	if err != nil || len(request) < grpcHeaderSize {
		http.Error(w, "not a gRPC call", http.StatusBadRequest)
		return
	}
	const keyID = "bench"
	var reply []byte
	switch text := firstField(request[grpcHeaderSize:]); path.Base(r.URL.Path) {
	case "Status":
		reply = protobufMessage("v2", "ok", keyID)
	case "Encrypt":
		reply = protobufMessage(text, keyID)
	case "Decrypt":
		reply = protobufMessage(text)
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	header := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply)))
	_, _ = w.Write(append(header, reply...)) // the API server reports a reply that it did not get
}

// protobufMessage encodes strings as the fields numbered from 1.
func protobufMessage(fields ...string) (message []byte) {
	const lengthDelimited = 2
	for i, field := range fields {
		message = append(message, byte((i+1)<<3|lengthDelimited))
		message = append(binary.AppendUvarint(message, uint64(len(field))), field...)
	}
	return message
}

// firstField returns the string with which a protobuf message begins, if it has one.
func firstField(message []byte) string {
	if len(message) == 0 {
		return ""
	}
	length, n := binary.Uvarint(message[1:])
	if n <= 0 || length > uint64(len(message)-1-n) {
		return ""
	}
	return string(message[1+n:][:length])
}
