package kube

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxFollowPause is the longest pause before reports are listed again, to which up to half is added at random.
const maxFollowPause = 4 * time.Second

// OrderPermission is what it takes to give orders to agents.
func OrderPermission() Permission {
	return Permission{Group: api.GroupVersion.Group, Resource: "nodereports", Verbs: []string{"get", "list", "watch", "create", "update", "delete"}}
}

// Reports is the client for NodeReports. It also tells the API server's time: orders expire by
// that, since neither a laptop nor a host that has just booted need have the right one.
type Reports struct {
	*gentype.ClientWithList[*api.NodeReport, *api.NodeReportList]
	timeout time.Duration
	// ahead is how far the server's clock is ahead of this machine's.
	ahead atomic.Int64
}

func newReports(config *rest.Config, params runtime.ParameterCodec, timeout time.Duration) (*Reports, error) {
	r := &Reports{timeout: timeout}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next, &r.ahead} })
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	r.ClientWithList = gentype.NewClientWithList("nodereports", client, params, "",
		func() *api.NodeReport { return &api.NodeReport{} }, func() *api.NodeReportList { return &api.NodeReportList{} })
	return r, nil
}

// Now is the API server's time to within a second, going by its latest reply.
func (r *Reports) Now() time.Time { return time.Now().Round(0).Add(time.Duration(r.ahead.Load())) }

type dateReader struct {
	next  http.RoundTripper
	ahead *atomic.Int64
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		// The header drops the fraction of its second.
		d.ahead.Store(int64(time.Until(date.Add(time.Second / 2))))
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (d dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }

// ReportFollower hears of reports in the order in which they were stored. Its methods must not block.
type ReportFollower interface {
	// Listed gives all that there are.
	Listed([]api.NodeReport)
	Stored(*api.NodeReport)
	Deleted(name string)
	// Lost means that nothing more is heard until Listed.
	Lost(error)
}

// Follow lists and watches one node's report, or all if node is empty, until ctx ends.
func (r *Reports) Follow(ctx context.Context, node string, f ReportFollower) {
	var options metav1.ListOptions
	if node != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, node).String()
	}
	for faults := 1; ; faults++ {
		began := time.Now()
		err := r.follow(ctx, options, f)
		if ctx.Err() != nil {
			return
		}
		if f.Lost(err); time.Since(began) > time.Minute {
			faults = 1
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(fleet.Backoff(faults, 4*maxFollowPause)/4, 0.5)):
		}
	}
}

func (r *Reports) follow(ctx context.Context, options metav1.ListOptions, f ReportFollower) error {
	listing, cancel := context.WithTimeout(ctx, r.timeout)
	list, err := r.List(listing, options)
	if cancel(); err != nil {
		return err
	}
	f.Listed(list.Items)
	options.ResourceVersion, options.AllowWatchBookmarks = list.ResourceVersion, true
	open := func(ctx context.Context) (watch.Interface, error) { return r.Watch(ctx, options) }
	for err == nil {
		err = Stream(ctx, r.timeout, open, func(event watch.Event) error {
			report, ok := event.Object.(*api.NodeReport)
			if !ok {
				return apierrors.FromObject(event.Object)
			}
			if options.ResourceVersion = report.ResourceVersion; event.Type == watch.Deleted {
				f.Deleted(report.Name)
			} else if event.Type != watch.Bookmark {
				f.Stored(report)
			}
			return nil
		})
	}
	return err
}
