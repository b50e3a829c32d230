package relay

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
)

// tlsConfig reads the certificate's files for each connection, so that a renewed one needs no restart.
func tlsConfig(c config.Relay, log *zap.Logger) (func(version string) *tls.Config, error) {
	offered := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.Certificate == "" {
		own, err := selfSigned()
		offered.Certificates = []tls.Certificate{own}
		return func(version string) *tls.Config {
			if strings.HasPrefix(version, "5.") { // Many clients of MySQL 5.7 lack TLS 1.2, and give up when it is offered.
				return nil
			}
			return offered
		}, err
	}
	first, err := tls.LoadX509KeyPair(c.Certificate, c.Key)
	if err != nil {
		return nil, fault.New(fault.ConfigInvalid, "--serve-cert and --serve-key: "+err.Error(), "give a certificate and its key, as PEM files that the relay's user may read")
	}
	var last atomic.Pointer[tls.Certificate]
	last.Store(&first)
	offered.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if pair, err := tls.LoadX509KeyPair(c.Certificate, c.Key); err == nil {
			last.Store(&pair)
		} else { // A renewal may have written only one of the two so far.
			log.Warn("--serve-cert and --serve-key cannot be read, so the last good ones stay in use", zap.Error(err))
		}
		return last.Load(), nil
	}
	return func(string) *tls.Config { return offered }, nil
}

// selfSigned does what a stock server does. The replicas of MySQL 9.6 and MariaDB 11.8 insist on TLS by default, also on loopback.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	const years = 10
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "replicatord relay"}, NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(years, 0, 0)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
