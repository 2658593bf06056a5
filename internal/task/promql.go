package task

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// queryReply is the answer of Prometheus' /api/v1/query.
type queryReply struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	Data     struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

type sample struct {
	Metric map[string]string `json:"metric"`
	// Value is a time, and a number in a string.
	Value [2]json.RawMessage `json:"value"`
}

func (r Runner) query(ctx context.Context, spec *api.PromQL, values *fleet.Values) (fleet.Finding, error) {
	query, err := ExpandQuery(spec.Query, values)
	if err != nil {
		return fleet.Finding{}, err
	}
	a, err := r.send(ctx, spec.Endpoint, values, request{
		method: http.MethodPost, path: "api/v1/query", body: []byte(url.Values{"query": {query}}.Encode()),
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
	})
	if err != nil {
		return fleet.Finding{}, err
	}
	samples, err := samplesOf(a)
	switch {
	case err != nil || len(samples) > 0:
		return weigh(samples), err
	case spec.OnEmpty == api.EmptyPass:
		return passed(), nil
	case spec.OnEmpty == api.EmptyFail:
		return failed("the query has no result"), nil
	}
	return unreadable("the query has no result; write a comparison with bool, or set onEmpty"), nil
}

func samplesOf(a answer) (samples []sample, err error) {
	var reply queryReply
	switch {
	case json.Unmarshal(a.body, &reply) != nil || reply.Status == "":
		return nil, fmt.Errorf("%v, which is not Prometheus' form", a)
	case reply.Status != "success":
		return nil, fmt.Errorf("the query was refused: %s", a.secrets.hide(reply.Error))
	case len(reply.Warnings) > 0:
		return nil, fmt.Errorf("the result may be incomplete: %s", a.secrets.hide(reply.Warnings[0]))
	case reply.Data.ResultType == "vector":
		err = json.Unmarshal(reply.Data.Result, &samples)
	case reply.Data.ResultType == "scalar":
		samples = make([]sample, 1)
		err = json.Unmarshal(reply.Data.Result, &samples[0].Value)
	default:
		err = fmt.Errorf("the query gives a %s, and must give an instant vector or a scalar", reply.Data.ResultType)
	}
	return samples, err
}

func weigh(samples []sample) fleet.Finding {
	finding := passed()
	for _, s := range samples {
		text, _ := strconv.Unquote(string(s.Value[1]))
		switch value, err := strconv.ParseFloat(text, 64); {
		case err != nil || math.IsNaN(value):
			finding = unreadable("the query gives %q, which is not a number", text)
		case value == 0 && len(s.Metric) == 0:
			return failed("the query gives 0")
		case value == 0:
			labels, _ := json.Marshal(s.Metric)
			return failed("the query gives 0 for %s", labels)
		}
	}
	return finding
}
