package observe

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"refit.dev/refit/internal/kube"
)

// These tests feed events by hand, in orders that a real server produces only
// by chance. The client is never used.
func nodeFeed(t *testing.T) (*View, *feed) {
	t.Helper()
	client, err := kube.New(&rest.Config{Host: "https://unused.invalid"})
	if err != nil {
		t.Fatal(err)
	}
	v := newView(client, Progress)
	for _, f := range v.feeds {
		f.replace(nil, "10")
	}
	return v, v.feeds[0]
}

func nodeAt(version string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "u", ResourceVersion: version}}
}

func itemAt(f *feed, version string) item {
	it, _ := f.convert(nodeAt(version))
	return it
}

func requireVersion(t *testing.T, v *View, want string) {
	t.Helper()
	got := ""
	if n := v.Fleet.Node("n"); n != nil {
		got = n.ResourceVersion
	}
	if got != want {
		t.Fatalf("the fleet has the node at %q, want %q", got, want)
	}
}

func TestAnOwnWriteIsNeverUndoneByOlderNews(t *testing.T) {
	v, f := nodeFeed(t)
	v.Learn(nodeAt("100"), time.Now())
	f.observe(watch.Modified, itemAt(f, "99"))
	requireVersion(t, v, "100")
	f.replace(nil, "99")
	requireVersion(t, v, "100")
	f.observe(watch.Modified, itemAt(f, "101"))
	requireVersion(t, v, "101")
}

func TestALateReplyDoesNotBringBackADeletedObject(t *testing.T) {
	v, f := nodeFeed(t)
	f.observe(watch.Added, itemAt(f, "11"))
	f.observe(watch.Deleted, itemAt(f, "12"))
	v.Learn(nodeAt("11"), time.Now())
	requireVersion(t, v, "")
}

func TestAWatchThatLagsOrFailsMakesTheViewStale(t *testing.T) {
	v, f := nodeFeed(t)
	now := time.Now()
	v.Learn(nodeAt("11"), now)
	if stale := v.Stale(now.Add(MaxLag)); stale != "" {
		t.Fatal(stale)
	}
	if stale := v.Stale(now.Add(2 * MaxLag)); !strings.Contains(stale, "nodes lags") {
		t.Fatalf("with a write that the watch never shows: %q", stale)
	}
	f.observe(watch.Added, itemAt(f, "11"))
	if stale := v.Stale(now.Add(2 * MaxLag)); stale != "" {
		t.Fatal(stale)
	}
	f.fault = errors.New("connection refused")
	if stale := v.Stale(now); !strings.Contains(stale, "connection refused") {
		t.Fatalf("with a failed watch: %q", stale)
	}
	requireVersion(t, v, "11")
}
