// Package direct connects the hook to an agent over the pod network, with mutual TLS 1.3.
//
// Each side makes a key for the job, and sends the fingerprint of its certificate over an
// exec. It then accepts only the other's certificate, so no CA, name or clock is involved.
package direct

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
)

var errWrongPeer = errors.New("the peer does not have this job's key")

// Identity is a private key with its self-signed certificate. The curve is P-256, whose
// tables are compiled in: each step is a new process, and would compute those of Ed25519.
type Identity struct {
	Key         []byte `json:"key"`
	Certificate []byte `json:"certificate"`
}

// NewIdentity generates an Identity.
func NewIdentity() (id Identity, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return id, fmt.Errorf("generating a key: %w", err)
	}
	if id.Key, err = key.Bytes(); err != nil {
		return id, err
	}
	template := new(x509.Certificate)
	id.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return id, err
}

// Fingerprint is what the peer needs to recognise id.
func (id Identity) Fingerprint() string { return fingerprint(id.Certificate) }

func fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// serverName is the TLS server name for a client's fingerprint. Strangers cannot guess it,
// so the agent refuses them before it signs anything or shows its certificate.
func serverName(client string) string { return fmt.Sprintf("%.32s.podhook.invalid", client) }

// tlsConfig is for either side of a connection to the peer with this fingerprint.
func (id Identity) tlsConfig(peer string) (*tls.Config, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), id.Key)
	if err != nil {
		return nil, fmt.Errorf("reading the job's key: %w", err)
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{id.Certificate}, PrivateKey: key}},
		SessionTicketsDisabled: true,
		// These two skip only the search for a CA. The peer still proves that it has its key.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) != 1 || fingerprint(state.PeerCertificates[0].Raw) != peer {
				return errWrongPeer
			}
			return nil
		},
	}, nil
}
