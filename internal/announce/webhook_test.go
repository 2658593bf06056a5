package announce

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

func TestAFaultSaysWhyAndNeverWhere(t *testing.T) {
	const token = "T0KEN"
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.Query().Get("code"))
		switch {
		case r.URL.Path != "/"+token:
			t.Errorf("a redirect to %s was followed", r.URL)
		case r.URL.Query().Has("hang"):
			_, _ = io.ReadAll(r.Body)
			<-r.Context().Done()
			return
		case r.URL.Query().Has("babble"):
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, token+"\r\n\r\n")
			_ = conn.Close()
			return
		case r.URL.Query().Has("basic"):
			if user, _, _ := r.BasicAuth(); user != token {
				code = http.StatusUnauthorized
			}
		case r.URL.Query().Has("private") && r.Header.Get("Authorization") != "Bearer "+token:
			code = http.StatusUnauthorized
		}
		w.Header().Set("Location", "/elsewhere/"+token)
		w.Header().Set("Retry-After", r.URL.Query().Get("after"))
		w.WriteHeader(code)
		_, _ = io.WriteString(w, "cannot POST "+r.URL.Path)
	})
	plain, secure, dead := httptest.NewServer(handler), httptest.NewUnstartedServer(handler), httptest.NewServer(handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer plain.Close()
	defer secure.Close()
	dead.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	at := plain.URL + "/" + token + "?"
	for _, tt := range []struct {
		url, authorization, ca string
		want                   fault
	}{
		{url: at + "code=204\n"},
		{url: strings.Replace(at, "//", "//"+token+"@", 1) + "code=200&basic"},
		{url: at + "code=200&private", authorization: "Bearer " + token + "\n"},
		{url: secure.URL + "/" + token + "?code=200", ca: authority},
		{url: at + "code=200&private", want: fault{text: "401 Unauthorized", lasting: true}},
		{url: at + "code=307", want: fault{text: "redirects are not followed", lasting: true}},
		{url: at + "code=429&after=7", want: fault{text: "429", pause: 7 * time.Second}},
		{url: at + "code=500", want: fault{text: "500"}},
		{url: at + "hang", want: fault{text: "has not answered"}},
		{url: at + "babble", want: fault{text: "no HTTP answer"}},
		{url: dead.URL + "/" + token, want: fault{text: "refused"}},
		{url: secure.URL + "/" + token, want: fault{text: "certificate", lasting: true}},
		{url: at, ca: token, want: fault{text: "ca.crt", lasting: true}},
		{url: at, authorization: token + "\n" + token, want: fault{text: "more than one line", lasting: true}},
		{want: fault{text: "no key url", lasting: true}},
		{url: token, want: fault{text: "not a URL", lasting: true}},
		{url: plain.URL + "/%zz" + token, want: fault{text: "not a URL", lasting: true}},
	} {
		patience := time.Minute
		if strings.HasSuffix(tt.url, "hang") {
			patience = 100 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		var got fault
		if f := post(ctx, map[string][]byte{"url": []byte(tt.url), "authorization": []byte(tt.authorization), "ca.crt": []byte(tt.ca)}, "id", []byte("{}")); f != nil {
			got = *f
		}
		cancel()
		if (got.text == "") != (tt.want.text == "") || !strings.Contains(got.text, tt.want.text) || got.lasting != tt.want.lasting || got.pause != tt.want.pause {
			t.Errorf("%q gives %+v, want %+v", tt.url, got, tt.want)
		}
		if strings.Contains(got.text, token) || strings.Contains(got.text, "127.0.0.1") {
			t.Errorf("%q gives away its URL: %s", tt.url, got.text)
		}
	}
}

func TestClusterTextStaysTextInSlack(t *testing.T) {
	var got map[string]any
	body := encode(api.FormatSlack, api.NotificationBody{Rollout: "workers", Cluster: "<@U1>", Message: `<!channel> @here &lt; "x"`, Remedy: "<https://example.com|fix>"})
	if err := json.Unmarshal(body, &got); err != nil {
		t.Fatal(err)
	}
	want := "Refit, workers in &lt;@\u200bU1&gt;: &lt;!channel&gt; @\u200bhere &amp;lt; \"x\"\n&lt;https://example.com|fix&gt;"
	if got["text"] != want || got["mrkdwn"] != false || got["unfurl_links"] != false {
		t.Errorf("the body is %s", body)
	}
}
