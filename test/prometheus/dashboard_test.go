//go:build providers

package prometheus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"refit.dev/refit/test/sandbox"
)

// wantDashboard checks that each query of the dashboard has had a number for an answer, at some time since began.
func wantDashboard(t *testing.T, c *sandbox.Cluster, server string, began time.Time) {
	t.Helper()
	text, err := os.ReadFile("../../deploy/dashboard.json")
	must(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal(text, &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panel")
	}
	variables := strings.NewReplacer("$rollout", "workers", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			must(t, c.Await(t.Context(), "data for "+panel.Title, func(ctx context.Context) error {
				labels, err := firstSeries(ctx, server, variables.Replace(target.Expr), began)
				legend := target.LegendFormat
				for name, value := range labels {
					legend = strings.ReplaceAll(legend, "{{"+name+"}}", value)
				}
				if err == nil && strings.Contains(legend, "{{") {
					err = fmt.Errorf("the legend %q names a label that is not among %v", legend, labels)
				}
				return err
			}))
		}
	}
}

// firstSeries returns the labels of a series that ends in a number.
func firstSeries(ctx context.Context, server, query string, since time.Time) (map[string]string, error) {
	text, err := fetch(ctx, server+"/api/v1/query_range?"+url.Values{
		"query": {query}, "start": {since.Format(time.RFC3339Nano)}, "end": {time.Now().Format(time.RFC3339Nano)}, "step": {"200ms"},
	}.Encode())
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Values [][2]json.RawMessage
			}
		}
	}
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return nil, err
	}
	for _, series := range answer.Data.Result {
		if string(series.Values[len(series.Values)-1][1]) != `"NaN"` {
			return series.Metric, nil
		}
	}
	return nil, errors.New("there is none for " + query)
}
