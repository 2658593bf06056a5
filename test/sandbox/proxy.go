package sandbox

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"k8s.io/client-go/rest"
)

// Proxy puts a server in front of the API server, which shows each response to tap before the client gets it.
// If tap returns an error, the client gets none. The result is the flags that send a command there.
func (c *Cluster) Proxy(t testing.TB, tap func(*http.Response) error) (flags []string) {
	t.Helper()
	target, err := url.Parse(c.server)
	if err != nil {
		t.Fatal(err)
	}
	// Without credentials of its own, so that the audit log names the client.
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: c.caPEM}})
	if err != nil {
		t.Fatal(err)
	}
	quiet := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
			if r.In.Method != http.MethodGet {
				// An eviction that is cut off halfway keeps its budget shut for 2 minutes.
				r.Out = r.Out.WithContext(context.WithoutCancel(r.Out.Context()))
			}
		},
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ModifyResponse: tap,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	authority := c.path("proxy-" + server.Listener.Addr().String() + ".crt")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"--server", server.URL, "--certificate-authority", authority}
}
