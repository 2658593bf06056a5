//go:build realnode && linux

package realnode_test

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/test/realnode"
)

// The kernel completes a handshake without the server's help, so a connection
// is quick however loaded the machine is, and only the answer needs patience.
// The short timeout keeps a dead address from stretching a round past an outage.
var probeClient = &http.Client{
	Timeout: 10 * time.Second,
	Transport: &http.Transport{
		DialContext:       (&net.Dialer{Timeout: 250 * time.Millisecond}).DialContext,
		DisableKeepAlives: true,
	},
}

// answers tells whether this very pod replies: addresses get reused.
func answers(ctx context.Context, pod corev1.Pod) bool {
	url := "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(port)) + "/hostname"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return false
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return false
	}
	body, err := io.ReadAll(response.Body)
	return response.Body.Close() == nil && err == nil && strings.TrimSpace(string(body)) == pod.Name
}

// answering returns the sorted names of an app's pods that reply, whatever
// their status claims.
//
// One pass can come up short with no outage: it tries a new pod just before
// that starts, and an old one just after it stops. So a pass that finds fewer
// than enough is followed by another, on a new list. A pod that serves at the
// moment between the two is found by one of them. If together they fall short,
// then at that moment too few were serving.
func answering(ctx context.Context, c *realnode.Cluster, app string, enough int) ([]string, error) {
	var mu sync.Mutex
	found := map[string]bool{}
	for pass := 0; pass < 2 && len(found) < enough; pass++ {
		pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, podsOf(app))
		if err != nil {
			return nil, err
		}
		var probes sync.WaitGroup
		for _, pod := range pods.Items {
			probes.Go(func() {
				if pod.Status.PodIP != "" && answers(ctx, pod) {
					mu.Lock()
					defer mu.Unlock()
					found[pod.Name] = true
				}
			})
		}
		probes.Wait()
	}
	return slices.Sorted(maps.Keys(found)), ctx.Err()
}

func awaitAnswering(t *testing.T, c *realnode.Cluster, app string, replicas int) {
	t.Helper()
	await(t, "the pods of "+app+" to answer", func(ctx context.Context) (bool, error) {
		names, err := answering(ctx, c, app, replicas)
		return len(names) >= replicas, err
	})
}

// probeReport is what a prober saw.
type probeReport struct {
	rounds int
	// outages has an entry for each round that found too few replicas.
	outages []outage
}

type outage struct {
	after     time.Duration
	answering []string
}

// startProber keeps asking the web pods until the returned function is called.
func startProber(t *testing.T, c *realnode.Cluster) func() probeReport {
	t.Helper()
	var report probeReport
	start := time.Now()
	stop := background(t, func(ctx context.Context) error {
		for {
			names, err := answering(ctx, c, web, minAvailable)
			if err != nil {
				return err
			}
			report.rounds++
			if len(names) < minAvailable {
				report.outages = append(report.outages, outage{time.Since(start), names})
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
	return func() probeReport {
		stop()
		return report
	}
}
