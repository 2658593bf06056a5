package observe

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"refit.dev/refit/internal/kube"
)

// server plays faults that last for minutes, on a virtual clock. It has one node.
type server struct {
	*testing.T
	view *View

	mu      sync.Mutex
	version string
	fault   error
	events  *watch.FakeWatcher
	// open, if set, answers the requests for a watch.
	open func(context.Context) (watch.Interface, error)
}

func followed(t *testing.T, test func(*server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		v, f := nodeFeed(t)
		s := &server{T: t, view: v, version: "11"}
		f.optional, f.forgiven, f.source = true, true, source{timeout: 30 * time.Second, list: s.list, watch: s.watch}
		go f.follow(t.Context())
		s.after(time.Minute, "11", "")
		test(s)
	})
}

func (s *server) list(context.Context, metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: s.version}, Items: []corev1.Node{*nodeAt(s.version)}}, s.fault
}

func (s *server) watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	open, events, fault := s.open, watch.NewFake(), s.fault
	s.events = events
	if s.mu.Unlock(); open != nil {
		return open(ctx)
	}
	return events, fault
}

// change also ends the watch.
func (s *server) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	s.events.Stop()
}

// after checks the view when some time has passed.
func (s *server) after(pause time.Duration, version, stale string) {
	s.Helper()
	time.Sleep(pause)
	s.view.Sync()
	requireVersion(s.T, s.view, version)
	if got := s.view.Stale(time.Now()); (got == "") != (stale == "") || !strings.Contains(got, stale) {
		s.Fatalf("the view is stale for %q, want %q", got, stale)
	}
}

func TestTheRefusalOfAStartingServerDoesNotEmptyAKind(t *testing.T) {
	nodes := corev1.Resource("nodes")
	for _, refusal := range []error{apierrors.NewForbidden(nodes, "", errors.New("no role yet")), apierrors.NewNotFound(nodes, "")} {
		for _, outage := range []time.Duration{0, time.Hour} {
			followed(t, func(s *server) {
				if outage > 0 {
					s.change(func() { s.fault = errors.New("connection refused") })
					s.after(outage, "11", "connection refused")
				}
				s.change(func() { s.fault = refusal })
				s.after(startingFor/2, "11", refusal.Error())
				s.after(startingFor, "", "")
				s.change(func() { s.fault = nil })
				s.after(absentPause, "11", "")
			})
		}
	}
}

func TestAWatchThatCannotBeOpenedMakesTheViewStale(t *testing.T) {
	for name, takes := range map[string]time.Duration{"client-go gives up after ten tries": 10 * time.Second, "it hangs": time.Hour} {
		open := func(ctx context.Context) (watch.Interface, error) {
			select {
			case <-time.After(takes):
				return watch.NewEmptyWatch(), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		t.Run(name, func(t *testing.T) {
			followed(t, func(s *server) {
				s.change(func() { s.open, s.version = open, "12" })
				s.after(MaxLag+time.Second, "11", "nodes lags")
				s.change(func() { s.open = nil })
				s.after(time.Minute, "12", "")
			})
		})
	}
}

func TestAWatchThatNeverShowsAWriteIsGivenUp(t *testing.T) {
	// The list is older than the write after etcd has been restored.
	for _, listed := range []string{"13", "5"} {
		followed(t, func(s *server) {
			s.view.Learn(nodeAt("12"), time.Now())
			s.after(2*MaxLag, "12", "nodes lags")
			s.mu.Lock()
			s.version = listed
			s.mu.Unlock()
			s.after(silentFor, "12", errSilent.Error())
			s.after(maxRelistPause, listed, "")
		})
	}
}

func TestASilentWatchIsResumedWithoutAFault(t *testing.T) {
	followed(t, func(s *server) {
		s.mu.Lock()
		s.open = func(context.Context) (watch.Interface, error) {
			missed := watch.NewFakeWithChanSize(1, false)
			missed.Modify(nodeAt("12"))
			return missed, nil
		}
		// A list would not show the change.
		s.fault = errors.New("no list is wanted")
		s.mu.Unlock()
		s.after(2*kube.WatchFor, "12", "")
	})
}
