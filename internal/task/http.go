package task

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxBody bounds what is read of an answer.
const maxBody = 8 << 20

type answer struct {
	status int
	body   []byte
	// secrets are the request's, which a server may repeat in its complaint.
	secrets secrets
}

func (a answer) ok() bool { return a.status >= http.StatusOK && a.status < http.StatusMultipleChoices }

func (a answer) String() string {
	text := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", a.status, http.StatusText(a.status)))
	if body := strings.TrimSpace(a.secrets.hide(string(a.body))); body != "" {
		text += ": " + body[:min(len(body), 200)]
	}
	return text
}

// notify makes a hook's request.
func (r Runner) notify(ctx context.Context, spec *api.HTTP, values *fleet.Values) (fleet.Finding, error) {
	method, header := cmp.Or(spec.Method, http.MethodPost), http.Header{"Idempotency-Key": {values.RequestID}}
	var body []byte
	if method == http.MethodPost || method == http.MethodPut {
		// It holds only strings, so it always encodes.
		body, _ = json.Marshal(values)
		header.Set("Content-Type", "application/json")
	}
	a, err := r.send(ctx, spec.Endpoint, values, request{method: method, header: header, body: body})
	passing := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	switch {
	case err != nil || a.ok():
		return passed(), err
	case slices.Contains(passing, a.status):
		return unreadable("%v", a), nil
	}
	return failed("%v", a), nil
}

// probe makes a gate's request. An answer about the asker says nothing of the node's health.
func (r Runner) probe(ctx context.Context, spec *api.HTTP, values *fleet.Values) (fleet.Finding, error) {
	a, err := r.send(ctx, spec.Endpoint, values, request{method: cmp.Or(spec.Method, http.MethodGet), header: http.Header{}})
	switch {
	case err != nil || a.ok():
		return passed(), err
	case a.status < http.StatusInternalServerError:
		return unreadable("%v", a), nil
	}
	return failed("%v", a), nil
}

type request struct {
	method string
	// path is added to the endpoint's.
	path   string
	header http.Header
	body   []byte
}

func (r Runner) send(ctx context.Context, to api.Endpoint, values *fleet.Values, req request) (answer, error) {
	u, err := ExpandURL(to.URL, values)
	if err != nil {
		return answer{}, err
	}
	if req.path != "" {
		u = u.JoinPath(req.path)
	}
	roots, err := Roots(to.CABundle)
	if err != nil {
		return answer{}, err
	}
	sent, err := r.addHeaders(ctx, req.header, to.HeadersFrom)
	if err != nil {
		return answer{}, err
	}
	out, err := http.NewRequestWithContext(ctx, req.method, u.String(), bytes.NewReader(req.body))
	if err != nil {
		return answer{}, withoutURL(err)
	}
	out.Header = req.header
	out.Header.Set("User-Agent", "refit")
	if password, given := u.User.Password(); given {
		out.SetBasicAuth(u.User.Username(), password)
		sent = append(sent, password, out.Header.Get("Authorization"))
	}
	for _, values := range u.Query() {
		sent = append(sent, values...)
	}
	carried := newSecrets(append(sent, pathTokens(to.URL)...))
	// A transport alone follows no redirect, which would take the headers to a host that the spec does not name.
	via := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	in, err := via.RoundTrip(out)
	if err != nil {
		return answer{}, carried.hideIn(err)
	}
	body, err := io.ReadAll(io.LimitReader(in.Body, maxBody))
	return answer{status: in.StatusCode, body: body, secrets: carried}, errors.Join(err, in.Body.Close())
}

// Roots returns the certificates of a bundle, or nil for the system's.
func Roots(bundle string) (*x509.CertPool, error) {
	if bundle == "" {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(bundle)) {
		return nil, errors.New("the caBundle holds no certificate: it must be PEM text that begins with -----BEGIN CERTIFICATE-----")
	}
	return roots, nil
}

// addHeaders returns the values that it has added.
func (r Runner) addHeaders(ctx context.Context, header http.Header, from *api.SecretReference) (values []string, err error) {
	if from == nil {
		return nil, nil
	}
	secret, err := r.Cluster.CoreV1().Secrets(from.Namespace).Get(ctx, from.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("its headers cannot be read: %w", err)
	}
	for key, value := range secret.Data {
		header.Set(key, strings.TrimSpace(string(value)))
		values = append(values, header.Get(key))
	}
	return values, nil
}

// withoutURL keeps a URL, which may hold a token, out of a status.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
