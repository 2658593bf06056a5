package task_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/task"
	"refit.dev/refit/internal/transport"
)

func TestValuesStayTextInAURL(t *testing.T) {
	values := &fleet.Values{Address: "2001:db8::1", Zone: "a/../b?c=d&e#f g", Version: "x@other.test/"}
	u, err := task.ExpandURL("http://$(REFIT_ADDRESS):80/z/$(REFIT_ZONE)?zone=$(REFIT_ZONE)", values)
	if err != nil || u.Host != "[2001:db8::1]:80" || strings.Count(u.EscapedPath(), "/") != 2 || len(u.Query()) != 1 || u.Query().Get("zone") != values.Zone {
		t.Errorf("it is %v (%v)", u, err)
	}
	for _, template := range []string{"http://$(REFIT_VERSION)/", "http://$(REFIT_NODE):8080/", "http://host.test/$(HOME)"} {
		if u, err := task.ExpandURL(template, values); err == nil {
			t.Errorf("%s gives %v", template, u)
		}
	}
}

func TestValuesStandOnlyInAQuerysDoubleQuotes(t *testing.T) {
	values := &fleet.Values{Zone: `a"\`}
	if got, err := task.ExpandQuery(`up{x='"',zone="in $(REFIT_ZONE)"}`, values); err != nil || got != `up{x='"',zone="in a\"\\"}` {
		t.Errorf("it is %s (%v)", got, err)
	}
	for _, query := range []string{`up > $(REFIT_ZONE)`, `up{a='$(REFIT_ZONE)'}`, "up{a=`\"$(REFIT_ZONE)`}", `up{a="\""} > $(REFIT_ZONE)`, "# \"\n$(REFIT_ZONE)"} {
		if got, err := task.ExpandQuery(query, values); err == nil {
			t.Errorf("%s gives %s", query, got)
		}
	}
}

func TestWhatCountsAsPassedFailedAndUnreadable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			time.Sleep(3 * time.Second)
			return
		}
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	}))
	defer server.Close()
	for what, want := range map[string]struct{ hook, gate fleet.Result }{
		"/204": {fleet.Passed, fleet.Passed}, "/302": {fleet.Failed, fleet.Unreadable}, "/403": {fleet.Failed, fleet.Unreadable},
		"/500": {fleet.Failed, fleet.Failed}, "/503": {fleet.Unreadable, fleet.Failed}, "/hang": {fleet.Failed, fleet.Unreadable},
		"exit 0": {fleet.Passed, fleet.Passed}, "exit 1": {fleet.Failed, fleet.Failed}, "exit 75": {fleet.Unreadable, fleet.Unreadable},
		"no-such-program": {fleet.Failed, fleet.Unreadable}, "sleep 60 # hang": {fleet.Failed, fleet.Unreadable},
	} {
		hook, timeout := api.Hook{Script: &api.Script{Transport: api.TransportLocal, Run: what}}, time.Minute
		if strings.HasPrefix(what, "/") {
			hook = api.Hook{HTTP: &api.HTTP{Endpoint: api.Endpoint{URL: server.URL + what}}}
		}
		if strings.HasSuffix(what, "hang") {
			timeout = 100 * time.Millisecond
		}
		runner := task.Runner{Transport: transport.Local{}}
		asHook := runner.Run(t.Context(), &fleet.Task{Hook: &hook, Timeout: timeout})
		asGate := runner.Run(t.Context(), &fleet.Task{Gate: &api.Gate{Script: hook.Script, HTTP: hook.HTTP}, Timeout: timeout})
		if asHook.Result != want.hook || asGate.Result != want.gate {
			t.Errorf("%s: as a hook %+v, as a gate %+v", what, asHook, asGate)
		}
	}
}

func TestAnAnswerThatRepeatsASecretIsQuotedWithoutIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		said := fmt.Sprintf("unknown %s %s %s %s", password, r.URL.RawQuery, r.URL.Query().Get("key"), r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
		if r.URL.Path == "/api/v1/query" {
			said = fmt.Sprintf(`{"status":"error","error":%q}`, said)
		}
		_, _ = io.WriteString(w, said)
	}))
	defer server.Close()
	endpoint := api.Endpoint{URL: strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "?key=hunter%2B3"}
	for _, gate := range []api.Gate{{HTTP: &api.HTTP{Endpoint: endpoint}}, {PromQL: &api.PromQL{Endpoint: endpoint, Query: "up"}}} {
		said := fmt.Sprint(task.Runner{}.Run(t.Context(), &fleet.Task{Gate: &gate, Timeout: time.Minute}))
		if !strings.Contains(said, "unknown (hidden) key=(hidden) (hidden) Basic (hidden)") {
			t.Error(said)
		}
	}
}

func TestATokenInThePathIsHiddenAndANodeIsNot(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "Cannot POST "+r.URL.EscapedPath()+" "+r.URL.Path, http.StatusNotFound)
	}))
	defer server.Close()
	hook := api.Hook{HTTP: &api.HTTP{Endpoint: api.Endpoint{URL: server.URL + "/webhooks/0123456789%2Babcdef/$(REFIT_NODE)?a=1"}}}
	said := fmt.Sprint(task.Runner{}.Run(t.Context(), &fleet.Task{Hook: &hook, Timeout: time.Minute, Values: fleet.Values{Node: "worker-with-a-long-name"}}))
	if strings.Count(said, " /webhooks/(hidden)/worker-with-a-long-name") != 2 {
		t.Error(said)
	}
}

func TestNoErrorAboutAListQuotesItsSecrets(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("say") {
		case "babble":
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, r.RequestURI+"\r\n\r\n")
				_ = conn.Close()
			}
			return
		case "no":
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, r.RequestURI)
	}))
	defer server.Close()
	at := server.URL + "/hunter2-0123456789?key=hunter3&say="
	for _, address := range []string{at + "no", at + "yes", at + "babble", "https://me:hunter2@/list?key=hunter3", "https://me:hunter2/3@lists.test/"} {
		follow := &api.Follow{Constraint: "~2", URL: address}
		list, err := task.Runner{}.List(t.Context(), follow)
		if err == nil {
			_, err = fleet.Newest(list, follow)
		}
		if err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
