package announce

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/news"
	"refit.dev/refit/internal/task"
)

// send reads the Secret for each try, so that a change of it needs no restart.
func (a *Announcer) send(ctx context.Context, p news.Post) *fault {
	secret, err := a.Cluster.CoreV1().Secrets(p.To.SecretRef.Namespace).Get(ctx, p.To.SecretRef.Name, metav1.GetOptions{})
	if err != nil {
		return apiFault("the Secret cannot be read: ", err)
	}
	return post(ctx, secret.Data, p.Body.ID, encode(p.To.Format, p.Body))
}

// post makes one request. Its faults quote neither an error nor the answer: both can hold parts of the URL.
func post(ctx context.Context, secret map[string][]byte, id string, body []byte) *fault {
	value := func(key string) string { return strings.TrimSpace(string(secret[key])) }
	if value(api.NotificationURL) == "" {
		return &fault{text: "the Secret has no key " + api.NotificationURL, lasting: true}
	}
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, value(api.NotificationURL), bytes.NewReader(body))
	if err != nil || out.URL.Hostname() == "" || (out.URL.Scheme != "http" && out.URL.Scheme != "https") {
		return &fault{text: "the Secret's url is not a URL that begins with http:// or https:// and a host", lasting: true}
	}
	roots, err := task.Roots(value(api.NotificationCA))
	if err != nil {
		return &fault{text: "the Secret's ca.crt holds no PEM certificate", lasting: true}
	}
	out.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"refit"}, "Idempotency-Key": {id}}
	if user := out.URL.User; user != nil {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
	if authorization := value(api.NotificationAuthorization); strings.ContainsAny(authorization, "\r\n") {
		return &fault{text: "the Secret's authorization has more than one line", lasting: true}
	} else if authorization != "" {
		out.Header.Set("Authorization", authorization)
	}
	// A transport alone follows no redirect.
	via := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	in, err := via.RoundTrip(out)
	if err != nil {
		return unreached(ctx, err)
	}
	// The status is all that counts.
	_ = in.Body.Close()
	return judge(in)
}

func judge(in *http.Response) *fault {
	code := in.StatusCode
	f := &fault{text: strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", code, http.StatusText(code)))}
	switch {
	case code >= http.StatusOK && code < http.StatusMultipleChoices:
		return nil
	case code < http.StatusBadRequest:
		f.text, f.lasting = f.text+", and redirects are not followed", true
	case code < http.StatusInternalServerError:
		f.lasting = code != http.StatusRequestTimeout && code != http.StatusTooManyRequests
	}
	if seconds, err := strconv.ParseUint(in.Header.Get("Retry-After"), 10, 31); err == nil {
		f.pause = time.Duration(seconds) * time.Second
	}
	return f
}

func unreached(ctx context.Context, err error) *fault {
	if ctx.Err() != nil {
		return &fault{text: fmt.Sprintf("the receiver has not answered within %s", tryTimeout)}
	}
	if _, is := errors.AsType[*net.DNSError](err); is {
		return &fault{text: "the receiver's name cannot be resolved"}
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return &fault{text: "the receiver's certificate is not trusted, has expired or is for another name; the Secret's ca.crt can give its authority", lasting: true}
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return &fault{text: "the receiver cannot be reached: " + errno.Error()}
	}
	return &fault{text: "the connection gave no HTTP answer"}
}

// slackMessage is the body of an incoming webhook.
type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// slackText escapes Slack's three control characters. Other servers that take its format find
// mentions in plain text, which a space of no width prevents.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// encode cannot fail: both bodies hold only strings, numbers and a time.
func encode(format api.NotificationFormat, b api.NotificationBody) (body []byte) {
	if format != api.FormatSlack {
		body, _ = json.Marshal(b)
		return body
	}
	name := b.Rollout
	if b.Cluster != "" {
		name += " in " + b.Cluster
	}
	body, _ = json.Marshal(slackMessage{Text: slackText.Replace(strings.TrimSpace(fmt.Sprintf("Refit, %s: %s\n%s", name, b.Message, b.Remedy)))})
	return body
}
