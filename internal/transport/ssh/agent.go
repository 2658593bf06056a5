package ssh

import (
	"context"
	"io"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func (c *credentials) agentKeys() []ssh.Signer {
	if c.agentAsked || c.hop.agent == "" {
		return c.agentHas
	}
	c.agentAsked = true
	conn, err := new(net.Dialer).DialContext(c.ctx, "unix", c.hop.agent)
	if err == nil {
		context.AfterFunc(c.ctx, func() { _ = conn.Close() })
		c.agentHas, err = agent.NewClient(conn).Signers()
	}
	if err != nil {
		c.passOver("the ssh-agent does not answer: %v", err)
	}
	for i, signer := range c.agentHas {
		if s, ok := signer.(ssh.AlgorithmSigner); ok {
			c.agentHas[i] = agentKey{s, c}
		}
	}
	return c.agentHas
}

// agentKey notes when the agent will not sign, after which x/crypto offers no further key by itself.
type agentKey struct {
	ssh.AlgorithmSigner
	of *credentials
}

func (k agentKey) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signature, err := k.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
	if err != nil {
		k.of.decline(plainKey(k.PublicKey()), err)
	}
	return signature, err
}

// decline leaves the keys after this one to be offered. Its certificates go with it, so that nobody is asked twice.
func (c *credentials) decline(key ssh.PublicKey, cause error) {
	is := func(key ssh.PublicKey) func(ssh.Signer) bool {
		return func(s ssh.Signer) bool { return sameKey(plainKey(s.PublicKey()), key) }
	}
	c.rest = slices.Clone(c.signers[slices.IndexFunc(c.signers, is(key))+1:])
	c.declined = append(c.declined, key)
	for _, key := range c.declined {
		c.rest = slices.DeleteFunc(c.rest, is(key))
	}
	c.unsigned = lastingf("the ssh-agent will not sign with the key %s, which %s accepts: %w. Allow its use, or name another key in inPlace.ssh.identityFile",
		ssh.FingerprintSHA256(key), c.hop, cause)
}

// goOn offers the keys that remain once the agent has declined one.
func (c *credentials) goOn(*ssh.ClientAuthContext) (method ssh.AuthMethod, _ error) {
	if len(c.rest) > 0 {
		method, c.rest = ssh.PublicKeys(c.rest...), nil
	}
	return method, nil
}

// plainKey returns the key that a certificate is for, or else the key itself. One of the agent is only a blob.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	parsed, _ := ssh.ParsePublicKey(key.Marshal())
	if cert, ok := parsed.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}
