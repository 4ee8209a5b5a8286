package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	certificateLife = 365 * 24 * time.Hour
	// clockSlack lets clients whose clocks differ accept a certificate at both ends of its life.
	clockSlack = 24 * time.Hour
)

// certificateSource returns the certificate to present now.
type certificateSource = func() (*tls.Certificate, error)

// certificates returns the owner's certificate or, if one is needed and none was given, a self-signed one. Else it returns nil.
func certificates(cfg Config, needed bool, listeners ...net.Listener) (certificateSource, error) {
	switch {
	case (cfg.Certificate == "") != (cfg.Key == ""):
		return nil, errors.New("--tls-cert and --tls-key must be given together")
	case cfg.Certificate != "":
		given, err := tls.LoadX509KeyPair(cfg.Certificate, cfg.Key)
		if err != nil {
			return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		if time.Now().After(given.Leaf.NotAfter) {
			cfg.Log.Warn("the TLS certificate has expired", "file", cfg.Certificate, "expired", given.Leaf.NotAfter)
		}
		return func() (*tls.Certificate, error) { return &given, nil }, nil
	case !needed:
		return nil, nil
	}
	own := &selfSigned{
		certificateFile: filepath.Join(cfg.DataDir, "tls-cert.pem"), keyFile: filepath.Join(cfg.DataDir, "tls-key.pem"),
		addresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, log: cfg.Log,
	}
	for _, l := range listeners {
		if ip := l.Addr().(*net.TCPAddr).IP; !ip.IsLoopback() && !ip.IsUnspecified() {
			own.addresses = append(own.addresses, ip)
		}
	}
	_, err := own.get()
	return own.get, err
}

// selfSigned is the certificate in the data folder, which is made when it is missing, damaged or about to expire.
type selfSigned struct {
	certificateFile, keyFile string
	addresses                []net.IP
	log                      *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
}

func lasts(c *tls.Certificate) bool { return time.Until(c.Leaf.NotAfter) > clockSlack }

func (s *selfSigned) get() (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && lasts(s.current) {
		return s.current, nil
	}
	stored, err := tls.LoadX509KeyPair(s.certificateFile, s.keyFile)
	if err != nil || !lasts(&stored) {
		if err := s.write(); err != nil {
			return nil, fmt.Errorf("making a TLS certificate: %w", err)
		}
		s.log.Info("made a self-signed TLS certificate", "file", s.certificateFile)
		if stored, err = tls.LoadX509KeyPair(s.certificateFile, s.keyFile); err != nil {
			return nil, err
		}
	}
	s.current = &stored
	return s.current, nil
}

// write may be cut short by a crash. The files then do not match, and are made again.
func (s *selfSigned) write() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Tarn"}, DNSNames: []string{"localhost"}, IPAddresses: s.addresses,
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().Add(certificateLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if host, err := os.Hostname(); err == nil && host != "localhost" {
		template.DNSNames = append(template.DNSNames, host)
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := writeSecret(s.keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))); err != nil {
		return err
	}
	return writeSecret(s.certificateFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
}
