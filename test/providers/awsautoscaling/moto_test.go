//go:build providers

package awsautoscaling

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

const (
	motoVersion = "5.1.22"
	region      = "eu-west-1"

	serviceEC2     = "ec2"
	serviceScaling = "autoscaling"
)

// awsEnv is all that the SDK learns from its environment, here and in the refit binary.
var awsEnv = []string{
	"AWS_ACCESS_KEY_ID=testing",
	"AWS_SECRET_ACCESS_KEY=testing",
	"AWS_EC2_METADATA_DISABLED=true",
	"AWS_CONFIG_FILE=" + os.DevNull,
	"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
}

// moto is the one server that all tests share.
var moto struct {
	// The mutex lets one request in at a time, because moto's state has no lock of its own.
	sync.Mutex
	url string
}

func TestMain(m *testing.M) {
	stop, err := startMoto()
	if err = errors.Join(err, isolate()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	stop()
	os.Exit(code)
}

// isolate replaces the user's AWS settings.
func isolate() (err error) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for _, setting := range awsEnv {
		name, value, _ := strings.Cut(setting, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

func startMoto() (stop func(), err error) {
	prefix, err := kubebin.Conda(context.Background(), "moto=="+motoVersion, "python=3.12")
	if err != nil {
		return nil, fmt.Errorf("install moto: %w", err)
	}
	program := filepath.Join(prefix, "bin", "moto_server")
	ctx, kill := context.WithCancel(context.Background())
	log := &startLog{address: make(chan string, 1)}
	cmd := exec.CommandContext(ctx, program, "--host", "127.0.0.1", "--port", "0")
	cmd.Env = append([]string{"HOME=" + os.DevNull, "MOTO_EC2_LOAD_DEFAULT_AMIS=false"}, awsEnv...)
	cmd.Stdout, cmd.Stderr = log, log
	ended := make(chan error, 1)
	go func() { ended <- sandbox.RunChild(cmd) }()
	stop = func() { kill(); <-ended }
	select {
	case moto.url = <-log.address:
		return stop, nil
	case err := <-ended:
		kill()
		return nil, fmt.Errorf("moto has ended: %w\n%s", err, &log.text)
	case <-time.After(2 * time.Minute):
		stop()
		return nil, fmt.Errorf("moto has not started:\n%s", &log.text)
	}
}

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)

// startLog keeps moto's output until that says which port it has been given.
type startLog struct {
	text    bytes.Buffer
	address chan string
	found   bool
}

func (l *startLog) Write(p []byte) (int, error) {
	if !l.found {
		l.text.Write(p)
		if match := listening.FindSubmatch(l.text.Bytes()); match != nil {
			l.found = true
			l.address <- string(match[1])
		}
	}
	return len(p), nil
}

// request is one call in AWS's query protocol.
type request struct {
	service string
	url.Values
}

func (r request) action() string { return r.Get("Action") }

func (r request) changes() bool { return !strings.HasPrefix(r.action(), "Describe") }

type response struct {
	status int
	body   string
}

// direct uses no proxy from the environment.
var direct = &http.Transport{}

func (r request) toMoto() response {
	moto.Lock()
	defer moto.Unlock()
	failed := func(err error) response { return r.fault(http.StatusBadGateway, "MotoUnreachable", err.Error()) }
	post, err := http.NewRequestWithContext(context.Background(), http.MethodPost, moto.url, strings.NewReader(r.Encode()))
	if err != nil {
		return failed(err)
	}
	post.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// moto takes the region and the service from here, and checks no signature.
	post.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=testing/20250101/"+region+"/"+r.service+"/aws4_request, SignedHeaders=host, Signature=0")
	answer, err := direct.RoundTrip(post)
	if err != nil {
		return failed(err)
	}
	body, err := io.ReadAll(answer.Body)
	if err = errors.Join(err, answer.Body.Close()); err != nil {
		return failed(err)
	}
	return response{status: answer.StatusCode, body: string(body)}
}

// fault is an error in the form of the request's service.
func (r request) fault(status int, code, message string) response {
	detail := "<Error><Code>" + code + "</Code><Message>" + message + "</Message></Error>"
	if r.service == serviceEC2 {
		return response{status: status, body: "<Response><Errors>" + detail + "</Errors></Response>"}
	}
	return response{status: status, body: "<ErrorResponse>" + detail + "</ErrorResponse>"}
}
