package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// credentials are a hop's keys and its host's, for one handshake.
type credentials struct {
	hop   *hop
	known *hostKeys
	// signers are offered in order, and origins says where they are from.
	signers []ssh.Signer
	origins []string
	// passedOver says why other keys could not be offered.
	passedOver []string

	ctx        context.Context
	agentAsked bool
	agentHas   []ssh.Signer
	// declined are the keys with which the agent would not sign, unsigned explains the last of them, and rest has yet to be offered.
	declined []ssh.PublicKey
	unsigned error
	rest     []ssh.Signer
}

// credentials reads a hop's files and its Secret. The agent's keys can sign until ctx ends.
func (t *Transport) credentials(ctx context.Context, h *hop) (*credentials, error) {
	c := &credentials{hop: h, ctx: ctx}
	sources := []source{{"inPlace.ssh.knownHosts", h.knownHosts}}
	if h.secret.Name != "" {
		data, err := t.secrets.read(ctx, h.secret)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source{knownHostsKey + " of " + describe(h.secret), string(data[knownHostsKey])})
		c.addSecretKey(data[privateKeyKey])
	}
	for _, f := range h.knownHostsFiles {
		text, err := f.read()
		if err != nil {
			return nil, lastingf("read the known hosts: %w", err)
		}
		sources = append(sources, source{f.path, string(text)})
	}
	c.known = findHostKeys(h, sources)

	if err := c.addFiles(h.identities); err != nil {
		return nil, err
	}
	if !h.identitiesOnly {
		for _, signer := range c.agentKeys() {
			c.add("ssh-agent", signer)
		}
	}
	return c, c.addFiles(h.fallbacks)
}

func (c *credentials) addSecretKey(pem []byte) {
	origin := describe(c.hop.secret)
	signer, err := ssh.ParsePrivateKey(pem)
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted {
		c.passOver("the key in %s is encrypted: store one without a passphrase", origin)
	} else if err != nil {
		// Not the parser's error, which can quote its input.
		c.passOver("%s has no private key under %s", origin, privateKeyKey)
	} else {
		c.add(origin, signer)
	}
}

func (c *credentials) addFiles(files []file) error {
	for _, f := range files {
		content, err := f.read()
		switch {
		case err != nil && f.required:
			return lastingf("read the identity file: %w", err)
		case err != nil:
			c.passOver("%v", err)
		case content != nil, readPublicKey(f.path+".pub") != nil:
			c.addFile(f.path, content)
		}
	}
	return nil
}

// addFile adds a private key. For one that Refit cannot use itself, or a public key, it turns to the agent.
func (c *credentials) addFile(path string, content []byte) {
	signer, err := ssh.ParsePrivateKey(content)
	if err == nil {
		c.add(path, signer, path+"-cert.pub")
		return
	}
	locked, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	public := readPublicKey(path)
	if encrypted {
		public = locked.PublicKey
	}
	if public == nil {
		public = readPublicKey(path + ".pub")
	}
	found := false
	for _, signer := range c.agentKeys() {
		if public != nil && sameKey(plainKey(signer.PublicKey()), public) {
			c.add(path, signer, strings.TrimSuffix(path, ".pub")+"-cert.pub")
			found = true
		}
	}
	switch {
	case found:
	case encrypted:
		c.passOver("%s is encrypted and not in an ssh-agent: add it with ssh-add", path)
	default:
		c.passOver("%s is neither a private key that Refit can read nor in an ssh-agent", path)
	}
}

// add offers a key, after those of its certificates that are in these files or the hop's.
func (c *credentials) add(origin string, signer ssh.Signer, certificates ...string) {
	var signers []ssh.Signer
	for _, path := range slices.Concat(certificates, c.hop.certificates) {
		if cert, ok := readPublicKey(path).(*ssh.Certificate); ok {
			// It fails for another key's certificate.
			if certified, err := ssh.NewCertSigner(cert, signer); err == nil {
				signers = append(signers, certified)
			}
		}
	}
	for _, s := range append(signers, signer) {
		if !slices.ContainsFunc(c.signers, func(other ssh.Signer) bool { return sameKey(other.PublicKey(), s.PublicKey()) }) {
			c.signers, c.origins = append(c.signers, s), append(c.origins, origin)
		}
	}
}

func (c *credentials) passOver(format string, args ...any) {
	c.passedOver = append(c.passedOver, fmt.Sprintf(format, args...))
}

// refusal explains a login that has failed, or that has no key to try.
func (c *credentials) refusal() error {
	problem := "there is no key to log in as " + c.hop.String()
	remedy := "Set inPlace.ssh.identityFile or secretRef, or add a key to ssh-agent"
	if len(c.signers) > 0 {
		problem = fmt.Sprintf("%s accepts none of the keys from %s", c.hop, strings.Join(slices.Compact(c.origins), ", "))
		remedy = "Check inPlace.ssh.user, and that user's authorized_keys"
	}
	return lastingf("%s. %s", strings.Join(append([]string{problem}, c.passedOver...), "; "), remedy)
}

// brokenOff explains a login that ended before all keys were tried, as when the host allows no more tries.
func (c *credentials) brokenOff(cause error) error {
	return lastingf("the login as %s broke off: %w. There are %d keys to offer, from %s. Name one that works in inPlace.ssh.identityFile",
		c.hop, cause, len(c.signers), strings.Join(slices.Compact(c.origins), ", "))
}

// readPublicKey returns nil if the file holds none.
func readPublicKey(path string) ssh.PublicKey {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return parseKey(strings.Fields(string(content)))
}
