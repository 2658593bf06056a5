package ssh

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	api "refit.dev/refit/api/v1alpha1"
)

// The keys of the Secret.
const (
	privateKeyKey = "ssh-privatekey"
	knownHostsKey = "known_hosts"
)

const (
	// secretFreshFor spares the API server a request for each node.
	secretFreshFor = 5 * time.Second
	// rereadTimeout is short, since the last copy will do.
	rereadTimeout = 2 * time.Second
)

// secrets reads Secrets. It keeps the last copy of each, since a control
// plane's step must be followed while that step has the API server down.
type secrets struct {
	client corev1.SecretsGetter
	mu     sync.Mutex
	copies map[api.SecretReference]secretCopy
}

type secretCopy struct {
	data    map[string][]byte
	checked time.Time
}

func newSecrets(client corev1.SecretsGetter) *secrets {
	return &secrets{client: client, copies: map[api.SecretReference]secretCopy{}}
}

func (s *secrets) read(ctx context.Context, ref api.SecretReference) (map[string][]byte, error) {
	s.mu.Lock()
	last, have := s.copies[ref]
	s.mu.Unlock()
	if have && time.Since(last.checked) < secretFreshFor {
		return last.data, nil
	}
	if have {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, rereadTimeout)
		defer cancel()
	}
	secret, err := s.client.Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		last.data = secret.Data
	case apierrors.IsNotFound(err):
		delete(s.copies, ref)
		return nil, lastingf("%s does not exist; create it with a private key under %s", describe(ref), privateKeyKey)
	case apierrors.IsForbidden(err):
		delete(s.copies, ref)
		return nil, lastingf("Refit may not read %s; grant it get on that Secret", describe(ref))
	case !have:
		return nil, fmt.Errorf("read %s: %w", describe(ref), err)
	}
	s.copies[ref] = secretCopy{last.data, time.Now()}
	return last.data, nil
}

func describe(ref api.SecretReference) string { return "the Secret " + ref.Namespace + "/" + ref.Name }
