package e2e

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// webhookRule selects requests on built-in resources, such as "nodes" or "pods/eviction".
func webhookRule(resource string, operations ...registration.OperationType) registration.RuleWithOperations {
	return registration.RuleWithOperations{
		Operations: operations,
		Rule:       registration.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
	}
}

// webhook puts a validating webhook on loopback in force until the test ends.
// It denies a request with the error that review returns. Review runs beside the
// test, sees every user's requests, and may block for up to 30 seconds.
func (c *cluster) webhook(rule registration.RuleWithOperations, review func(*admissionv1.AdmissionRequest) error) {
	c.t.Helper()
	name := "hook-" + strings.ToLower(rand.Text()[:8])
	var called atomic.Bool
	server := httptest.NewUnstartedServer(admissionHandler(func(request *admissionv1.AdmissionRequest) error {
		if request.Name == name {
			called.Store(true)
			return nil
		}
		return review(request)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	c.t.Cleanup(server.Close)

	hook := registration.ValidatingWebhook{
		Name: name + ".sandbox.test",
		ClientConfig: registration.WebhookClientConfig{
			URL:      &server.URL,
			CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
		Rules:                   []registration.RuleWithOperations{rule},
		SideEffects:             new(registration.SideEffectClassNone),
		TimeoutSeconds:          new(int32(30)),
		AdmissionReviewVersions: []string{"v1"},
	}
	// The API server loads a configuration whole but not at once. A second hook tells when.
	probe := *hook.DeepCopy()
	probe.Name = "probe." + hook.Name
	probe.Rules = []registration.RuleWithOperations{webhookRule("namespaces", registration.Create)}
	probe.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{name: "probe"}}
	_, err := c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(c.ctx(),
		&registration.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []registration.ValidatingWebhook{hook, probe}},
		metav1.CreateOptions{})
	c.must(err)
	c.eventually("the webhook is in force", func() error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: probe.ObjectSelector.MatchLabels}}
		_, err := c.Client.CoreV1().Namespaces().Create(c.ctx(), namespace, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && !called.Load() {
			return errors.New("it was not called")
		}
		return err
	})
}

func admissionHandler(review func(*admissionv1.AdmissionRequest) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Request == nil {
			http.Error(w, "not an admission review", http.StatusBadRequest)
			return
		}
		response := &admissionv1.AdmissionResponse{UID: body.Request.UID, Allowed: true}
		if err := review(body.Request); err != nil {
			response.Allowed, response.Result = false, &metav1.Status{Message: err.Error()}
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: body.TypeMeta, Response: response}); err != nil {
			// The API server has hung up.
			panic(http.ErrAbortHandler)
		}
	}
}
